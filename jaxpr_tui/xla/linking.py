"""The instructions of a compiled program as a tree, each with the equations that it comes from."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from jaxpr_tui.program.model import Body, Operation, Program
from jaxpr_tui.program.nesting import Descent, descend
from jaxpr_tui.program.paths import TOP, PathTable
from jaxpr_tui.xla import tags
from jaxpr_tui.xla.hlo_text import Computation, Instruction, Module
from jaxpr_tui.xla.shapes import size_of

# What an instruction is. A member lies inside a fusion, and plumbing computes nothing.
# Snapshots hold these numbers.
KERNEL, LIBRARY, CONTROL, MEMBER, PLUMBING = range(5)
_PLUMBING = {"parameter", "constant", "tuple", "get-tuple-element", "bitcast", "after-all"}
# A fusion of the kind kCustom is a library's on a CPU. Triton's and a TPU's are XLA's own kernels.
_OF_A_LIBRARY = re.compile(r'"fusion_config":\{"kind"|"kind":"__cudnn')
_PRODUCTS = {"dot": "dot_general", "convolution": "conv_general_dilated"}
# XLA folds these into the product before them, which then bears their name.
_FOLDED = {"transpose", "reshape", "squeeze", "broadcast_in_dim", "convert_element_type", "copy"}
_REACH = 3  # Steps to a neighbour whose line an unnamed instruction borrows.
_BREADTH = 20


@dataclass(slots=True, eq=False)
class LinkedInstruction:
    instruction: Instruction
    computation: Computation
    parent: LinkedInstruction | None
    kind: int
    number: int
    owners: list[int] = field(default_factory=list)  # Paths, the main one first.

    @property
    def is_wrapped(self) -> bool:
        """Whether it stands inside an `async-start`."""
        return self.parent is not None and self.parent.instruction.base == "async"


class LinkedModule:
    """A computation that has several callers is listed under the first."""

    def __init__(
        self, module: Module, program: Program, first_argument: int, table: PathTable | None = None
    ) -> None:
        """`first_argument` is the first of the top level's binders that is no constant."""
        self.first_argument = first_argument
        self.module, self.program, self.table = module, program, table or PathTable(program)
        self.rows: list[LinkedInstruction] = []
        self.by_name: dict[str, LinkedInstruction] = {}
        self.row_of: dict[Instruction, LinkedInstruction] = {}
        self._listed: set[str] = set()
        self._paths: dict[tuple[str, int], list[int]] = {}
        self._definers: dict[int, dict[int, int]] = {}
        self._users: dict[int, dict[str, list[str]]] = {}
        descend(self._add(module.entry, None, TOP))

    def body_of(self, path: int) -> Body:
        return self.program.bodies[self.table.body_of(path)]

    def operation(self, path: int) -> Operation:
        position = self.table.paths.positions[path]
        return self.program.operations[self.body_of(path).operations[position]]

    def _add(
        self, computation: Computation, parent: LinkedInstruction | None, context: int
    ) -> Descent:
        is_fused = parent is not None and parent.kind != CONTROL
        for instruction in computation.instructions.values():
            row = LinkedInstruction(
                instruction, computation, parent, _kind(instruction, is_fused), len(self.rows)
            )
            self.rows.append(row)
            self.row_of[instruction] = row
            if not is_fused:
                self.by_name[instruction.name] = row
            # A constant is shared by all who need it, under the name of the first.
            if instruction.opcode not in ("parameter", "constant"):
                row.owners = self._owners(instruction, context)
            for name in instruction.callees:
                if name not in self._listed:
                    self._listed.add(name)
                    inner = row.owners[0] if row.owners and row.kind == CONTROL else context
                    yield self._add(self.module.computations[name], row, inner)
            if row.kind != CONTROL and len(self.rows) > row.number + 1:
                row.owners = self._of_fusion(row)
            elif instruction.base == "async" and instruction.held:
                wrapped = self.root_of(row)
                row.owners = wrapped.owners = wrapped.owners or row.owners

    def root_of(self, holder: LinkedInstruction) -> LinkedInstruction:
        """Of the first computation that it holds."""
        inner = self.module.computations[holder.instruction.callees[0]]
        return self.row_of[inner.instructions[inner.root]] if inner.root else holder

    def named(self, op_name: str, context: int = TOP) -> list[int]:
        """One name can hold several, and may begin at the top level or at the caller."""
        key = op_name, context
        if key not in self._paths:
            found: list[int] = []
            for part in filter(None, map(tags.tags_in, op_name.split(";"))):
                start = TOP if part[0][0] == len(self.program.bodies) - 1 else context
                if start == context and found:
                    start = self.table.paths.parents[found[0]]
                found += tags.paths_of(self.table, [start], part)
            self._paths[key] = list(dict.fromkeys(found))
        return self._paths[key]

    def _owners(self, instruction: Instruction, context: int) -> list[int]:
        owners = self.named(instruction.op_name, context) if instruction.op_name else []
        primitive = _PRODUCTS.get(instruction.opcode)
        if instruction.base == "custom-call" and "gemm" in instruction.rest:
            primitive = "dot_general"
        if primitive is None or any(self.operation(path).primitive == primitive for path in owners):
            return owners
        products = (self._product_before(path, primitive) for path in owners)
        return [*(path for path in products if path is not None), *owners]

    def _product_before(self, path: int, primitive: str) -> int | None:
        current: int | None = path
        while current is not None and self.operation(current).primitive != primitive:
            if self.operation(current).primitive not in _FOLDED:
                return None
            body = self.program.bodies[self.table.body_of(current)]
            operand = body.operands_of(self.table.paths.positions[current])[0]
            current = self.definer(current, operand)
        return current

    def definer(self, reader: int, value: int) -> int | None:
        """The equation that computes a value of the reader's body, across plain calls."""
        table, paths = self.table, self.table.paths
        number, holder, call = table.body_of(reader), paths.parents[reader], paths.calls[reader]
        body = self.program.bodies[number]
        if number not in self._definers:
            positions = range(len(body.operations))
            self._definers[number] = {v: k for k in positions for v in body.results_of(k)}
        if (position := self._definers[number].get(value)) is None:
            fed = self._fed_by(reader, value)
            return None if fed is None else self.definer(holder, fed)
        path = table.child(holder, call, position)
        calls = self.operation(path).calls
        if len(calls) != 1 or calls[0].kind != "call":
            return path
        result, inner = body.results_of(position).index(value), self.program.bodies[calls[0].body]
        output = next((output for output, own in calls[0].yields if own == result), None)
        if output is None or not inner.operations:
            return None
        return self.definer(table.child(path, 0, 0), inner.outputs[output])

    def _fed_by(self, reader: int, binder: int) -> int | None:
        """The operand that is passed in for a binder of the reader's body."""
        paths = self.table.paths
        if (holder := paths.parents[reader]) == TOP:
            return None
        feeds = self.operation(holder).calls[paths.calls[reader]].feeds
        operands = self.body_of(holder).operands_of(paths.positions[holder])
        return next((operands[operand] for operand, own in feeds if own == binder), None)

    def top_binder(self, reader: int, value: int) -> int | None:
        """The const or input of the top level that a value of the reader's body stands for."""
        if not 0 <= value < self.body_of(reader).binder_count:
            return None
        if (holder := self.table.paths.parents[reader]) == TOP:
            return value
        fed = self._fed_by(reader, value)
        return None if fed is None else self.top_binder(holder, fed)

    def binder_of(self, instruction: Instruction) -> int | None:
        """Among the top level's consts and inputs, for a parameter of the whole program."""
        position = re.fullmatch(r"args\[(\d+)\]", instruction.op_name)
        is_parameter = instruction.opcode == "parameter"
        return self.first_argument + int(position[1]) if position and is_parameter else None

    def _of_fusion(self, row: LinkedInstruction) -> list[int]:
        """A product leads, or else the root. A loop's own slicing and stacking come last."""
        members = self.rows[: row.number : -1]
        products = [p for m in members if m.instruction.opcode in _PRODUCTS for p in m.owners[:1]]
        paths = dict.fromkeys([*products, *row.owners, *(p for m in members for p in m.owners)])
        return sorted(paths, key=lambda path: bool(self.operation(path).calls))

    def owners_or_near(self, row: LinkedInstruction) -> list[int]:
        """A copy or a fill has no name, and is charged to what reads it, or else to its source."""
        if row.owners:
            return row.owners
        if near := self.nearest_named(row, self.users_of) or self.nearest_named(
            row, self.operands_of
        ):
            return near[0].owners[:1]
        return self.owners_or_near(row.parent)[:1] if row.parent else []

    def nearest_named(
        self, row: LinkedInstruction, step: Callable[[LinkedInstruction], list[LinkedInstruction]]
    ) -> list[LinkedInstruction]:
        frontier = [row]
        for _ in range(_REACH):
            frontier = [near for each in frontier for near in step(each)][:_BREADTH]
            if found := [near for near in frontier if near.owners]:
                return found
        return []

    def operands_of(self, row: LinkedInstruction) -> list[LinkedInstruction]:
        """A parameter of a fusion or a wrapper is passed over, for what it is given."""
        known = row.computation.instructions
        rows = (self.row_of[known[name]] for name in row.instruction.operands if name in known)
        return list(map(self._given_for, rows))

    def _given_for(self, row: LinkedInstruction) -> LinkedInstruction:
        holder = row.parent
        if row.instruction.opcode != "parameter" or holder is None:
            return row
        if holder.instruction.base not in ("async", "fusion"):
            return row
        names = holder.instruction.operands[row.instruction.parameter_number :]
        given = holder.computation.instructions.get(names[0]) if names else None
        return self._given_for(self.row_of[given]) if given else row

    def parts_of(self, row: LinkedInstruction) -> list[LinkedInstruction]:
        """The operands of a collective, also if XLA has put them end to end in one array."""
        operands = self.operands_of(row)
        joined = self.past_bitcasts(operands[0]) if len(operands) == 1 else row
        if joined.instruction.opcode == "fusion" and joined.instruction.held:
            joined = self.past_bitcasts(self.root_of(joined))
        is_joined = joined.instruction.opcode == "concatenate" and not joined.instruction.op_name
        return list(map(self.past_bitcasts, self.operands_of(joined))) if is_joined else operands

    def producers(self, row: LinkedInstruction) -> list[int]:
        """Of a combined collective, which has the name of just one part. The largest is first."""
        paths = []
        for part in sorted(self.parts_of(row), key=lambda it: -size_of(it.instruction.shape)):
            named = [part] if part.owners else self.nearest_named(part, self.operands_of)
            paths += named[0].owners[:1] if named else []
        return list(dict.fromkeys(paths))

    def past_bitcasts(self, row: LinkedInstruction) -> LinkedInstruction:
        for _ in range(_REACH):
            if row.instruction.opcode == "bitcast" and (operands := self.operands_of(row)):
                row = operands[0]
        return row

    def users_of(self, row: LinkedInstruction) -> list[LinkedInstruction]:
        """Those of an asynchronous instruction read its end."""
        if row.parent and row.is_wrapped and row.instruction.name == row.computation.root:
            return self.users_of(row.parent)
        users = self._direct_users(row)
        ends = [it for it in users if it.instruction.is_sequel]
        return [it for end in ends for it in self._direct_users(end)] if ends else users

    def _direct_users(self, row: LinkedInstruction) -> list[LinkedInstruction]:
        if id(row.computation) not in self._users:
            users = self._users[id(row.computation)] = defaultdict(list)
            for instruction in row.computation.instructions.values():
                for name in instruction.operands:
                    users[name].append(instruction.name)
        names = self._users[id(row.computation)].get(row.instruction.name, ())
        return [self.row_of[row.computation.instructions[name]] for name in names]


def _kind(instruction: Instruction, is_fused: bool) -> int:
    opcode = instruction.base
    if opcode in _PLUMBING or instruction.is_sequel:
        return PLUMBING
    if is_fused:
        return MEMBER
    if instruction.held and opcode != "fusion":
        return CONTROL
    is_custom = "kind=kCustom" in instruction.rest and _OF_A_LIBRARY.search(instruction.rest)
    return LIBRARY if is_custom or opcode in ("custom-call", *_PRODUCTS) else KERNEL
