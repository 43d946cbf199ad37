"""For a trace that needed a concrete value: the call at which that value became a tracer."""

from __future__ import annotations

import linecache
import re
from collections.abc import Sequence
from types import FrameType
from typing import Any

import jax

from jaxpr_tui.program.errors import short_path
from jaxpr_tui.tracing.jax_compat import hooks, private_names
from jaxpr_tui.tracing.python import code_owners
from jaxpr_tui.tracing.recording import tracers

_NEEDING_A_VALUE = (
    jax.errors.ConcretizationTypeError,
    jax.errors.TracerArrayConversionError,
    jax.errors.TracerIntegerConversionError,
    jax.errors.NonConcreteBooleanIndexError,
)
_LOOK_BACK = 30  # Lines, for the one that has made the function which is called.


def hint(error: BaseException, frames: Sequence[FrameType]) -> str:
    """Empty unless the user's code has made that call. `frames` are the error's, unfiltered."""
    tracer = _refused(frames) if isinstance(error, _NEEDING_A_VALUE) else None
    found = ""
    with hooks.relying_on("staging"):
        while tracer is not None and (level := _level_of(tracer, frames)):
            trace, position, start = level
            before = frames[:start]
            caller = next((it for it in reversed(before) if _is_users(it)), None)
            name = _name_of(trace.frame.invars[position], frames[start:])
            found = _text(name, trace.frame.debug_info.traced_for, caller or _caller_of(frames[0]))
            tracer = _passed_in(before, trace.frame.invars, position)
    return found


def _is_users(frame: FrameType) -> bool:
    return code_owners.is_users_line(frame.f_code.co_filename)


def _is_tracer(value: Any) -> bool:
    return issubclass(type(value), jax.core.Tracer)


def _caller_of(frame: FrameType | None) -> FrameType | None:
    """Under `run`, the script's own frames are still running, and are not the error's."""
    while frame is not None and not _is_users(frame):
        frame = frame.f_back
    return frame


def _refused(frames: Sequence[FrameType]) -> Any:
    values = (value for frame in frames[:-4:-1] for value in list(frame.f_locals.values()))
    return next(filter(_is_tracer, values), None)


def _level_of(tracer: Any, frames: Sequence[FrameType]) -> tuple[Any, int, int] | None:
    """Its staging trace, the first input of that which it depends on, and where that began."""
    variable = tracers.variable_of(tracer)
    for start, frame in enumerate(frames):
        if frame.f_code.co_name not in private_names.STAGING_FUNCTIONS:
            continue
        for trace in list(frame.f_locals.values()):
            if type(trace).__name__ == private_names.STAGING_TRACE:
                position = _first_input(trace.frame, variable)
                if position is not None:
                    return trace, position, start
    return None


def _first_input(level: Any, variable: Any) -> int | None:
    needed = {id(variable)}
    for equation in reversed(list(level.get_eqns() if hasattr(level, "get_eqns") else level.eqns)):
        if not needed.isdisjoint(map(id, equation.outvars)):
            needed.update(map(id, equation.invars))
    return next((k for k, binder in enumerate(level.invars) if id(binder) in needed), None)


def _name_of(variable: Any, frames: Sequence[FrameType]) -> str:
    """What the outermost of the user's frames calls it."""
    named = (pair for frame in filter(_is_users, frames) for pair in list(frame.f_locals.items()))
    names = (name for name, it in named if _is_tracer(it) and tracers.variable_of(it) is variable)
    return next(names, "That value")


def _passed_in(frames: Sequence[FrameType], inputs: Sequence[Any], position: int) -> Any:
    """The operand for that input, if it was a tracer already. JAX has them all in some list."""
    for frame in reversed(frames):
        if code_owners.owner(frame.f_code.co_filename) not in ("jax", "tool"):
            break
        for value in list(frame.f_locals.values()):
            leaves = value if type(value) in (list, tuple) else ()
            if len(leaves) == len(inputs) and _is_tracer(operand := leaves[position]):
                is_outer = tracers.variable_of(operand) is not inputs[position]
                if is_outer and operand.shape == inputs[position].aval.shape:
                    return operand
    return None


def _text(name: str, transform: str, caller: FrameType | None) -> str:
    if caller is None:
        return ""
    path, line = caller.f_code.co_filename, caller.f_lineno
    code = linecache.getline(path, line).strip()
    lines = [f"{name} became traced by {transform} at {short_path(path)}:{line}."]
    for earlier in range(line - 1, max(line - _LOOK_BACK, caller.f_code.co_firstlineno), -1):
        made = re.match(
            r"\s*(\w+)\s*=.*\b(jit|remat|checkpoint|scan)\b", linecache.getline(path, earlier)
        )
        if made and re.search(rf"\b{made[1]}\(", code):
            lines.append(
                f"That was set up at {short_path(path)}:{earlier}: look at its static arguments."
            )
            break
    return " ".join(lines)
