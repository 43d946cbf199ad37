"""What reverse-mode differentiation did: which values it was asked about, and where it stopped."""

from __future__ import annotations

import weakref
from collections import deque
from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any

import jax.numpy as jnp

from jaxpr_tui.tracing.jax_compat import hooks, jaxprs, private_names, public_names
from jaxpr_tui.tracing.jax_compat.calls import held_bodies

_DIFFERENTIATING = (private_names.LINEARIZE_TRACER, public_names.JVP_TRACER)
_FOLLOWED = ("scan", "cond", "jit", "pjit", "remat2", "closed_call", "eval_jaxpr", "shard_map")


class Tangents:
    def __init__(self, variable_of: Callable[[Any], Any]) -> None:
        self.has_gradient: dict[Any, bool] = {}  # By each variable that was differentiated.
        self.cuts: set[Any] = set()  # Results without a tangent, of operands with one.
        self.gradients: dict[Any, Any] = {}  # By each variable that was differentiated.
        self._variable_of = variable_of
        # The variables of the last few linear jaxprs, which await their backward pass.
        self._linearized: deque[tuple[weakref.ref[Any], list[Any]]] = deque(maxlen=64)

    def clear(self) -> None:
        self.has_gradient.clear()
        self.cuts.clear()
        self.gradients.clear()

    def note_bind(self, trace: Any, operands: Sequence[Any], results: Sequence[Any]) -> None:
        if type(trace).__name__ not in (private_names.LINEARIZE_TRACE, private_names.JVP_TRACE):
            return  # A body that is being staged can close over a value with a tangent.
        for result in results:
            if not _has_tangent(result) and any(map(_has_tangent, operands)):
                self.cuts.add(self._variable_of(result))

    def note_linearize(self, given: Sequence[Any], options: dict[str, Any], outcome: Any) -> None:
        """From what JAX's `linearize` was given after the function, and what it returned."""
        is_one_tree = len(given) == 1 and hasattr(type(given[0]), "unflatten")  # In newer JAX.
        variables = list(map(self._variable_of, given[0] if is_one_tree else given))
        if all(variable is None for variable in variables):
            return
        linear = jaxprs.opened(next(filter(jaxprs.is_jaxpr, outcome)))
        self._linearized.append((weakref.ref(linear), variables))
        needed = _needed(linear)[-len(variables) :]
        asked = options.get("in_nzs") or [True] * len(variables)
        for variable, is_asked, is_needed in zip(variables, asked, needed, strict=True):
            if variable is not None and is_asked and _is_differentiable(variable.aval):
                self.has_gradient[variable] = self.has_gradient.get(variable) or is_needed

    def note_backward(self, given: Sequence[Any], outcome: Any) -> None:
        """Older versions return the gradients, and newer ones add them up in an argument."""
        linear = jaxprs.opened(given[0])
        for known, variables in self._linearized:
            if known() is not linear:
                continue
            is_returned = isinstance(outcome, list)
            found = outcome if is_returned else [getattr(it, "val", None) for it in given[3]]
            for variable, gradient in zip(variables, map(self._variable_of, found), strict=False):
                if None not in (variable, gradient) and gradient.aval.shape == variable.aval.shape:
                    self.gradients[variable] = gradient


def _has_tangent(value: Any) -> bool:
    return type(value).__name__ in _DIFFERENTIATING and type(value.tangent) is not public_names.Zero


def _is_differentiable(aval: Any) -> bool:
    return jnp.issubdtype(getattr(aval, "dtype", bool), jnp.inexact)


def _needed(linear: Any) -> list[bool]:
    """Whether the tangent of each input reaches that of an output."""
    everything = [True] * len(linear.outvars)
    kept = hooks.find("dce")(linear, everything)[1]
    # DCE keeps the first value of any carry that is used later, even if the body never reads it.
    read = _read_binders(linear, tuple(everything), {})[len(linear.constvars) :]
    return [is_kept and is_read for is_kept, is_read in zip(kept, read[-len(kept) :], strict=True)]


def _read_binders(jaxpr: Any, used: tuple[bool, ...], known: dict[Any, list[bool]]) -> list[bool]:
    """Which of a body's binders its used outputs depend on."""
    inner = jaxprs.opened(jaxpr)
    if (key := (id(inner), used)) not in known:
        live = set(map(id, compress(inner.outvars, used)))
        for equation in reversed(inner.eqns):
            results = [id(result) in live for result in equation.outvars]
            if equation.effects:
                live.update(map(id, equation.invars))
            elif any(results):
                live.update(map(id, _read_operands(equation, results, known)))
        known[key] = [id(binder) in live for binder in jaxprs.binders(inner)]
    return known[key]


def _read_operands(equation: Any, used: list[bool], known: dict[Any, list[bool]]) -> list[Any]:
    if (
        type(equation.primitive).__name__ == private_names.BACKWARD_NODE
    ):  # From 0.12 on, it wraps each holder.
        equation = equation.replace(primitive=equation.primitive.prim)
    held = held_bodies(equation) if equation.primitive.name in _FOLLOWED else []
    if not held or any(call.kind == "unlinked" or call.trips in (0, None) for _, call in held):
        return list(equation.invars)
    fed = {operand for _, call in held for operand, _ in call.feeds}
    positions = set(range(len(equation.invars))) - fed
    for body, call in held:
        outputs = list(used)
        while True:
            read = _read_binders(body, tuple(outputs), known)
            carried = [out for _, out, binder in call.carries if read[binder] and not outputs[out]]
            if not carried:
                break
            for output in carried:
                outputs[output] = True
        positions.update(operand for operand, binder in call.feeds if read[binder])
    return [equation.invars[position] for position in positions]
