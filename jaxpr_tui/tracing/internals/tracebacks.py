"""The Python stack that JAX stores with each equation."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType
from typing import Any

from jaxpr_tui.tracing.internals import hooks

# The functions that stage a body.
BOUNDARIES = {
    *("trace_to_jaxpr", "trace_to_jaxpr_nocache"),
    *("trace_to_jaxpr_dynamic", "trace_to_jaxpr_dynamic2"),
}
_SHIMS = {"meth", "op", "deferring_binary_op", "reraise_with_filtered_traceback"}

RawFrame = tuple[CodeType, int]


def is_shim(code: CodeType) -> bool:
    """Whether it only stands between a user's `x + y` or `tree.map` and what does the work."""
    return code.co_name in _SHIMS or code.co_filename.endswith(("/tree_util.py", "/tree.py"))


def all_frames(traceback: Any) -> list[RawFrame]:
    """Code and instruction offset, innermost first."""
    with hooks.relying_on("frame"):
        return list(zip(*traceback.raw_frames(), strict=True)) if traceback is not None else []
    return []


def raw_frames(traceback: Any, nested: bool) -> list[RawFrame]:
    """Up to the trace of the enclosing body.

    Until 0.8 JAX stores the whole stack, which for a cached body is that of its first caller.
    """
    frames = all_frames(traceback)
    ends = [i for i, (code, _) in enumerate(frames) if code.co_name in BOUNDARIES]
    return frames[: ends[0 if nested else -1]] if ends else frames


def position(code: CodeType, offset: int) -> tuple[int, int, int, int] | None:
    """Line, column, end line and end column."""
    with hooks.relying_on("frame"):
        frame = hooks.find("frame")(code, offset)
        line, *rest = frame.start_line, frame.start_column, frame.end_line, frame.end_column
        return max(line, 0), max(rest[0], 0), max(rest[1], line, 0), max(rest[2], 0)
    return None


@contextmanager
def without_borrowed_stack() -> Iterator[None]:
    """In a backward pass JAX gives all that it traces the forward line, even its own functions."""
    ambient = hooks.find("source_context")
    if ambient is None or ambient.context.traceback is None:
        yield
        return
    before = ambient.context
    ambient.context = type(before)(None, before.name_stack)
    try:
        yield
    finally:
        ambient.context = before
