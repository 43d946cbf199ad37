"""A jaxpr and everything below it as a `Program`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
from jax.extend import core

from jaxpr_tui.program.limits import check_expansion
from jaxpr_tui.program.model import Aval, Body, Layer, Literal, Operation, Program, column
from jaxpr_tui.program.nesting import Descent, descend
from jaxpr_tui.program.table import Table
from jaxpr_tui.tracing.avals import describe_aval, literal_text, preview
from jaxpr_tui.tracing.dce import Pruner
from jaxpr_tui.tracing.failures import failure_of
from jaxpr_tui.tracing.internals import hooks, jaxprs
from jaxpr_tui.tracing.internals.calls import held_bodies
from jaxpr_tui.tracing.internals.printer import variable_names
from jaxpr_tui.tracing.internals.tracers import Recorder
from jaxpr_tui.tracing.params import describe_operation
from jaxpr_tui.tracing.sources import Sources
from jaxpr_tui.tracing.subject import Subject


def convert(subject: Subject, recorder: Recorder) -> tuple[Program, list[Any]]:
    """The program, and the jaxpr behind each of its bodies."""
    converter = _Converter(recorder)
    descend(converter.add_body(subject.trace.jaxpr, subject))
    # Naming and DCE walk every call site, so a program that is too large must not reach them.
    check_expansion(converter.bodies, list(converter.operations))
    bodies = converter.named_bodies(is_partial=subject.error is not None)
    pruner = Pruner(converter.jaxprs, bodies, converter.values, converter.operations)
    pruning = None if subject.error else pruner.prune_top_level()
    sources = converter.sources
    program = Program(
        name=subject.trace.name,
        jax_version=jax.__version__,
        bodies=bodies,
        operations=tuple(converter.operations),
        avals=tuple(converter.avals),
        literals=tuple(converter.literals),
        files=sources.files(),
        frames=tuple(sources.frames),
        stacks=tuple(sources.stacks),
        scopes=tuple(sources.scopes),
        tracer_stacks=tuple(converter.tracer_stacks),
        prunings=tuple(pruner.prunings),
        pruning=pruning,
        input_notes=subject.notes(),
        donated=subject.donated(),
        notices=(*hooks.notices(), *pruner.notices),
        failure=failure_of(subject.error, "Tracing") if subject.error else None,
    )
    return program, converter.jaxprs


class _Converter:
    """Caches are keyed by `id`, which is safe while the jaxpr keeps every object alive."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.sources = Sources()
        self.bodies: list[Body] = []
        self.jaxprs: list[Any] = []
        self.values: list[dict[Any, int]] = []  # For each body, the number of each variable.
        self.operations: Table[Operation] = Table()
        self.avals: Table[Aval] = Table()
        self.literals: Table[Literal] = Table()
        self.tracer_stacks: Table[tuple[Layer, ...]] = Table({(): 0})
        self._holders: set[Any] = set()
        self._body_numbers: dict[int, int] = {}
        self._operation_numbers: dict[tuple[int, ...], int] = {}
        self._aval_numbers: dict[Any, int] = {}
        self._tracer_numbers: dict[Any, int] = {}

    def add_body(self, jaxpr: Any, top: Subject | None = None) -> Descent:
        operations = column()
        known = self._operation_numbers
        for equation in jaxprs.opened(jaxpr).eqns:
            key = (id(equation.primitive), *map(id, equation.params.values()))
            if equation.effects or key not in known:
                held = held_bodies(equation)
                for inner, _ in held:
                    self._holders.add(equation.primitive)
                    if _identity(inner) not in self._body_numbers:
                        yield self.add_body(inner)
                calls = tuple(
                    call._replace(body=self._body_numbers[_identity(inner)]) for inner, call in held
                )
                known[key] = self.operations[describe_operation(equation, calls)]
            operations.append(known[key])
        self._body_numbers[_identity(jaxpr)] = len(self.bodies)
        self.bodies.append(self._body(jaxpr, operations, top))
        self.jaxprs.append(jaxpr)

    def _body(self, closed: Any, operations: Any, top: Subject | None) -> Body:
        jaxpr = jaxprs.opened(closed)
        binders = [*jaxpr.constvars, *jaxpr.invars]
        variables = list(binders)
        values = {variable: number for number, variable in enumerate(binders)}

        def value(atom: Any) -> int:
            if type(atom) is core.Literal:
                return ~self.literals[Literal(literal_text(atom.val), self._aval(atom.aval))]
            # A corrupt jaxpr can bind a variable twice, or read one that nothing has bound.
            number = values.setdefault(atom, len(variables))
            if number == len(variables):
                variables.append(atom)
            return number

        operands, results, operand_starts, result_starts = (
            column(),
            column(),
            column([0]),
            column([0]),
        )
        stacks, scopes, nested = column(), column(), top is None
        for equation in jaxpr.eqns:
            operands.extend(map(value, equation.invars))
            operand_starts.append(len(operands))
            results.extend(map(value, equation.outvars))
            result_starts.append(len(results))
            stacks.append(self.sources.stack(equation.source_info.traceback, nested))
            scopes.append(self.sources.scope(equation.source_info.name_stack))
        outputs = column(map(value, jaxpr.outvars))
        self.values.append(values)
        consts: Sequence[Any] = jaxprs.consts_of(closed) or [None] * len(jaxpr.constvars)
        return Body(
            const_previews=tuple(map(preview, [*consts, *(top.trace.captured if top else ())])),
            input_names=top.names() if top else jaxprs.input_names(jaxpr),
            output_names=jaxprs.output_names(jaxpr),
            names=tuple(variables),  # Replaced once the whole program is known.
            avals=column([self._aval(variable.aval) for variable in variables]),
            tracers=column(map(self._tracers, variables)),
            operations=operations,
            stacks=stacks,
            scopes=scopes,
            operand_starts=operand_starts,
            operands=operands,
            result_starts=result_starts,
            results=results,
            outputs=outputs,
        )

    def _aval(self, aval: Any) -> int:
        number = self._aval_numbers.get(id(aval))
        if number is None:
            # Older versions make a new but equal aval for each variable.
            key = aval if type(aval) is jax.core.ShapedArray else id(aval)
            if key not in self._aval_numbers:
                self._aval_numbers[key] = self.avals[describe_aval(aval)]
            number = self._aval_numbers[id(aval)] = self._aval_numbers[key]
        return number

    def _tracers(self, variable: Any) -> int:
        key = self._aval(variable.aval), self.recorder.key(variable)
        number = self._tracer_numbers.get(key)
        if number is None:
            number = self._tracer_numbers[key] = self.tracer_stacks[self.recorder.stack(variable)]
        return number

    def named_bodies(self, is_partial: bool) -> tuple[Body, ...]:
        names = variable_names(
            [jaxprs.opened(j) for j in reversed(self.jaxprs)], self._holders, is_partial
        )
        if names is None:
            numbers: Table[Any] = Table()
            names = {v: f"v{numbers[v]}" for values in reversed(self.values) for v in values}
        return tuple(
            body._replace(names=tuple([names.get(variable, "_") for variable in body.names]))
            for body in self.bodies
        )


def _identity(jaxpr: Any) -> int:
    """Closed jaxprs without consts are often fresh wrappers around one shared body."""
    return id(jaxpr if jaxprs.consts_of(jaxpr) else jaxprs.opened(jaxpr))
