"""Which instructions of the compiled program belong to which equations, in both directions."""

from __future__ import annotations

import re

from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Equation
from jaxpr_tui.features.compiler.record import hlo
from jaxpr_tui.features.compiler.record.hlo import NONE, Hlo
from jaxpr_tui.program.model import column
from jaxpr_tui.xla import linking

NAME = re.compile(r"%[\w.$-]+")
_PARTS = re.compile(r"\s*(?:ROOT )?(\S+) = (.*?) ([a-z][\w-]*)\(([^)]*)\)(.*)")
_LAYOUT = re.compile(r"(?<=\])\{[^{}]*\}|/\*index=\d+\*/")
_LIBRARY = re.compile(r'custom_call_target="([^"]*)"|"fusion_config":\{"kind":"_*([^"]*)"')
# What the tree of rows says already, or only XLA needs.
_NOISE = re.compile(
    r", (?:backend_config=.*|(?:calls|body|condition|to_apply|\w+_computation)=%[\w.$-]+"
    r"|(?:frontend_attributes|operand_layout_constraints|sharding|branch_computations)"
    r"=\{.*?\}(?=, \w+=|$)"
    r"|(?:kind|channel_id|use_global_device_ids|api_version)=\w+)"
)


def compiled(lens: Lens) -> CompiledProgram:
    return lens.index(hlo.KIND, CompiledProgram)


class CompiledProgram:
    def __init__(self, flat: Flat, record: Hlo) -> None:
        self.record, self.size = record, len(record.lines)
        self.equations = flat.equations_at(*record.paths)
        self._lines = record.text.split("\n")
        self.ends = column(range(1, self.size + 1))  # One past the last row inside each.
        for row in reversed(range(self.size)):
            if (parent := record.parents[row]) != NONE:
                self.ends[parent] = max(self.ends[parent], self.ends[row])
        self.rows_of: dict[Equation, list[int]] = {}
        for row in range(self.size):
            for equation in self.equations_of(row):
                self.rows_of.setdefault(equation, []).append(row)
        pairs = zip(record.sharded, record.sharded_as, strict=True)
        self.shardings = {self.equations[path]: record.shardings[k] for path, k in pairs}

    def equations_of(self, row: int) -> list[Equation]:
        """The main one first."""
        start, end = self.record.owner_starts[row : row + 2]
        found = (self.equations[path] for path in self.record.owners[start:end])
        return [equation for equation in found if equation is not None]

    def kernels_of(self, equation: Equation) -> list[int]:
        kinds, rows = self.record.kinds, self.rows_of.get(equation, ())
        return [row for row in rows if kinds[row] in (linking.KERNEL, linking.LIBRARY)]

    def fused_with(self, equation: Equation) -> list[Equation]:
        kernels = self.kernels_of(equation)
        return sorted({other for row in kernels for other in self.equations_of(row)} - {equation})

    # The text of a row

    def _parts(self, row: int) -> tuple[str, ...]:
        line = self._lines[self.record.lines[row]]
        found = _PARTS.match(line)
        return found.groups() if found else (line, "", "", "", "")

    def name(self, row: int) -> str:
        return self._parts(row)[0]

    def opcode(self, row: int) -> str:
        return self._parts(row)[2]

    def operands(self, row: int) -> list[str]:
        return NAME.findall(self._parts(row)[3])

    def library(self, row: int) -> str:
        found = _LIBRARY.search(self._parts(row)[4])
        return found[1] or found[2] if found else self.opcode(row)

    def brief(self, row: int) -> tuple[str, ...]:
        """Its name, shape, opcode, operands and attributes, without layouts and other noise."""
        name, shape, opcode, operands, rest = self._parts(row)
        return name, _LAYOUT.sub("", shape), opcode, _LAYOUT.sub("", operands), _NOISE.sub("", rest)


class Dataflow:
    """Where each `%value` is defined and read. A name is looked up among its row's siblings."""

    def __init__(self, found: CompiledProgram) -> None:
        self.definitions: dict[tuple[int, str], int] = {}
        self.uses: dict[tuple[int, str], list[int]] = {}
        for row, parent in enumerate(found.record.parents):
            self.definitions[parent, found.name(row)] = row
            for name in dict.fromkeys(found.operands(row)):
                self.uses.setdefault((parent, name), []).append(row)
