"""Why a figure would not show what a guard takes it for. A verdict is sound, or there is none."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.values import computed
from jaxpr_tui.program import values
from jaxpr_tui.program.errors import UserError, user_error
from jaxpr_tui.program.model import Coverage, Program, Recording
from jaxpr_tui.program.text import counted

ONE_FUNCTION = "To judge all the calls of one function alone, use --stop-at-nan --stop-at NAME."


class Doubt(NamedTuple):
    cause: str
    next_step: str
    # Whether the truth can only be higher, so that a figure above its bound is still a verdict.
    is_lower_bound: bool = False


def refusal(doubts: Sequence[Doubt], judge: str) -> UserError:
    """`judge` is what was to give the verdict, such as `--max`."""
    causes = dict.fromkeys(doubt.cause for doubt in doubts)
    steps = dict.fromkeys(doubt.next_step for doubt in doubts)
    return user_error(f"{' '.join(causes)} So {judge} cannot judge it.", "\n".join(steps))


def of_program(program: Program) -> list[Doubt]:
    if not program.assumed:
        return []
    cause = f"f32[3] was assumed for {', '.join(program.assumed)}."
    return [Doubt(cause, "Give the real types as ARGs, as in 'f32[8,128]'.")]


def of_all_programs(recording: Recording) -> list[Doubt]:
    """For a figure of all that a script has traced."""
    causes = list(recording.coverage.missed)
    if recording.omitted:
        causes.append(f"{counted(recording.omitted, 'trace')} beyond the limits went uncaught.")
    return [Doubt(cause, "Choose one program with --program.", True) for cause in causes]


def of_diff(unknowns: list[str]) -> list[Doubt]:
    """For the claim that two programs are the same."""
    if not unknowns:
        return []
    rest = f", and {len(unknowns) - 1:,} more" if unknowns[1:] else ""
    step = "Guard what can be compared, as with --report lines --exit-code."
    return [Doubt(f"Not compared: {unknowns[0]}{rest}.", step, True)]


def of_watching(coverage: Coverage) -> list[Doubt]:
    """For the claim that no NaN came in a script."""
    if coverage.checked_calls is None:
        cause = "The script's calls were not checked for a NaN up to its end."
        return [Doubt(cause, "Run it with --stop-at-nan, and let it end without os._exit.", True)]
    doubts = [Doubt(cause, ONE_FUNCTION, True) for cause in coverage.unchecked]
    if not coverage.checked_calls:
        cause = "The script made no call of a jitted function that could be checked."
        doubts.append(Doubt(cause, "Put jax.jit on its step.", True))
    return doubts


def of_values(lens: Lens, coverage: Coverage, may_make_up: bool) -> list[Doubt]:
    """For whatever is said of the values of a run."""
    program, record = lens.flat.program, lens.attachments[values.KIND]
    doubts = []
    if record.made_up and not may_make_up:
        cause = f"{program.name} ran on made-up inputs."
        step = (
            "Give real arrays in place of the types. On the command line, --seed 0 accepts these."
        )
        doubts.append(Doubt(cause, step))
    # A script that was stopped at a call is asked about that call alone.
    if record.call is not None and program.call is None and not record.call_gave_nan:
        is_only_call = program.usage is not None and program.usage.calls == 1
        if coverage.checked_calls is not None or not is_only_call:
            doubts += of_watching(coverage)
    return doubts


def of_value_query(lens: Lens) -> list[Doubt]:
    """A query sees each loop on one trip, and nothing inside a body that runs whole."""
    found, flat = computed(lens), lens.flat
    step = "--report nans follows a NaN through those."
    if any(loop.trips > 1 for loop in found.loops.values()):
        return [Doubt("The values inside a loop are those of one trip.", step, True)]
    sites = (it for it in flat.sites if it.call and it.call.kind not in ("combiner", "aside"))
    if any(found.fate(site) == "whole" for site in sites):
        return [Doubt("A body ran whole, so the values inside it are not known.", step, True)]
    return []
