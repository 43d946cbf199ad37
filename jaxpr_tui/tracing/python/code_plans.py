"""Where a function's bytecode assigns its variables, and where its loops are."""

from __future__ import annotations

import dis
import sys
from bisect import bisect_left, bisect_right
from types import CodeType
from typing import NamedTuple

_JUMPS = {*dis.hasjrel, *dis.hasjabs}
# Before 3.13, reading a frame's variables copies them all into the very dict that these return.
_SEES_LOCALS = {"locals", "vars", "eval", "exec"}
_RETURNS = ("RETURN_VALUE", "RETURN_CONST")
_MOST_LOCALS = 500


class PythonLoop(NamedTuple):
    start: int  # Offsets.
    end: int
    line: int


class CodePoint(NamedTuple):
    """One offset in the code."""

    stores_before: int
    loops: tuple[PythonLoop, ...]  # Outermost first. Equal ones are one object.


class CodePlan:
    def __init__(self, code: CodeType) -> None:
        self.code = code
        self.stored: list[str] = []  # The name that each assignment binds, in the code's order.
        self._offsets: list[int] = []
        self._places: dict[int, CodePoint] = {}
        self._nestings: dict[tuple[PythonLoop, ...], tuple[PythonLoop, ...]] = {}
        instructions = list(dis.get_instructions(code))
        if _may_be_read(code):
            for instruction in instructions:
                for name in _stored_by(instruction):
                    self.stored.append(name)
                    self._offsets.append(instruction.offset)
        self.returns = {it.offset for it in instructions if it.opname in _RETURNS}
        self._loops = _loops(code, instructions)

    def at(self, offset: int) -> CodePoint:
        if offset not in self._places:
            loops = tuple(loop for loop in self._loops if loop.start <= offset <= loop.end)
            loops = self._nestings.setdefault(loops, loops)
            self._places[offset] = CodePoint(bisect_left(self._offsets, offset), loops)
        return self._places[offset]


def _may_be_read(code: CodeType) -> bool:
    is_copied = sys.version_info < (3, 13)
    return not is_copied or (
        code.co_nlocals <= _MOST_LOCALS and _SEES_LOCALS.isdisjoint(code.co_names)
    )


def _stored_by(instruction: dis.Instruction) -> list[str]:
    names: tuple[str, ...] = ()
    if instruction.opname in ("STORE_FAST", "STORE_DEREF"):
        names = (instruction.argval,)
    elif instruction.opname == "STORE_FAST_STORE_FAST":
        names = instruction.argval
    elif instruction.opname == "STORE_FAST_LOAD_FAST":
        names = instruction.argval[:1]
    return [name for name in names if name != "_" and name.isidentifier()]


def _loops(code: CodeType, instructions: list[dis.Instruction]) -> list[PythonLoop]:
    ends: dict[int, int] = {}
    for instruction in instructions:
        # From 3.12 on the exception handlers come last, and their jumps back are no loops.
        if instruction.opname == "PUSH_EXC_INFO" and sys.version_info >= (3, 12):
            break
        if instruction.opcode in _JUMPS and instruction.argval < instruction.offset:
            ends[instruction.argval] = instruction.offset
    starts = [(offset, line) for offset, line in dis.findlinestarts(code) if line]

    def line_at(offset: int) -> int:
        return starts[max(0, bisect_right(starts, offset, key=lambda pair: pair[0]) - 1)][1]

    # A `for` has its own line at the start, and a `while` at the end.
    pairs = sorted(ends.items()) if starts else []
    return [PythonLoop(start, end, min(line_at(start), line_at(end))) for start, end in pairs]
