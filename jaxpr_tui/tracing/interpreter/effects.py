"""Which prints and callbacks of a jaxpr a run can leave out, since nothing reads their results."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import jax
from jax.extend import core

from jaxpr_tui.tracing.jax_compat import evaluation, jaxprs
from jaxpr_tui.tracing.jax_compat.calls import held_bodies

_PRINTS = ("debug_print", "debug_callback")
_PASSING = ("call", "branch", "loop", "predicate")  # Bodies that get their operands as they are.


class Effects:
    """An equation that lies in several bodies is left out only if it can be in all of them."""

    def __init__(self, jaxpr: Any) -> None:
        self.left_out: dict[int, Any] = {}  # By the id of each equation.
        self.needed: dict[int, Any] = {}
        self.irreplaceable: set[int] = set()  # Those in a body that a library's object holds.
        self.unset: set[Any] = set()  # The variables that hold the results of those left out.
        # An effect that does not come up to the top level stays inside a kernel.
        self._felt = evaluation.outside_effects(jaxprs.opened(jaxpr))
        self._visited: set[tuple[int, bool, bool]] = set()
        self._find(jaxpr, in_kernel=False, is_replaceable=True)
        for number in self.needed:
            self.left_out.pop(number, None)
        if any(equation.outvars for equation in self.left_out.values()):
            self._follow_results(_Flow(jaxpr))

    def _find(self, jaxpr: Any, in_kernel: bool, is_replaceable: bool) -> None:
        key = id(jaxprs.opened(jaxpr)), in_kernel, is_replaceable
        if key in self._visited:
            return
        self._visited.add(key)
        for equation in jaxprs.opened(jaxpr).eqns:
            name = equation.primitive.name
            if not equation.effects and name != "pallas_call":
                continue
            felt = evaluation.outside_effects(equation) & self._felt
            direct = set(map(id, jaxprs.replaceable_bodies(equation)))
            bodies = jaxprs.bodies_of(equation)
            for body in bodies:
                is_kernel = in_kernel or name == "pallas_call"
                self._find(body, is_kernel, is_replaceable and id(body) in direct)
                felt -= evaluation.outside_effects(jaxprs.opened(body))
            # A kernel's own instructions, such as setting a seed, have effects and no results.
            if name in _PRINTS or (felt and not in_kernel and name != "pallas_call"):
                can_go = is_replaceable and not bodies and _only_makes_arrays(equation)
                (self.left_out if can_go else self.needed)[id(equation)] = equation
                if not is_replaceable:
                    self.irreplaceable.add(id(equation))

    def _follow_results(self, flow: _Flow) -> None:
        """An effect that is needed reads its operands, which may make another one needed."""
        reached = {number: flow.reached(it.outvars) for number, it in self.left_out.items()}

        def is_read(variable: Any) -> bool:
            readers = flow.readers.get(variable, ())
            return any(id(reader) not in self.left_out for reader in readers)

        while read := [number for number in self.left_out if any(map(is_read, reached[number]))]:
            for number in read:
                self.needed[number] = self.left_out.pop(number)
        self.unset = {variable for number in self.left_out for variable in reached[number]}


def _only_makes_arrays(equation: Any) -> bool:
    is_plain = all(type(result.aval) is jax.core.ShapedArray for result in equation.outvars)
    return is_plain and not jaxprs.effects_of(equation)[1]


class _Flow:
    """Who reads each variable, and what it becomes by passing into or out of a body."""

    def __init__(self, jaxpr: Any) -> None:
        self.readers: defaultdict[Any, list[Any]] = defaultdict(list)
        self._becomes: defaultdict[Any, list[Any]] = defaultdict(list)
        self._read(jaxprs.opened(jaxpr).outvars, jaxpr)
        for equation in jaxprs.all_equations(jaxpr):
            self._add(equation)

    def _read(self, atoms: Iterable[Any], reader: Any) -> None:
        for variable in _variables(atoms):
            self.readers[variable].append(reader)

    def _pass(self, atom: Any, variable: Any) -> None:
        if type(atom) is not core.Literal:
            self._becomes[atom].append(variable)

    def _add(self, equation: Any) -> None:
        held, passed = held_bodies(equation), set()
        for body, call in held:
            binders, outputs = jaxprs.binders(body), jaxprs.opened(body).outvars
            if call.kind not in _PASSING:
                self._read(outputs, equation)
                continue
            for operand, binder in call.feeds:
                passed.add(operand)
                self._pass(equation.invars[operand], binders[binder])
            for output, result in call.yields:
                self._pass(outputs[output], equation.outvars[result])
            for sibling, output, binder in call.carries:
                self._pass(jaxprs.opened(held[sibling][0]).outvars[output], binders[binder])
            if not call.yields:  # A predicate decides whether its loop goes on.
                self._read(outputs, equation)
        self._read((it for k, it in enumerate(equation.invars) if k not in passed), equation)

    def reached(self, variables: Iterable[Any]) -> set[Any]:
        found, pending = set(), list(variables)
        while pending:
            if (variable := pending.pop()) not in found:
                found.add(variable)
                pending += self._becomes.get(variable, ())
        return found


def _variables(atoms: Iterable[Any]) -> Iterator[Any]:
    return (atom for atom in atoms if type(atom) is not core.Literal)
