"""An epsilon that is 0 in its dtype, or a decay that is 1."""

from __future__ import annotations

import re
from collections.abc import Iterator

from jaxpr_tui.analysis.checks import walking
from jaxpr_tui.analysis.checks.records import (
    Check,
    Finding,
    Related,
    is_ignored,
    related_to,
    source_of,
    users_frame,
)
from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Equation
from jaxpr_tui.features.checks.analysis.reading_source import written_floats
from jaxpr_tui.program.model import WITHHELD, Rounding

_SCALING = {"mul", "div", "pow", "min", "clamp"}  # In a sum, 1 for 0.999 is ordinary rounding.
_ARITHMETIC = {*_SCALING, "add", "sub", "max", "select_n", "log"}
_MOST_DIGITS = 3  # Of its distance from 1. One with more is a computed scale, and no decay.


def find(lens: Lens) -> Iterator[Finding]:
    flat = lens.flat
    for rounding, uses in lens.derived(_harmful):
        frame = flat.program.frames[rounding.frame]
        if flat.provenance.is_users(frame):
            is_apart = _line(flat, uses[0]) != frame.line
            related = related_to(flat, uses[0] if is_apart else None, "it is used here")
            yield Finding(frame, _what_happened(rounding, [rounding.written]), uses, related)
        elif _is_users_choice(lens, rounding):
            message = _what_happened(rounding, _numbers_like(flat, rounding))
            related = [Related(frame, "a library computes with it here")]
            for own, use in {users_frame(flat, it): it for it in reversed(uses)}.items():
                yield Finding(own, message, [use], related)


def _unsure(lens: Lens) -> str:
    flat = lens.flat
    for rounding, uses in lens.derived(_harmful):
        is_own = flat.provenance.is_users(flat.program.frames[rounding.frame])
        frame = users_frame(flat, uses[0])
        if is_own or _is_users_choice(lens, rounding):
            continue
        if not is_ignored(flat.program, "rounded-constant", frame):
            what = "a decay" if rounding.result else "an epsilon"
            return (
                f"At {source_of(flat.program, frame)}, a library rounds {what} to "
                f"{rounding.result} in {rounding.dtype}, and may allow for that."
            )
    return ""


def _harmful(lens: Lens) -> list[tuple[Rounding, list[Equation]]]:
    """Each with the equations that compute with it."""
    flat, found = lens.flat, []
    equations = walking.equations_of(flat, _ARITHMETIC) if flat.program.roundings else []
    for rounding in filter(_was_chosen, flat.program.roundings):
        line = flat.program.frames[rounding.frame].line
        uses = [it for it in equations if _uses(flat, it, rounding) and walking.matters(lens, it)]
        own = [it for it in uses if walking.frames_of(flat, it)[0] == rounding.frame]
        if not own and _was_an_operand(flat, equations, rounding):
            continue
        if uses := own or [it for it in uses if _line(flat, it) >= line]:
            found.append((rounding, uses))
    return found


def _what_happened(rounding: Rounding, numbers: list[str]) -> str:
    written = re.sub(r"e-0", "e-", " or ".join(numbers))
    loss = "it adds or bounds nothing" if rounding.result == 0 else "nothing is taken off"
    return f"{written} is {rounding.result} in {rounding.dtype}, so {loss}."


def _numbers_like(flat: Flat, rounding: Rounding) -> list[str]:
    """One line of a library may round the numbers of several callers, which then look alike."""
    place = rounding._replace(written="")
    return [it.written for it in flat.program.roundings if it._replace(written="") == place]


def _is_users_choice(lens: Lens, rounding: Rounding) -> bool:
    """For one that a library has rounded, which may be a constant of its own."""
    return lens.derived(_written).issuperset(_numbers_like(lens.flat, rounding))


def _written(lens: Lens) -> set[str]:
    return set(map(repr, written_floats(lens.flat.program)))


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
    if rounding.result == 0:
        return any(it is not None and abs(it) < 1e-7 for it in numbers)
    # A jitted function of JAX's gets the number as it was written, and rounds it inside.
    forms = [1.0] if rounding.written == WITHHELD else [1.0, float(rounding.written)]
    is_it = [it is not None and any(abs(it - form) < 1e-6 for form in forms) for it in numbers]
    name = walking.primitive(flat, equation)
    return (any(is_it) and name in _SCALING) or (name == "sub" and is_it == [True, True])


CHECK = Check(
    "wrong",
    "An epsilon is 0 in its dtype, or a decay is 1.",
    "A Python float takes the dtype of the array beside it. In f16, 1e-8 is 0 and no longer guards "
    "a division. In bf16, 0.999 is 1, so an average never forgets. The jaxpr has only the rounded "
    "number, so this is seen while it is traced. A number that you give to a library counts too. "
    "One that your source does not spell out may be the library's own, and is only named among "
    "what was not checked.",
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
    unsure=_unsure,
    relies_on=("dead code", "roundings"),
)
