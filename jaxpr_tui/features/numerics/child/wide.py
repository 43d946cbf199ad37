"""Applying equations with every float in 64 bits, alone or beside the original."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend import core

from jaxpr_tui.features.numerics.child.errors import is_float, own_unit
from jaxpr_tui.tracing.jax_compat import calls, evaluation, jaxprs, settings

_EXACT = {"bitcast_convert_type", "nextafter"}
_TIED_TO_BITS = {*_EXACT, "ffi_call", "rng_uniform"}
_WITH_COMBINERS = ("scatter", "reduce", "select_and_scatter")


def in_x64() -> AbstractContextManager[None]:
    return settings.restored([("jax_enable_x64", True)])


def wide_dtype(dtype: Any) -> Any:
    if not is_float(dtype):
        return dtype
    return np.dtype(np.complex128 if dtype.kind == "c" else np.float64)


def cast(array: Any, dtype: Any) -> Any:
    """On the host where that changes nothing else, since each new shape would cost a compile."""
    if not is_float(dtype):
        return array
    is_placed = isinstance(array, jax.core.Tracer) or (
        isinstance(array, jax.Array)
        and (jax.default_backend() != "cpu" or hasattr(array.sharding, "mesh"))
    )
    if is_placed:
        return lax.convert_element_type(array, dtype)
    with np.errstate(all="ignore"):
        return np.asarray(array).astype(dtype, copy=False)


def as_typed(array: Any, aval: Any) -> Any:
    """A literal may be a Python number, which under x64 would take another dtype."""
    dtype = getattr(aval, "dtype", None)
    is_plain = isinstance(dtype, np.dtype) and not isinstance(array, jax.Array | jax.core.Tracer)
    return np.asarray(array, dtype) if is_plain else array


def widen(array: Any, aval: Any) -> Any:
    return cast(as_typed(array, aval), wide_dtype(getattr(aval, "dtype", None)))


def widened(equation: Any) -> Any:
    """A copy for operands in 64 bits. None if it has no meaning there."""
    name, params = equation.primitive.name, dict(equation.params)
    avals = [atom.aval for atom in (*equation.invars, *equation.outvars)]
    if name in _TIED_TO_BITS or not all(isinstance(it, jax.core.ShapedArray) for it in avals):
        return None
    if evaluation.holds_code(equation):
        if not name.startswith(_WITH_COMBINERS):
            return None
        params = {key: jaxprs.map_bodies(it, _widened_combiner) for key, it in params.items()}
    for key, value in params.items():
        if isinstance(value, np.dtype):
            params[key] = wide_dtype(value)
    if isinstance(params.get("precision"), lax.DotAlgorithm | lax.DotAlgorithmPreset):
        params["precision"] = None
    if name == "reduce_precision":
        params |= {"exponent_bits": 11, "mantissa_bits": 52}
    return equation.replace(params=params)


def _widened_combiner(jaxpr: Any) -> Any:
    avals = [binder.aval for binder in jaxprs.opened(jaxpr).invars]
    types = [jax.ShapeDtypeStruct(aval.shape, wide_dtype(aval.dtype)) for aval in avals]
    closed = jax.make_jaxpr(lambda *given: Wide().evaluate(jaxpr, given))(*types)
    return jaxprs.opened(closed) if jaxprs.opened(jaxpr) is jaxpr else closed


def rounds(equation: Any) -> bool:
    return bool(own_unit(equation)) and equation.primitive.name not in _EXACT


def through_narrow(function: Any, equation: Any, operands: Sequence[Any]) -> list[Any]:
    """For what cannot be widened. An error of its operands still passes through it."""
    dtypes = (getattr(atom.aval, "dtype", None) for atom in equation.invars)
    results = function(list(map(cast, operands, dtypes)))
    return list(map(widen, results, (atom.aval for atom in equation.outvars)))


class Wide:
    """Evaluates a jaxpr in 64 bits, also under `jit`. It must be used under `in_x64`."""

    def __init__(self) -> None:
        self.unwidened: list[Any] = []  # The equations with floats that it had to leave narrow.

    def given(self, array: Any, aval: Any) -> Any:
        return widen(array, aval)

    def deciding(self, value: Any) -> Any:
        """The array that control flow goes by."""
        return value

    def apply(self, equation: Any, operands: Sequence[Any]) -> list[Any]:
        if (copy := widened(equation)) is not None:
            try:
                results = evaluation.bind(copy, operands)
                return list(map(widen, results, (atom.aval for atom in equation.outvars)))
            except (TypeError, ValueError, NotImplementedError):  # Its own rule refuses 64 bits.
                pass
        avals = (atom.aval for atom in equation.outvars)
        if any(is_float(getattr(aval, "dtype", None)) for aval in avals):
            self.left_narrow(equation)
        return through_narrow(partial(evaluation.bind, equation), equation, operands)

    def left_narrow(self, equation: Any) -> None:
        self.unwidened.append(equation)

    def evaluate(self, jaxpr: Any, inputs: Sequence[Any]) -> list[Any]:
        inner = jaxprs.opened(jaxpr)
        consts = map(self.given, jaxprs.consts_of(jaxpr), (it.aval for it in inner.constvars))
        values = dict(zip(jaxprs.binders(jaxpr), [*consts, *inputs], strict=True))

        def read(atom: Any) -> Any:
            return self.given(atom.val, atom.aval) if type(atom) is core.Literal else values[atom]

        for equation in inner.eqns:
            results = self._equation(equation, list(map(read, equation.invars)))
            values.update(zip(equation.outvars, results, strict=False))
        return list(map(read, inner.outvars))

    def _equation(self, equation: Any, operands: list[Any]) -> list[Any]:
        name, held = equation.primitive.name, calls.held_bodies(equation)
        if not held or held[0][1].kind == "unlinked":
            return self.apply(equation, operands)
        plain = [(body, call) for body, call in held if call.kind == "call"]
        if plain and evaluation.is_plain_call(equation):
            body, call = plain[0]
            return self.evaluate(body, [operands[operand] for operand, _ in call.feeds])
        if name == "cond":
            branches = [partial(self.evaluate, body) for body, _ in held]
            return list(lax.switch(self.deciding(operands[0]), branches, operands[1:]))
        if name == "scan":
            return self._scan(equation.params, operands)
        return (
            self._while(equation.params, operands)
            if name == "while"
            else self.apply(equation, operands)
        )

    def _scan(self, params: dict[str, Any], operands: list[Any]) -> list[Any]:
        fixed, carried = calls.scan_counts(params)
        consts, first, xs = (
            operands[:fixed],
            operands[fixed:][:carried],
            operands[fixed + carried :],
        )

        def iterate(carry: list[Any], rows: list[Any]) -> tuple[list[Any], list[Any]]:
            outputs = self.evaluate(params["jaxpr"], [*consts, *carry, *rows])
            return outputs[:carried], outputs[carried:]

        last, ys = lax.scan(iterate, first, xs, params["length"], params["reverse"])
        return [*last, *ys]

    def _while(self, params: dict[str, Any], operands: list[Any]) -> list[Any]:
        first, second = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]

        def holds(carry: list[Any]) -> Any:
            return self.deciding(self.evaluate(params["cond_jaxpr"], operands[:first] + carry)[0])

        def iterate(carry: list[Any]) -> list[Any]:
            outputs = self.evaluate(params["body_jaxpr"], operands[first:second] + carry)
            return kept_where_done(holds(carry), outputs, carry)

        return lax.while_loop(lambda carry: jnp.any(holds(carry)), iterate, operands[second:])


def kept_where_done(goes_on: Any, new: list[Any], old: list[Any]) -> list[Any]:
    """Under `vmap`, the members of a `while` that are done keep their carry."""
    if not jnp.ndim(goes_on):
        return new

    def chosen(after: Any, before: Any) -> Any:
        axes = tuple(range(goes_on.ndim))
        return lax.select(lax.broadcast_in_dim(goes_on, after.shape, axes), after, before)

    kept: list[Any] = jax.tree.map(chosen, new, old)
    return kept


class Pair(NamedTuple):
    narrow: Any
    wide: Any


class SideBySide(Wide):
    """Each value is a `Pair`, and the narrow one decides the control flow.

    `uncounted` gets, by id, the equations whose own rounding both runs share.
    """

    def __init__(self, uncounted: dict[int, Any]) -> None:
        super().__init__()
        self._uncounted = uncounted

    def left_narrow(self, equation: Any) -> None:
        def note() -> None:
            self._uncounted[id(equation)] = equation

        if rounds(equation) and equation.primitive.name.endswith("callback"):
            jax.debug.callback(note)  # Most stand in a branch that only an error takes.
        elif rounds(equation):
            note()

    def given(self, array: Any, aval: Any) -> Any:
        return Pair(as_typed(array, aval), widen(array, aval))

    def deciding(self, value: Any) -> Any:
        return value.narrow

    def apply(self, equation: Any, operands: Sequence[Any]) -> list[Any]:
        narrow = evaluation.bind(equation, [it.narrow for it in operands])
        return list(map(Pair, narrow, super().apply(equation, [it.wide for it in operands])))
