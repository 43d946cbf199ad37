"""Reading HLO as XLA prints it."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, field
from typing import NamedTuple

_INSTRUCTION = re.compile(r"\s+(ROOT )?%(\S+) = (.*?) ([a-z][\w-]*)\((.*)")
_COMPUTATION = re.compile(r"(ENTRY )?%(\S+) \(.*\{$")
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_METADATA = re.compile(
    rf", metadata=\{{(?:op_type={_QUOTED} )?(?:op_name=({_QUOTED}))?"
    rf'(?:{_QUOTED}|[^"{{}}]|\{{[^{{}}]*\}})*\}}'
)
_NAME = re.compile(r"%([\w.$-]+)")
_CALLEES = re.compile(
    r"\b(?:calls|body|condition|to_apply|true_computation|false_computation)=%([\w.$-]+)"
    r"|\bbranch_computations=\{([^}]*)\}"
)
_ARRAY = re.compile(r"\b([a-z]\w*)\[([\d,<=]*)\]")
# The others apply their computation to single elements.
_HOLDERS = {"fusion", "while", "call", "conditional", "async-start"}


@dataclass(slots=True, eq=False)
class Instruction:
    name: str
    shape: str
    opcode: str
    rest: str  # From its operands on, without the metadata.
    op_name: str
    line: int

    @property
    def operands(self) -> list[str]:
        return _NAME.findall(self.rest.partition(")")[0])

    @property
    def callees(self) -> list[str]:
        if self.opcode not in _HOLDERS:
            return []
        found = _CALLEES.findall(self.rest)
        return [name for one, many in found for name in ([one] if one else _NAME.findall(many))]

    def attribute(self, pattern: str) -> str | None:
        found = re.search(pattern, self.rest)
        return found[1] if found else None


@dataclass
class Computation:
    instructions: dict[str, Instruction] = field(default_factory=dict)  # In the order of running.
    root: str = ""


class Module(NamedTuple):
    lines: list[str]  # Without metadata, and without the tables of files that it refers to.
    computations: dict[str, Computation]
    entry: Computation

    @property
    def devices(self) -> int:
        counts = re.findall(r"(?:num_partitions|replica_count)=(\d+)", self.lines[0])
        return max(map(int, counts), default=1)


def read(text: str) -> Module:
    header, *rest = text.rstrip().split("\n")
    lines, computations = [header], {}
    entry = current = Computation()
    for line in rest:
        if line.startswith(" "):
            op_name, start = "", line.find(", metadata={")
            if start >= 0 and (metadata := _METADATA.match(line, start)):
                op_name, line = metadata[1] or "", line[:start] + line[metadata.end() :]
            if found := _INSTRUCTION.match(line):
                is_root, name, shape, opcode, others = found.groups()
                current.instructions[name] = Instruction(
                    name, shape, opcode, others, op_name[1:-1], len(lines)
                )
                current.root = name if is_root else current.root
        elif opening := _COMPUTATION.match(line):
            current = computations[opening[2]] = Computation()
            entry = current if opening[1] else entry
            lines.append("")
        elif not (computations and line):
            continue
        lines.append(line)
    return Module(lines, computations, entry)


class Array(NamedTuple):
    dtype: str
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        bits = re.search(r"\d+", self.dtype)
        width = int(bits[0]) if bits else 8 if self.dtype == "pred" else 0
        return (math.prod(self.shape) * width + 7) // 8


def arrays_in(shape: str) -> list[Array]:
    """One, or each of a tuple's."""
    found = _ARRAY.findall(shape)
    return [Array(dtype, tuple(map(int, re.findall(r"\d+", sizes)))) for dtype, sizes in found]


def size_of(shape: str) -> int:
    return sum(array.size for array in arrays_in(shape))


def aliases(module: Module) -> dict[int, int]:
    """For each output that takes the buffer of a parameter, that parameter's number."""
    pairs = re.findall(r"\{(\d*)\}: \((\d+), \{\}", module.lines[0])
    return {int(output or 0): int(parameter) for output, parameter in pairs}


COLLECTIVE = re.compile(
    r"(all-reduce|all-gather|reduce-scatter|(?:ragged-)?all-to-all|collective-(?:permute|broadcast))"
    r"(-start)?"
)
