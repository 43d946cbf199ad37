"""Reading HLO as XLA prints it."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from jaxpr_tui.xla import shapes

_INSTRUCTION = re.compile(r"\s*(ROOT )?%?([\w.$-]+) = (\(.*?|\S+) ([a-z][\w-]*)\((.*)")
_OPENING = re.compile(r"\s*(ENTRY )?%?([\w.$-]+)(?: \(.*)? \{\s*$")
_CLOSING = re.compile(r'\s*\}(?:, [a-z_]+=(?:"[^"]*"|\{.*\}))*\s*$')
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_METADATA = re.compile(
    rf", metadata=\{{((?:op_type={_QUOTED} )?(?:op_name=({_QUOTED}))?"
    rf'(?:{_QUOTED}|[^"{{}}]|\{{[^{{}}]*\}})*)\}}'
)
_NAME = re.compile(r"%([\w.$#-]+)")
_REFERENCE = re.compile(r", (\w+)=(?:%?([\w.$-]+)(?=,|$)|\{(%?[A-Za-z_][\w.$%, -]*)\})")
_CALLING = re.compile(r"calls|body|condition|to_apply|select|scatter|\w+_computations?")
_OF_A_GPU = re.compile(
    r"fingerprint_before_lhs|__cublas|__cudnn|__triton|operation_queue_id|kind=kInput"
)
_PHASE = re.compile(r"(.*)-(start|update|done)")
_TABLES = ("FileNames", "FunctionNames", "FileLocations", "StackFrames")
# What each of these does with its computations is known. They run whole, on arrays.
HOLDERS = ("fusion", "while", "call", "conditional", "async")


@dataclass(slots=True, eq=False)
class Instruction:
    name: str
    shape: str
    opcode: str
    rest: str  # From its operands on, without the metadata.
    op_name: str
    line: int
    metadata: str = ""
    # Each computation that it holds, under its key. One that works on single elements is left out.
    held: tuple[tuple[str, str], ...] = ()

    @property
    def base(self) -> str:
        """`all-gather` for `all-gather-start`."""
        return self.opcode.removesuffix(f"-{self.phase}") if self.phase else self.opcode

    @property
    def phase(self) -> str:
        found = _PHASE.fullmatch(self.opcode) if "-" in self.opcode else None
        return found[2] if found else ""

    @property
    def is_sequel(self) -> bool:
        """Whether it only waits for what an earlier instruction has started."""
        return self.opcode.endswith(("-done", "-update"))

    def parts(self) -> tuple[str, str]:
        """What stands between its parentheses, and the attributes after them."""
        end = self.rest.find(")")
        while end >= 0 and self.rest.count("(", 0, end) > self.rest.count(")", 0, end):
            end = self.rest.find(")", end + 1)  # An operand may come with its shape.
        return (self.rest[:end], self.rest[end + 1 :]) if end >= 0 else (self.rest, "")

    @property
    def references(self) -> list[str]:
        """Its operands as they are written: a dump has `x#1` for an element of a tuple."""
        if self.opcode in ("parameter", "constant"):
            return []
        text = self.parts()[0]
        if "%" in text:
            return _NAME.findall(text)
        return [operand.rpartition(" ")[2] for operand in shapes.split(text)]

    @property
    def operands(self) -> list[str]:
        return [reference.partition("#")[0] for reference in self.references]

    @property
    def callees(self) -> list[str]:
        return [name for _, name in self.held]

    @property
    def parameter_number(self) -> int:
        return next(iter(shapes.numbers_in(self.parts()[0])), 0)

    def attribute(self, pattern: str) -> str | None:
        found = re.search(pattern, self.rest)
        return found[1] if found else None


@dataclass(eq=False)
class Computation:
    name: str = ""
    instructions: dict[str, Instruction] = field(default_factory=dict)  # In the order of running.
    root: str = ""

    def is_elementwise(self) -> bool:
        """As the computation of a `reduce` or a `sort` is."""
        return not any(
            "replica_groups=" in it.rest or any(array.shape for array in shapes.arrays_in(it.shape))
            for it in self.instructions.values()
        )


class Module(NamedTuple):
    lines: list[str]  # Without metadata, and without the tables of files that it refers to.
    computations: dict[str, Computation]
    entry: Computation  # Without a name, if the text ends before it.
    tables: dict[str, list[str]]  # The lines of `FileNames`, `StackFrames` and their like.
    unread: list[int]  # The lines of the text, from 1, that are no instruction though they must be.
    is_whole: bool  # Whether its entry has an end.

    @property
    def name(self) -> str:
        return self.lines[0].partition("HloModule ")[2].partition(",")[0].strip()

    @property
    def devices(self) -> int:
        counts = re.findall(r"(?:num_partitions|replica_count)=(\d{1,9})", self.lines[0])
        return max(map(int, counts), default=1)

    @property
    def is_scheduled(self) -> bool:
        return "is_scheduled=true" in self.lines[0]


def read(text: str) -> Module:
    """The first line is the module's own."""
    return _Reader().read(text.rstrip().split("\n"))


