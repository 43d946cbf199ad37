"""A NaN that reaches an output."""

from __future__ import annotations

import re
from collections.abc import Iterator

from jaxpr_tui.analysis.checks import checking, walking
from jaxpr_tui.analysis.checks.records import (
    Check,
    Finding,
    Related,
    calling_frame,
    frame_of,
    related_to,
)
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Equation
from jaxpr_tui.features.values.analysis import nans, remedies
from jaxpr_tui.features.values.analysis.computed import computed
from jaxpr_tui.features.values.record import values
from jaxpr_tui.features.values.record.values import Origin
from jaxpr_tui.program.primitives import ELEMENTWISE
from jaxpr_tui.program.source_text import traced_line

_COMPUTING = (ELEMENTWISE - walking.MOVES - {"select_n", "convert_element_type"}) | {
    *("dot_general", "conv_general_dilated", "reduce_sum", "reduce_max", "reduce_min", "cumsum")
}


def find(lens: Lens) -> Iterator[Finding]:
    found, flat = computed(lens), lens.flat
    if _is_made_up(lens):
        return
    origins = [(number, found.record.origins[number]) for number in found.findings()]
    for number, origin in origins:
        if origin.kind != "nan" or not origin.reaches_output:
            continue
        item, equation = found.item_of(origin), _equation(lens, number)
        if item is None or _is_meant(lens, origin, equation):
            continue
        text = nans.explanation(lens, origin)
        call = f" of call {found.record.call:,}" if found.record.call else ""
        frame = calling_frame(flat.program) if equation is None else frame_of(flat, equation)
        yield Finding(
            frame,
            f"A NaN reaches an output{call}: {text}.",
            [item],
            [it for it in _related(lens, origin) if frame is None or it.frame.line != frame.line],
            remedies.remedy(lens, origin),
        )
    if found.record.call_gave_nan and not any(
        it.kind == "nan" and it.reaches_output for _, it in origins
    ):
        message = f"Call {found.record.call} gave a NaN, and stepping through that call does not."
        remedy = "XLA fuses and reorders arithmetic. Look for a result at the edge of its dtype."
        yield Finding(calling_frame(flat.program), message, remedy=remedy)


def _is_made_up(lens: Lens) -> bool:
    record = computed(lens).record
    return record.made_up > 0 and not record.was_seeded


def _equation(lens: Lens, number: int) -> Equation | None:
    """For a NaN that came in, the first equation that computes with it."""
    found, flat = computed(lens), lens.flat
    origin = found.record.origins[number]
    if origin.binder is None:
        item = found.item_of(origin)
        return None if item is None else flat.equation_at(item)
    computing = (it for it in walking.equations_of(flat, _COMPUTING) if found.nans[it])
    return next((it for it in computing if number in map(found.blamed, flat.results_of(it))), None)


def _is_meant(lens: Lens, origin: Origin, equation: Equation | None) -> bool:
    """One that the code spells out, or that only passes through, marks a gap."""
    if equation is None:
        return True
    flat, frames = lens.flat, lens.flat.provenance.frames(lens.flat.stacks[equation])
    if not origin.is_constant or not frames:
        return False
    lines = range(frames[0].line, frames[0].end_line + 1)
    code = " ".join(traced_line(flat.program.files[frames[0].file], it) or "nan" for it in lines)
    return bool(re.search(r"nan(?![a-z])", code, re.IGNORECASE)) or not walking.is_users(
        flat, equation
    )


def _related(lens: Lens, origin: Origin) -> list[Related]:
    found, flat = computed(lens), lens.flat
    items = (found.item_of(found.record.origins[cause]) for cause in origin.causes[:1])
    causes = [nans.equation_of(lens, item) for item in items if item is not None]
    return [it for cause in causes for it in related_to(flat, cause, "its infinity was made here")]


def unsure(lens: Lens) -> str:
    record = computed(lens).record
    if _is_made_up(lens):
        return checking.BARE_TYPES
    if record.unread:
        return f"An output of type {record.unread[0]} cannot be looked into."
    usage = lens.flat.program.usage
    has_later_calls = (
        record.call_gave_nan and usage is not None and usage.calls > (record.call or 0)
    )
    if has_later_calls and not any(find(lens)):
        return (
            f"Call {record.call} returned a NaN that is meant, so later calls were not looked at."
        )
    return ""


CHECK = Check(
    "wrong",
    "A NaN reaches an output.",
    "The finding is at the equation that made it, with its operands. A NaN that a mask drops is "
    "none, nor is one that the code spells out, or that only passes from an input to an output.",
    "Keep the operands of this line inside its function's domain. In the explorer, ! shows them.",
    wrong="""
    def f(p):
        return -(p * jnp.log(p)).sum()
    f_args = (jnp.array([0.5, 0.0, 0.5]),)
    """,
    right="""
    def f(p):
        return -(p * jnp.log(jnp.where(p > 0, p, 1))).sum()
    f_args = (jnp.array([0.5, 0.0, 0.5]),)
    """,
    find=find,
    needs=values.KIND,
    unsure=unsure,
)
