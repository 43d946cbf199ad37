"""A jaxpr and everything below it as a `Program`."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend import core

from jaxpr_tui.program.limits import check_expansion
from jaxpr_tui.program.model import (
    UNKNOWN,
    Aval,
    Body,
    Layer,
    Literal,
    Operation,
    Param,
    Program,
    Suspect,
    column,
)
from jaxpr_tui.program.nesting import Descent, descend
from jaxpr_tui.program.table import Table
from jaxpr_tui.program.text import counted
from jaxpr_tui.tracing.convert import private
from jaxpr_tui.tracing.convert.dce import Pruner
from jaxpr_tui.tracing.convert.params import KnownParams, describe_context, describe_operation
from jaxpr_tui.tracing.convert.python_side import PythonSide
from jaxpr_tui.tracing.convert.sources import Sources
from jaxpr_tui.tracing.convert.traced_jaxpr import TracedJaxpr
from jaxpr_tui.tracing.jax_compat import arrays, hooks, jaxprs, products, self_checks
from jaxpr_tui.tracing.jax_compat.avals import (
    contents,
    describe_aval,
    elements_digest,
    literal_text,
    preview,
)
from jaxpr_tui.tracing.jax_compat.calls import held_bodies
from jaxpr_tui.tracing.jax_compat.printer import variable_names
from jaxpr_tui.tracing.libraries import ipython
from jaxpr_tui.tracing.python import private_strings
from jaxpr_tui.tracing.python.objects import atom_text, is_a
from jaxpr_tui.tracing.recording.tracers import Recorder

# A conversion can also lie in a jitted function of JAX's, whose equations have no frames.
_MAY_CONVERT = {"convert_element_type", "dot_general", "jit", "pjit"}


def convert(traced: TracedJaxpr, recorder: Recorder) -> tuple[Program, list[Any]]:
    """The program, and the jaxpr behind each of its bodies."""
    converter = _Converter(recorder, traced.function)
    descend(converter.add_body(traced.trace.jaxpr, traced))
    # Naming and DCE walk every call site, so a program that is too large must not reach them.
    check_expansion(converter.bodies, list(converter.operations))
    bodies = converter.named_bodies(is_partial=traced.error is not None)
    pruner = Pruner(
        converter.jaxprs, bodies, converter.values, converter.operations, converter.params
    )
    failure = traced.failure()
    pruning = None if failure else pruner.prune_top_level()
    hooks.find("cache")  # Only an answer uses it, and that has no room for a notice.
    notices = [
        *self_checks.notices(),
        *hooks.notices(),
        *recorder.notices(),
        *converter.notices,
        *pruner.notices,
    ]
    sources = converter.sources
    roundings = sources.roundings(list(recorder.roundings.found.values()))
    program = Program(
        name=traced.trace.name,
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
        input_placements=traced.input_placements(),
        donated=traced.donated(),
        failure=failure,
        python_version="{}.{}".format(*sys.version_info),
        settings=traced.settings(),
        structures=traced.structures,
        shards=traced.trace.shards,
        suspects=converter.suspects(traced),
        python_names=tuple(converter.python_side.names),
        turn_parents=converter.python_side.turn_parents,
        turn_lines=converter.python_side.turn_lines,
        roundings=roundings,
    )
    notices += _unknowns(program)
    program = program._replace(
        notices=tuple(notices),
        private=private.strings_of(program, traced.nearby),
        modules=private_strings.modules(ipython.cells()),
        failed_abilities=tuple(self_checks.of_recording()),
    )
    return program, converter.jaxprs


def _unknowns(program: Program) -> list[str]:
    """A notice for each kind of thing that could not be described."""
    placements = [*(aval.placement for aval in program.avals), *program.input_placements]
    params = (param for operation in program.operations for param in operation.params)
    found = {
        "aval": _unknown_parts(aval.text for aval in program.avals),
        "sharding": [each.unknown for each in placements if each and each.unknown],
        "param": _unknown_parts(param.text for param in params),
    }
    return [
        f"{counted(len(texts), noun)} could not be described: look for {texts[0]}."
        for noun, texts in found.items()
        if texts
    ]


def _unknown_parts(texts: Iterable[str]) -> list[str]:
    return [text[text.index(UNKNOWN) :] for text in texts if UNKNOWN in text]


class _Converter:
    """Builds a program's bodies and tables, callees first.

    Caches are keyed by `id`, which is safe while the jaxpr keeps every object alive.
    """

    def __init__(self, recorder: Recorder, function: Any) -> None:
        self.recorder = recorder
        self.python_side = PythonSide(recorder, function)
        self.sources = Sources(recorder.rules)
        self.notices: list[str] = []
        self.bodies: list[Body] = []
        self.jaxprs: list[Any] = []
        self.values: list[dict[Any, int]] = []  # For each body, the number of each variable.
        self.operations: Table[Operation] = Table()
        self.avals: Table[Aval] = Table()
        self.literals: Table[Literal] = Table()
        self.tracer_stacks: Table[tuple[Layer, ...]] = Table({(): 0})
        self.params = KnownParams()
        self._holders: set[Any] = set()
        self._body_numbers: dict[int, int] = {}
        self._operation_numbers: dict[tuple[Any, ...], int] = {}
        self._contexts: dict[tuple[int, ...], tuple[Param, ...]] = {}
        self._by_shape: set[tuple[Any, ...]] = set()  # Products, whose cost is part of them.
        self._literal_numbers: dict[Any, int] = {}
        self._aval_numbers: dict[Any, int] = {}
        self._tracer_numbers: dict[Any, int] = {}
        self._digests: dict[int, str | None] = {}

    def add_body(self, jaxpr: Any, top: TracedJaxpr | None = None) -> Descent:
        operations = column()
        known, by_shape = self._operation_numbers, self._by_shape
        context = None
        context_key: tuple[int, ...] = ()
        for equation in jaxprs.opened(jaxpr).eqns:
            if equation.ctx is not context:
                context, context_key = equation.ctx, jaxprs.context_key(equation)
            params = equation.params
            key = (id(equation.primitive), context_key, *params, *map(id, params.values()))
            if equation.effects or key not in known or key in by_shape:
                if products.depends_on_shapes(equation):
                    self._by_shape.add(key)
                if context_key not in self._contexts:
                    self._contexts[context_key] = describe_context(equation)
                held = held_bodies(equation)
                for inner, _ in held:
                    self._holders.add(equation.primitive)
                    if _identity(inner) not in self._body_numbers:
                        yield self.add_body(inner)
                calls = tuple(
                    call._replace(body=self._body_numbers[_identity(inner)]) for inner, call in held
                )
                settings = self._contexts[context_key]
                operation = describe_operation(equation, calls, settings, self.params)
                known[key] = self.operations[operation]
            operations.append(known[key])
        self._body_numbers[_identity(jaxpr)] = len(self.bodies)
        self.bodies.append(self._body(jaxpr, operations, top))
        self.jaxprs.append(jaxpr)

    def _body(self, closed: Any, operations: Any, top: TracedJaxpr | None) -> Body:
        jaxpr = jaxprs.opened(closed)
        binders = [*jaxpr.constvars, *jaxpr.invars]
        variables = list(binders)
        values = {variable: number for number, variable in enumerate(binders)}

        def value(atom: Any) -> int:
            if type(atom) is core.Literal:
                return ~self._literal(atom)
            # A corrupt jaxpr can bind a variable twice, or read one that nothing has bound.
            number = values.setdefault(atom, len(variables))
            if number == len(variables):
                variables.append(atom)
            return number

        operands, operand_starts = column(), column([0])
        results, result_starts = column(), column([0])
        stacks, scopes, nested = column(), column(), top is None
        tracebacks, stack_of, scope_of = [], self.sources.stack, self.sources.scope
        for equation in jaxpr.eqns:
            for atom in equation.invars:
                operands.append(value(atom))
            operand_starts.append(len(operands))
            for atom in equation.outvars:
                results.append(value(atom))
            result_starts.append(len(results))
            info, may_convert = equation.source_info, equation.primitive.name in _MAY_CONVERT
            tracebacks.append(info.traceback)
            stacks.append(stack_of(info.traceback, nested, may_convert))
            scopes.append(scope_of(info.name_stack))
        outputs = column(map(value, jaxpr.outvars))
        self.values.append(values)
        consts: Sequence[Any] = jaxprs.consts_of(closed) or [None] * len(jaxpr.constvars)
        consts = [*consts, *(top.trace.captured if top else ())]
        avals = column([self._aval(variable.aval) for variable in variables])
        # The jit's own shardings can put an input on the host, which its aval does not tell.
        for binder, placement in enumerate(top.input_placements() if top else (), len(consts)):
            if placement and placement.on_host:
                aval = describe_aval(variables[binder].aval)
                avals[binder] = self.avals[aval._replace(on_host=True)]
        body = Body(
            const_previews=tuple(map(preview, consts)),
            const_contents=tuple(map(contents, consts)),
            const_digests=tuple(map(self._digest, consts)),
            input_names=self._input_names(top, binders) if top else jaxprs.input_names(jaxpr),
            output_names=jaxprs.output_names(jaxpr),
            names=tuple(variables),  # Replaced once the whole program is known.
            avals=avals,
            tracers=column(map(self._tracers, variables, avals)),
            operations=operations,
            stacks=stacks,
            scopes=scopes,
            operand_starts=operand_starts,
            operands=operands,
            result_starts=result_starts,
            results=results,
            outputs=outputs,
        )
        self.recorder.replays.settle(jaxpr.eqns)
        return self.python_side.described(body, tracebacks, variables, consts)

    def _input_names(self, top: TracedJaxpr, binders: list[Any]) -> tuple[str, ...]:
        """A weight's place in a bare list gives way to what its library calls it."""
        paths, known = top.names(), self.recorder.input_names
        names = map(known.get, binders[len(binders) - len(paths) :])
        return tuple(
            f"{path.rpartition('[')[0]}[{name!r}]" if name and path.endswith("]") else path
            for path, name in zip(paths, names, strict=False)
        )

    def _digest(self, const: Any) -> str | None:
        """Many bodies can capture one array."""
        key = id(arrays.original(const))
        if key not in self._digests:
            self._digests[key] = elements_digest(const)
        return self._digests[key]

    def _literal(self, atom: Any) -> int:
        value, aval = atom.val, self._aval(atom.aval)
        # A loop repeats a few numbers. Their text tells 0.0 from -0.0, which `==` does not.
        key: object = id(atom)
        if is_a(value, int, float):
            key = type(value), atom_text(value), aval
        elif (
            is_a(value, np.ndarray, np.generic) and value.shape == () and not value.dtype.hasobject
        ):
            key = value.dtype, value.tobytes(), aval
        if key not in self._literal_numbers:
            text = literal_text(value)
            exact = contents(value) if text == "[...]" else ""
            digest = self._digest(value) if exact is None else None
            self._literal_numbers[key] = self.literals[Literal(text, aval, exact, digest or "")]
        return self._literal_numbers[key]

    def _aval(self, aval: Any) -> int:
        number = self._aval_numbers.get(id(aval))
        if number is None:
            # Older versions make a new but equal aval for each variable.
            key = aval if type(aval) is jax.core.ShapedArray else id(aval)
            if key not in self._aval_numbers:
                self._aval_numbers[key] = self.avals[describe_aval(aval)]
            number = self._aval_numbers[id(aval)] = self._aval_numbers[key]
        return number

    def _tracers(self, variable: Any, aval: int) -> int:
        key = aval, self.recorder.key(variable)
        try:
            number = self._tracer_numbers.get(key)
        except Exception:  # A user-defined type need not have a working hash.
            return self.tracer_stacks[self.recorder.stack(variable)]
        if number is None:
            number = self._tracer_numbers[key] = self.tracer_stacks[self.recorder.stack(variable)]
        return number

    def named_bodies(self, is_partial: bool) -> tuple[Body, ...]:
        callers_first = [jaxprs.opened(jaxpr) for jaxpr in reversed(self.jaxprs)]
        try:
            names = variable_names(callers_first, self._holders, is_partial)
        except Exception as error:  # The printer asks avals and params for their text.
            names = None
            self.notices.append(
                f"Variables are numbered, since JAX's printer raised {type(error).__name__}."
            )
        if names is None:
            numbers: Table[Any] = Table()
            names = {v: f"v{numbers[v]}" for values in reversed(self.values) for v in values}
        return tuple(
            body._replace(names=tuple([names.get(variable, "_") for variable in body.names]))
            for body in self.bodies
        )

    def suspects(self, traced: TracedJaxpr) -> tuple[Suspect, ...]:
        numbers = self._body_numbers
        return tuple(
            Suspect(numbers[_identity(clue.jaxpr)], *clue[1:])
            for clue in traced.cause.clues
            if _identity(clue.jaxpr) in numbers
        )


def _identity(jaxpr: Any) -> int:
    """Closed jaxprs without consts are often fresh wrappers around one shared body."""
    return id(jaxpr if jaxprs.consts_of(jaxpr) else jaxprs.opened(jaxpr))
