"""A name that a script rebinds after a jit has captured its value."""

from __future__ import annotations

from collections.abc import Iterator

from jaxpr_tui.analysis.checks.records import (
    Check,
    Finding,
    Related,
    calling_frame,
    frame_of,
    is_ignored,
    source_of,
)
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.features.checks.analysis.reading_source import lacks_source
from jaxpr_tui.features.checks.record import captures


def find(lens: Lens) -> Iterator[Finding]:
    flat = lens.flat
    caller = calling_frame(flat.program)
    for name, frame, call, change in lens.attachments[captures.KIND].stale:
        how, values = "rebound", f" ({change})" if change else ""
        if change == captures.IN_PLACE:
            how, values = "written in place", ""
        message = (
            f"{name} was {how} before call {call:,}{values}, and the program still has the value "
            "that it was traced with."
        )
        lines = ((it, frame_of(flat, it)) for it in flat.all_equations)
        items = [
            it for it, own in lines if own and (own.file, own.line) == (frame.file, frame.line)
        ]
        related = [Related(caller, "it was traced for this call")] if caller else []
        yield Finding(frame, message, items[:1], related)


def _unsure(lens: Lens) -> str:
    program = lens.flat.program
    if lacks_source(program):
        return "The source is not at hand."
    is_called_again = program.usage is None or program.usage.calls > 1
    for frame in lens.attachments[captures.KIND].sampled if is_called_again else ():
        if not is_ignored(program, "stale-capture", frame):
            place = source_of(program, frame)
            return f"At {place}, an array of NumPy's is too large to notice every write into it."
    return ""


CHECK = Check(
    "wrong",
    "A script rebinds a name whose old value a jit has captured, and calls that jit again.",
    "A global, a closed-over variable or a field of self is read once, when "
    "the function is traced. "
    "This follows numbers, arrays, and lists, dicts and dataclasses of arrays. An equal value is "
    "no change. A write into an array of NumPy's counts too. Above 1 MiB only a sample of its "
    "elements is compared, and the line is named among what was not checked.",
    "Pass it as an argument.",
    wrong="""
    step = jax.jit(lambda w: w * rate)
    for rate in (0.1, 0.01):
        step(1.0)
    """,
    right="""
    step = jax.jit(lambda w, rate: w * rate)
    for rate in (0.1, 0.01):
        step(1.0, rate)
    """,
    find=find,
    needs=captures.KIND,
    applies=lambda lens: lens.flat.program.call_site,
    unsure=_unsure,
    relies_on=("the calls of a script",),
)
