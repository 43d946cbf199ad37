"""Copies of bodies with chosen equations replaced, so that a compiled run can be watched."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from jaxpr_tui.program import paths
from jaxpr_tui.program.model import Program
from jaxpr_tui.program.paths import Address
from jaxpr_tui.tracing.jax_compat import evaluation, jaxprs

_CONTROL = ("cond", "scan", "while")


class Copies:
    """Each call site gets its own, since a body that is shared has several lines.

    `replace` gives what stands for a chosen equation. `miss` is told of each body, by its holder's
    address and its call, that holds a chosen one and cannot be replaced.
    """

    def __init__(
        self,
        program: Program,
        bodies: Sequence[Any],
        chosen: Iterable[Address],
        replace: Callable[[Address, Any], Any],
        miss: Callable[[Address], None] = lambda _: None,
    ) -> None:
        self._program, self._bodies, self._replace, self._miss = program, bodies, replace, miss
        self._chosen = set(chosen)
        self._around = {it[:end] for it in self._chosen for end in range(1, len(it))}
        self._copies: dict[Address, Any] = {}

    def of_body(self, holder: Address, call: int, jaxpr: Any) -> Any:
        """It is the same object each time."""
        place = (*holder, call)
        if place not in self._around:
            return jaxpr
        if place not in self._copies:
            equations = [
                self._of_equation((*place, position), equation)
                for position, equation in enumerate(jaxprs.opened(jaxpr).eqns)
            ]
            self._copies[place] = jaxprs.rebuilt(jaxpr, equations, list(jaxprs.consts_of(jaxpr)))
        return self._copies[place]

    def _of_equation(self, address: Address, equation: Any) -> Any:
        if address in self._around:
            return self._of_holder(address, equation)
        return self._replace(address, equation) if address in self._chosen else equation

    def _of_holder(self, address: Address, equation: Any) -> Any:
        calls = paths.calls_at(self._program, address)
        is_plain = evaluation.is_plain_call(equation) or equation.primitive.name in _CONTROL
        reachable = list(map(id, map(jaxprs.opened, jaxprs.replaceable_bodies(equation))))
        numbers = {id(jaxprs.opened(self._bodies[call.body])): k for k, call in enumerate(calls)}
        for key, number in numbers.items():
            if not (is_plain and key in reachable):
                self._miss((*address, number))

        def changed(jaxpr: Any) -> Any:
            number = numbers.get(id(jaxprs.opened(jaxpr)))
            return self.of_body(address, number, jaxpr) if number is not None else jaxpr

        if not is_plain:
            return equation
        params = {key: jaxprs.map_bodies(it, changed) for key, it in equation.params.items()}
        return equation.replace(params=params)
