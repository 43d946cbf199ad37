"""The Python stack that JAX stores with each equation."""

from __future__ import annotations

from types import CodeType
from typing import Any

from jaxpr_tui.tracing.internals import hooks

_BOUNDARIES = {"trace_to_jaxpr_dynamic", "trace_to_jaxpr_dynamic2", "trace_to_jaxpr"}
# What stands between a user's `x.astype(...)` or `x + y` and the function that does the work.
SHIMS = {"meth", "op", "deferring_binary_op", "reraise_with_filtered_traceback", "recording_bind"}


def raw_frames(traceback: Any, nested: bool) -> list[tuple[CodeType, int]]:
    """Code and instruction offset, innermost first, up to the trace of the enclosing body.

    Until 0.8 JAX stores the whole stack, which for a cached body is that of its first caller.
    """
    with hooks.relying_on("frame"):
        frames = list(zip(*traceback.raw_frames(), strict=True)) if traceback is not None else []
        ends = [i for i, (code, _) in enumerate(frames) if code.co_name in _BOUNDARIES]
        return frames[: ends[0 if nested else -1]] if ends else frames
    return []


def position(code: CodeType, offset: int) -> tuple[int, int, int, int] | None:
    """Line, column, end line and end column."""
    with hooks.relying_on("frame"):
        frame = hooks.find("frame")(code, offset)
        line, *rest = frame.start_line, frame.start_column, frame.end_line, frame.end_column
        return max(line, 0), max(rest[0], 0), max(rest[1], line, 0), max(rest[2], 0)
    return None
