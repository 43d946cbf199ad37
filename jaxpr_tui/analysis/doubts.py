"""Why a figure would not show what a guard takes it for. A verdict is sound, or there is none."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from jaxpr_tui.analysis import query
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.extension.installed import QUESTIONS
from jaxpr_tui.program import chosen_names, read_files
from jaxpr_tui.program.errors import UserError, user_error
from jaxpr_tui.program.model import WITHHELD, Body, Coverage, Program, Recording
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
        return of_abilities(program, [read_files.WIRING])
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


def of_abilities(program: Program, needed: Iterable[str]) -> list[Doubt]:
    """For whatever rests on what has failed its self-check, or what a file does not hold."""
    failed = (name for name in dict.fromkeys(needed) if name in program.failed_abilities)
    return [Doubt(*read_files.why_missing(program, name)) for name in failed]


def _of_withheld_names(program: Program, terms: Iterable[query.Term]) -> Iterator[Doubt]:
    for term in terms:
        if term.kind == "scope":
            searched = "".join(scope.text for scope in program.scopes)
        elif term.kind == "name":
            searched = "".join(name for body in program.bodies for name in _paths(body))
        elif term.kind == "text" and not query.question_of(term):
            searched = chosen_names.everywhere(program)
        else:
            continue
        if WITHHELD in searched:
            cause = f"The snapshot withholds names, and {term.text} may be among them."
            yield Doubt(cause, "Guard the function itself.", is_lower_bound=not term.negated)


def _paths(body: Body) -> tuple[str, ...]:
    return *body.input_names, *body.const_names


def of_question(
    lens: Lens, text: str, needs: str, coverage: Coverage, may_make_up: bool
) -> list[Doubt]:
    """For the query `text`, and for a report that `needs` that kind of answer."""
    terms = query.parse(text)
    abilities = (name for term in terms for name in query.READ_BY_TERM.get(term.kind, ()))
    found, for_query = of_abilities(lens.flat.program, abilities), query.questions_of(terms)
    found += _of_withheld_names(lens.flat.program, terms)
    for kind in dict.fromkeys([*for_query, needs]):
        if kind not in lens.attachments:
            continue
        question = QUESTIONS[kind]
        if question.doubts:
            found += question.doubts(lens, coverage, may_make_up)
        if kind in for_query and question.terms and question.terms.doubts:
            found += question.terms.doubts(lens)
    return found
