"""An epsilon that is 0 in its dtype, or a decay that is 1."""

from __future__ import annotations

import re
from collections.abc import Iterator

from jaxpr_tui.analysis.checks import walking
from jaxpr_tui.analysis.checks.records import Check, Finding, related_to
from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Equation
from jaxpr_tui.program.model import WITHHELD, Rounding

_SCALING = {"mul", "div", "pow", "min", "clamp"}  # In a sum, 1 for 0.999 is ordinary rounding.
_ARITHMETIC = {*_SCALING, "add", "sub", "max", "select_n", "log"}
_MOST_DIGITS = 3  # Of its distance from 1. One with more is a computed scale, and no decay.


def find(lens: Lens) -> Iterator[Finding]:
    flat = lens.flat
    equations = walking.equations_of(flat, _ARITHMETIC) if flat.program.roundings else []
    for rounding in filter(_was_chosen, flat.program.roundings):
        frame = flat.program.frames[rounding.frame]
        uses = [it for it in equations if _uses(flat, it, rounding) and walking.matters(lens, it)]
        own = [it for it in uses if walking.frames_of(flat, it)[0] == rounding.frame]
        if not own and _was_an_operand(flat, equations, rounding):
            continue
        if found := own or [it for it in uses if _line(flat, it) >= frame.line]:
            written = re.sub(r"e-0", "e-", rounding.written)
            loss = "it adds or bounds nothing" if rounding.result == 0 else "nothing is taken off"
            message = f"{written} is {rounding.result} in {rounding.dtype}, so {loss}."
            is_apart = _line(flat, found[0]) != frame.line
            related = related_to(flat, found[0] if is_apart else None, "it is used here")
            yield Finding(frame, message, found, related)


def _was_chosen(rounding: Rounding) -> bool:
    if rounding.result == 0 or rounding.written == WITHHELD:
        return True
    try:
        gap = 1 - float(rounding.written)
    except ValueError:  # The file that it was read from is damaged.
        return False
    return abs(gap - float(f"{gap:.{_MOST_DIGITS}g}")) < 1e-15


def _line(flat: Flat, equation: Equation) -> int:
    return flat.program.frames[walking.frames_of(flat, equation)[0]].line


def _was_an_operand(flat: Flat, equations: list[Equation], rounding: Rounding) -> bool:
    """Otherwise its line has only made a constant of it, for later lines."""
    return any(walking.frames_of(flat, it)[:1] == (rounding.frame,) for it in equations)


def _uses(flat: Flat, equation: Equation, rounding: Rounding) -> bool:
    frames, all_frames = walking.frames_of(flat, equation), flat.program.frames
    if not frames or all_frames[frames[0]][:2] != all_frames[rounding.frame][:2]:
        return False
    operands = [it for it in flat.operands_of(equation) if flat.aval(it).dtype == rounding.dtype]
    numbers = [walking.number_of(flat, operand) for operand in operands]
    # A jitted function of JAX's gets the number as it was written, and rounds it inside.
    is_it = [it is not None and abs(it - rounding.result) < 0.01 for it in numbers]
    if rounding.result == 0:
        return any(it is not None and abs(it) < 1e-7 for it in numbers)
    name = walking.primitive(flat, equation)
    return (any(is_it) and name in _SCALING) or (name == "sub" and is_it == [True, True])


CHECK = Check(
    "wrong",
    "An epsilon is 0 in its dtype, or a decay is 1.",
    "A Python float takes the dtype of the array beside it. In f16, 1e-8 is 0 and no longer guards "
    "a division. In bf16, 0.999 is 1, so an average never forgets. The jaxpr has only the rounded "
    "number, so this is seen while your own lines are traced.",
    "Compute this in f32, or choose a constant that the dtype can hold.",
    wrong="""
    def f(x):
        return x / (jnp.abs(x) + 1e-8)
    f_args = (jnp.ones(3, jnp.float16),)
    """,
    right="""
    def f(x):
        return x / (jnp.abs(x) + 1e-4)
    f_args = (jnp.ones(3, jnp.float16),)
    """,
    find=find,
    relies_on=("dead code", "roundings"),
)
