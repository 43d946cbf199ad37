"""What a file holds of a compiled program, as it is handed to the features that answer from it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from jaxpr_tui.program.model import Program
from jaxpr_tui.program.paths import PathTable
from jaxpr_tui.xla.assignments import Assignment
from jaxpr_tui.xla.hlo_text import Instruction, Module
from jaxpr_tui.xla.linking import LinkedModule
from jaxpr_tui.xla.profile import Activity


class ReadModule(NamedTuple):
    module: Module
    backend: str
    assignment: Assignment | None = None
    activities: Sequence[Activity] = ()  # Of a profile.
    is_of_events: bool = False  # Whether it has only what a profile's events say of themselves.


class OwnEquations(LinkedModule):
    """Of a program that was read from this module, so that each instruction is an equation."""

    def __init__(
        self,
        module: Module,
        program: Program,
        table: PathTable,
        paths: Mapping[Instruction, int],
    ) -> None:
        """An instruction without a path has no line, and borrows that of a neighbour."""
        self._own_paths = paths
        super().__init__(module, program, 0, table)

    def _owners(self, instruction: Instruction, context: int) -> list[int]:
        return [self._own_paths[instruction]] if instruction in self._own_paths else []

    def binder_of(self, instruction: Instruction) -> int | None:
        number, count = instruction.parameter_number, self.program.bodies[-1].binder_count
        return number if instruction.opcode == "parameter" and number < count else None


class FromFile(NamedTuple):
    """Of one program, which has several modules only if it is a whole profile."""

    program: Program
    modules: Sequence[tuple[ReadModule, LinkedModule]]
