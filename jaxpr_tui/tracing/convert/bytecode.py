"""What a function's code does, apart from where it stands and what its variables are called."""

from __future__ import annotations

import dis
import hashlib
from functools import lru_cache
from types import CodeType
from typing import Any, NamedTuple

from jaxpr_tui.program.table import Table

_WITHOUT_EFFECT = {"NOP", "EXTENDED_ARG", "RESUME"}
_BY_NAME = {"LOAD_GLOBAL", "STORE_GLOBAL", "DELETE_GLOBAL", "LOAD_NAME", "STORE_NAME"}
_JUMPS = {*dis.hasjrel, *dis.hasjabs}
_VARIABLES = {*dis.haslocal, *dis.hasfree}


class Content(NamedTuple):
    """What a function's code does, and the names that it reaches for."""

    digest: str
    outer_names: tuple[str, ...]  # The globals and closed-over variables, in order of first use.
    attributes: frozenset[str]


@lru_cache(maxsize=4096)
def content_of(code: CodeType) -> Content:
    reader = _Reader()
    reader.read(code)
    outer = tuple(n for n in reader.variables if n in reader.globals or n in code.co_freevars)
    digest = hashlib.sha256(repr(reader.steps).encode(errors="backslashreplace")).hexdigest()
    return Content(digest, outer, frozenset(reader.attributes))


class _Reader:
    """Turns code, and the code nested in it, into steps in which variables are numbered."""

    def __init__(self) -> None:
        self.steps: list[tuple[Any, ...]] = []
        self.variables: Table[str] = Table()
        self.globals: set[str] = set()
        self.attributes: set[str] = set()

    def read(self, code: CodeType) -> None:
        parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        self.steps.append(tuple(self.variables[name] for name in parameters))
        # A jump's target is counted in steps, since an offset also counts what has no effect.
        positions: dict[int, int] = {}
        instructions: list[dis.Instruction] = []
        for instruction in dis.get_instructions(code):
            positions[instruction.offset] = len(instructions)
            if instruction.opname not in _WITHOUT_EFFECT:
                instructions.append(instruction)
        for instruction in instructions:
            if instruction.opcode in _JUMPS:
                self.steps.append((instruction.opname, positions.get(instruction.argval)))
            else:
                self.steps.append((instruction.opname, self._argument(code, instruction)))

    def _argument(self, code: CodeType, instruction: dis.Instruction) -> Any:
        argument = instruction.argval
        if instruction.opcode in dis.hasconst:
            return self._constant(code.co_consts[instruction.arg or 0])
        if instruction.opname in _BY_NAME:
            self.globals.add(argument)
            return self.variables[argument]
        if instruction.opcode in _VARIABLES:
            names = argument if isinstance(argument, tuple) else (argument,)
            return [self.variables[name] for name in names]
        if instruction.opcode in dis.hasname:
            self.attributes.add(argument)
            return argument
        return instruction.arg

    def _constant(self, constant: Any) -> Any:
        if isinstance(constant, CodeType):
            self.read(constant)
            return "code"
        return sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant
