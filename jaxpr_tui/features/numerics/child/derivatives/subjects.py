"""The calls of the user's custom rules in a program, each ready to be tested."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import jax
from jax.extend import core

from jaxpr_tui.features.numerics.child import errors
from jaxpr_tui.features.numerics.child.derivatives.differences import Tester
from jaxpr_tui.tracing.jax_compat import custom_rules, evaluation, jaxprs, tracebacks
from jaxpr_tui.tracing.kept.kept_trace import KeptTrace
from jaxpr_tui.tracing.python import code_owners
from jaxpr_tui.tracing.recording.rule_calls import Operand
from jaxpr_tui.tracing.recording.rules import calls_a_rule
from jaxpr_tui.tracing.recording.tracers import Recorder


class Rule:
    """A function with a custom rule, for operands of certain types."""

    def __init__(
        self,
        name: str,
        place: tuple[str, int],  # Where the rule begins.
        function: Callable[..., Sequence[Any]],
        avals: Sequence[Any],
        names: Sequence[str],  # Empty for what the function has closed over.
    ) -> None:
        self.name, self.place, self.names, self._function = name, place, names, function
        self._types = [jax.ShapeDtypeStruct(aval.shape, aval.dtype) for aval in avals]
        self.numbers = [number - list(names).count("") for number in range(len(names))]
        self.shapes = [aval.shape for aval in avals]
        self.floats = [k for k, it in enumerate(avals) if errors.is_float(it.dtype) and names[k]]

    def _pullback(self, *given: Any) -> Any:
        operands, cotangents = list(given[: len(self._types)]), given[len(self._types) :]

        def of_floats(*floats: Any) -> list[Any]:
            changed = dict(zip(self.floats, floats, strict=True))
            results = self._function(*(changed.get(k, it) for k, it in enumerate(operands)))
            return [it for it in results if errors.is_float(it.dtype)]

        return jax.vjp(of_floats, *(operands[k] for k in self.floats))[1](list(cotangents))

    @cached_property
    def _traced(self) -> tuple[Any, Any, Recorder]:
        """This calls the user's rule, which may raise anything."""
        function = jax.make_jaxpr(self._function)(*self._types)
        floats = (it for it in function.out_avals if errors.is_float(it.dtype))
        cotangents = [jax.ShapeDtypeStruct(it.shape, it.dtype) for it in floats]
        recorder = Recorder()
        with recorder.recording():
            return function, jax.make_jaxpr(self._pullback)(*self._types, *cotangents), recorder

    def tester(self, known: dict[object, Tester]) -> Tester:
        """The calls in a model's layers share one, and so its compiles."""
        if self._key not in known:
            known[self._key] = Tester(*self._traced[:2], self.floats)
        return known[self._key]

    @cached_property
    def _key(self) -> object:
        both = self._traced[:2]
        bodies = [
            *both,
            *(b for it in both for e in jaxprs.all_equations(it) for b in jaxprs.bodies_of(e)),
        ]
        return id(self) if any(map(jaxprs.consts_of, bodies)) else (self.place, *map(str, both))

    @cached_property
    def has_effects(self) -> bool:
        return any(evaluation.outside_effects(jaxpr) for jaxpr in self._traced[:2])

    def line_for(self, operand: int) -> tuple[str, int]:
        """The last line of the rule that has a part in this operand's cotangent."""
        _, pullback, recorder = self._traced
        jaxpr = jaxprs.opened(pullback)
        wanted = {id(jaxpr.outvars[self.floats.index(operand)])}
        for equation in reversed(jaxpr.eqns):
            if not wanted.isdisjoint(map(id, equation.outvars)):
                if line := _line_in_rule(equation, recorder):
                    return line
                wanted.update(id(it) for it in equation.invars if type(it) is not core.Literal)
        return self.place


def _line_in_rule(equation: Any, recorder: Recorder) -> tuple[str, int] | None:
    for code, offset in tracebacks.all_frames(equation.source_info.traceback):
        if calls_a_rule(code):
            break
        if code_owners.owner(code.co_filename) == "user":
            position = tracebacks.Positions().of(code, offset)
            return position and (code.co_filename, position[0])
    return None


class Subject(NamedTuple):
    """One call. Each operand is a variable of some body, or an array."""

    rule: Rule
    operands: Sequence[Operand]


def subjects(kept: KeptTrace) -> tuple[dict[int, Subject], list[Subject]]:
    """Those that are equations, by the id of each, and those that a transform has taken apart."""
    whole: dict[int, Subject] = {}
    for equation in jaxprs.all_equations(kept.bodies()[-1]):
        found = custom_rules.of_equation(equation)
        if found is None:
            continue
        avals = [atom.aval for atom in equation.invars]
        function = partial(_bind, equation)
        operands = [
            Operand(array=it.val) if type(it) is core.Literal else Operand((it,))
            for it in equation.invars
        ]
        whole[id(equation)] = Subject(
            Rule(found.name, found.place, function, avals, found.names), operands
        )
    apart = [
        Subject(Rule(it.name, it.place, it.function, it.avals, it.names), it.operands)
        for it in kept.rule_calls
    ]
    return whole, apart


def _bind(equation: Any, *operands: Any) -> list[Any]:
    return evaluation.bind(equation, operands)