class _Reader:
    def __init__(self) -> None:
        self._lines: list[str] = []
        self._computations: dict[str, Computation] = {}
        self._tables: dict[str, list[str]] = {}
        self._unread: list[int] = []
        self._elementwise: dict[str, bool] = {}

    def read(self, lines: list[str]) -> Module:
        self._lines.append(lines[0])
        entry, is_whole, table, number = Computation(), False, [], 1
        while number < len(lines):
            line, number = lines[number], number + 1
            if opening := _OPENING.match(line):
                computation = Computation(opening[2])
                self._lines += ["", line]
                number, is_closed = self._read_computation(computation, lines, number)
                self._computations[computation.name] = computation
                if opening[1]:
                    entry, is_whole = computation, is_closed
            elif line.strip() in _TABLES:
                table = self._tables[line.strip()] = []
            elif not self._computations and line.strip():
                table.append(line.strip())
            elif _INSTRUCTION.match(line):  # The start of its computation was not understood.
                self._unread.append(number)
        return Module(self._lines, self._computations, entry, self._tables, self._unread, is_whole)

    def _read_computation(
        self, computation: Computation, lines: list[str], number: int
    ) -> tuple[int, bool]:
        """Gives the position after it, and whether it has an end."""
        while number < len(lines):
            line, number = lines[number], number + 1
            if _CLOSING.match(line):
                self._lines.append(line)
                return number, True
            if line.endswith(("{", ",")):  # The metadata of a Pallas kernel has newlines in it.
                line, number = _continued(line, lines, number)
            if not self._add(computation, line) and line.strip():
                self._unread.append(number)
        return number, False

    def _add(self, computation: Computation, line: str) -> bool:
        op_name, metadata, start = "", "", line.find(", metadata={")
        if start >= 0 and (found := _METADATA.match(line, start)):
            metadata, op_name = found[1], (found[2] or "")[1:-1]
            line = line[:start] + line[found.end() :]
        if (found := _INSTRUCTION.match(line)) is None:
            return False
        is_root, name, shape, opcode, rest = found.groups()
        instruction = Instruction(name, shape, opcode, rest, op_name, len(self._lines), metadata)
        if "=" in rest and opcode != "constant" and not instruction.is_sequel:
            instruction.held = self._held_by(instruction)
        if is_root or not computation.root or not self._has_marked_root(computation):
            computation.root = name
        computation.instructions[name] = instruction
        self._lines.append(line)
        return True

    def _has_marked_root(self, computation: Computation) -> bool:
        root = computation.instructions[computation.root]
        return self._lines[root.line].lstrip().startswith("ROOT ")

    def _held_by(self, instruction: Instruction) -> tuple[tuple[str, str], ...]:
        """Whatever the opcode is, so that nothing inside one that is new to us goes unseen."""
        held, attributes = [], instruction.rest.partition(", backend_config=")[0]
        for found in _REFERENCE.finditer(attributes):
            if "%" not in found[0] and not _CALLING.fullmatch(found[1]):
                continue
            names = (found[2] or found[3]).replace("%", "").split(", ")
            held += [(found[1], name) for name in names if name in self._computations]
        if held and instruction.base not in HOLDERS:
            held = [(key, name) for key, name in held if not self._is_elementwise(name)]
        return tuple(held)

    def _is_elementwise(self, name: str) -> bool:
        if name not in self._elementwise:
            self._elementwise[name] = self._computations[name].is_elementwise()
        return self._elementwise[name]


def _continued(line: str, lines: list[str], number: int) -> tuple[str, int]:
    parts, depth = [line], line.count("{") - line.count("}")
    while depth > 0 and number < len(lines) and not _INSTRUCTION.match(lines[number]):
        parts.append(lines[number].strip())
        depth += parts[-1].count("{") - parts[-1].count("}")
        number += 1
    return "".join(parts), number


def donors(module: Module) -> list[int]:
    """The numbers of the parameters that are donated, and that no output takes the place of."""
    found = re.search(r"buffer_donor=\{((?: ?\(\d+, \{[\d,]*\}\),?)*)", module.lines[0])
    return list(map(int, re.findall(r"\((\d{1,9}),", found[1]))) if found else []


def backend_of(module: Module) -> str:
    """By what only that backend writes. Before optimization nothing tells."""
    sample = "\n".join([*module.lines[:200], *module.lines[-2000:]])
    if re.search(r"[\d{]:T\(\d|tpu_custom_call", sample):
        return "tpu"
    if _OF_A_GPU.search(sample):
        return "gpu"
    return "cpu" if module.is_scheduled else "unknown"


def aliases(module: Module) -> dict[int, int]:
    """For each output that takes the buffer of a parameter, that parameter's number."""
    pairs = re.findall(r"\{(\d{0,9})\}: \((\d{1,9}), \{\}", module.lines[0])
    return {int(output or 0): int(parameter) for output, parameter in pairs}
