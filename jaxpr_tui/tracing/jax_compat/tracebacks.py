"""The Python stack that JAX stores with each equation."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType
from typing import Any

from jaxpr_tui.tracing.jax_compat import hooks, private_names

_INSTRUCTION_BYTES = 2

RawFrame = tuple[CodeType, int]
Position = tuple[int, int, int, int]  # Line, column, end line and end column.


def is_shim(code: CodeType) -> bool:
    """Whether it only stands between a user's `x + y` or `tree.map` and what does the work."""
    return code.co_name in private_names.OPERATOR_SHIMS or code.co_filename.endswith(
        ("/tree_util.py", "/tree.py")
    )


def all_frames(traceback: Any) -> list[RawFrame]:
    """Code and instruction offset, innermost first."""
    if traceback is None or (read := hooks.find("frames")) is None:
        return []
    with hooks.relying_on("frames"):
        return list(zip(*read(traceback), strict=True))
    return []


def raw_frames(traceback: Any, nested: bool) -> list[RawFrame]:
    """Up to the trace of the enclosing body.

    Until 0.8 JAX stores the whole stack, which for a cached body is that of its first caller.
    """
    frames = all_frames(traceback)
    ends = [
        i for i, (code, _) in enumerate(frames) if code.co_name in private_names.STAGING_FUNCTIONS
    ]
    return frames[: ends[0 if nested else -1]] if ends else frames


class Positions:
    """Where instructions stand in the source.

    JAX scans a function's line table anew for each instruction, which is quadratic in the length
    of the function. This reads each table once.
    """

    def __init__(self) -> None:
        # By `id`, since a code object's hash reads all of it. The entry keeps that `id` taken.
        self._tables: dict[int, tuple[CodeType, list[Any]]] = {}

    def of(self, code: CodeType, offset: int) -> Position | None:
        if not hasattr(code, "co_positions"):
            return position_from_jax(code, offset)
        if offset < 0:  # The frame has yet to run its first instruction.
            return _position(code.co_firstlineno, 0, 0, 0)
        if id(code) not in self._tables:
            self._tables[id(code)] = code, list(code.co_positions())
        table, index = self._tables[id(code)][1], offset // _INSTRUCTION_BYTES
        if index >= len(table):  # A tool that rewrites bytecode may have left the table short.
            return None
        line, end_line, column, end_column = (number or 0 for number in table[index])
        return _position(line, column, end_line, end_column)


def position_from_jax(code: CodeType, offset: int) -> Position | None:
    with hooks.relying_on("position"):
        frame = hooks.find("position")(code, offset)
        return _position(frame.start_line, frame.start_column, frame.end_line, frame.end_column)
    return None


def _position(line: int, column: int, end_line: int, end_column: int) -> Position:
    """What is not known is negative or 0."""
    return max(line, 0), max(column, 0), max(end_line, line, 0), max(end_column, 0)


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
