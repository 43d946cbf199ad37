"""From modules of HLO to a program: computations are its bodies, and instructions its equations."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache

from jaxpr_tui.extension.installed import QUESTIONS
from jaxpr_tui.loading.files.hlo import operations
from jaxpr_tui.loading.files.sources import Tables
from jaxpr_tui.program import attachments, read_files
from jaxpr_tui.program.errors import UserError, user_error
from jaxpr_tui.program.limits import check_expansion
from jaxpr_tui.program.model import Body, Call, Failure, Operation, Program, ReadFrom, column
from jaxpr_tui.program.paths import TOP, PathTable
from jaxpr_tui.xla import hlo_text
from jaxpr_tui.xla.hlo_text import Computation, Instruction, Module
from jaxpr_tui.xla.read_modules import FromFile, OwnEquations, ReadModule
from jaxpr_tui.xla.stack_frames import StackFrames, unescaped

_MISSING = (read_files.JAXPR, "dead code")


def program_of(
    modules: Sequence[ReadModule], name: str, kind: ReadFrom, near: str, cut: str = ""
) -> Program:
    """With the answers that the file gives. Several modules lie side by side in one program.

    `cut` says where the text breaks off, if it does.
    """
    tables = Tables(near)
    builders = [_Builder(read.module, tables) for read in modules]
    tops = [builder.add_all() for builder in builders]
    if modules[1:]:
        names = (read.module.name for read in modules)
        _add_holder(tables, "module", list(zip(names, tops, strict=True)))
    check_expansion(tables.bodies, list(tables.operations))
    program = tables.program(name, kind, _MISSING)
    if cut:
        program = program._replace(failure=Failure(cut))
    elif not modules[1:]:
        program = program._replace(donated=_donated(modules[0].module, tables.bodies[-1]))
    table, linked = PathTable(program), []
    for position, (read, builder) in enumerate(zip(modules, builders, strict=True)):
        holder = table.child(TOP, 0, position) if modules[1:] else TOP
        paths = builder.paths(table, holder)
        linked.append((read, OwnEquations(read.module, program, table, paths)))
    return _answered(FromFile(program, linked))


def _donated(module: Module, top: Body) -> tuple[int, ...]:
    numbers = {*hlo_text.donors(module), *hlo_text.aliases(module).values()}
    return tuple(sorted(it for it in numbers if it < len(top.input_names)))


def _answered(found: FromFile) -> Program:
    program = found.program
    for kind, question in QUESTIONS.items():
        try:
            record = question.from_file(found) if question.from_file else None
        except UserError as error:
            program = attachments.attached(program, attachments.failed(kind, str(error)))
        else:
            if record is not None:
                program = attachments.attached(program, attachments.pack(kind, record))
    return program


def _add_holder(tables: Tables, primitive: str, held: Sequence[tuple[str, int]]) -> int:
    """A body that only lists others, none of which calls another."""
    none, zeros = column(), column([0]) * len(held)
    calls = ((name, Call(name, number, "call")) for name, number in held)
    listed = column(
        tables.operations[Operation(primitive, it, calls=(call,))] for it, call in calls
    )
    starts = column([0]) * (len(held) + 1)
    columns = none, none, listed, zeros, zeros, starts, none, starts, none, none
    tables.bodies.append(Body((), (), (), (), *columns))
    return len(tables.bodies) - 1


class _Builder:
    def __init__(self, module: Module, tables: Tables) -> None:
        self._module, self._tables = module, tables
        self._frames = StackFrames(module)
        self._bodies: dict[str, tuple[int, Body]] = {}
        self._equations: dict[int, list[Instruction]] = {}
        self._stacks: dict[str, int] = {}
        self._operations: dict[tuple[str, str, bool], int] = {}
        self._aval = cache(lambda shape: tables.avals[operations.aval_of(shape)])
        self._scope = cache(lambda name: tables.scope(_scope_in(name), is_whole=True))

    def add_all(self) -> int:
        """Gives the number of its top level. A text that is cut off may have no entry."""
        module = self._module
        roots = [module.entry] if module.entry.name else list(self._uncalled())
        needed = {root.name for root in roots}
        for computation in reversed(module.computations.values()):
            for it in computation.instructions.values() if computation.name in needed else ():
                needed.update(it.callees)
        for computation in module.computations.values():
            if computation.name in needed:
                self._add(computation, is_entry=computation is module.entry)
        if module.entry.name:
            return self._bodies[module.entry.name][0]
        held = [(root.name, self._bodies[root.name][0]) for root in roots]
        return _add_holder(self._tables, "computation", held)

    def _uncalled(self) -> Iterator[Computation]:
        computations = self._module.computations.values()
        called = {
            name for it in computations for own in it.instructions.values() for name in own.callees
        }
        return (it for it in computations if it.name not in called and not it.is_elementwise())

    def _add(self, computation: Computation, is_entry: bool) -> None:
        everything = computation.instructions.values()
        parameters = [it for it in everything if it.opcode == "parameter"]
        parameters.sort(key=lambda it: it.parameter_number)
        equations = [it for it in everything if it.opcode != "parameter"]
        values = {it.name: number for number, it in enumerate((*parameters, *equations))}
        operands, starts, numbers = column(), column([0]), column()
        for value, instruction in enumerate(equations, len(parameters)):
            own = [values.get(name, value) for name in instruction.operands]
            if max(own, default=-1) >= value or not self._bodies.keys() >= {*instruction.callees}:
                raise user_error(
                    f"The instruction {instruction.name[:80]} reads what nothing has defined.",
                    "Copy the file again.",
                )
            operands.extend(own)
            starts.append(len(operands))
            numbers.append(self._operation(instruction, computation, len(own)))
        body = Body(
            const_previews=(),
            input_names=tuple(unescaped(it.op_name) if is_entry else "" for it in parameters),
            output_names=("",) * bool(computation.root),
            names=tuple(values),
            avals=column(self._aval(it.shape) for it in (*parameters, *equations)),
            tracers=column([0]) * len(values),
            operations=numbers,
            stacks=column(map(self._stack, equations)),
            scopes=column(self._scope(it.op_name) for it in equations),
            operand_starts=starts,
            operands=operands,
            result_starts=column(range(len(equations) + 1)),
            results=column(range(len(parameters), len(values))),
            outputs=column([values[computation.root]] if computation.root else []),
        )
        self._bodies[computation.name] = len(self._tables.bodies), body
        self._equations[len(self._tables.bodies)] = equations
        self._tables.bodies.append(body)

    def _operation(self, instruction: Instruction, around: Computation, operands: int) -> int:
        text = instruction.rest if instruction.opcode == "constant" else instruction.parts()[1]
        key = instruction.opcode, text, min(operands, 2) == 2
        if instruction.held or key not in self._operations or not operands:
            made = operations.operation_of(
                instruction, around, self._module, self._bodies, operands
            )
            self._operations[key] = self._tables.operations[made]
        return self._operations[key]

    def _stack(self, instruction: Instruction) -> int:
        key = self._frames.key_of(instruction.metadata)
        if key not in self._stacks:
            places = self._frames.stack_of(instruction.metadata)
            self._stacks[key] = self._tables.stack(places, is_whole=True)
        return self._stacks[key]

    def paths(self, table: PathTable, holder: int) -> dict[Instruction, int]:
        """At the first call site of each. Where any has a line, only of those that have one."""
        found: dict[Instruction, int] = {}
        has_lines, pending, seen = any(self._stacks.values()), [holder], set()
        while pending:
            parent = pending.pop()
            for call, number in enumerate(table.held_by(parent)):
                if number in seen or number not in self._equations:
                    continue
                seen.add(number)
                stacks, holders = self._tables.bodies[number].stacks, []
                for position, instruction in enumerate(self._equations[number]):
                    if stacks[position] or not has_lines:
                        found[instruction] = table.child(parent, call, position)
                    if instruction.held:
                        holders.append(table.child(parent, call, position))
                pending += reversed(holders)
        return found


def _scope_in(op_name: str) -> str:
    """It ends with the primitive, and in an older JAX with the params of that."""
    name = unescaped(op_name).partition(";")[0]
    return (
        name.partition("[")[0].rpartition("/")[0] if name.endswith("]") else name.rpartition("/")[0]
    )
