"""Telling that a `while` will never end: all that its predicate depends on has been so before."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from jaxpr_tui.program.errors import UserError
from jaxpr_tui.program.model import Failure
from jaxpr_tui.program.primitives import is_callback
from jaxpr_tui.tracing.convert.sources import line_of
from jaxpr_tui.tracing.jax_compat import arrays, evaluation, jaxprs, whole_arrays
from jaxpr_tui.tracing.jax_compat.avals import is_key

_SMALL = 4096  # Elements that are cheap to compare in every iteration.


class EndlessLoop(UserError):
    """`iteration` is one by which its carry had stopped changing, if that is known."""

    def __init__(self, equation: Any, iteration: int | None) -> None:
        message = (
            f"The while{line_of(equation)} never ends: what its predicate reads no longer changes."
        )
        super().__init__(Failure(message))
        self.equation, self.iteration = equation, iteration


def deciding_carries(equation: Any) -> list[int] | None:
    """The positions of those that its predicate depends on. None if anything else has a say."""
    predicate, body = (jaxprs.opened(equation.params[it]) for it in ("cond_jaxpr", "body_jaxpr"))
    count = len(equation.outvars)
    found = _read_carries(predicate, predicate.outvars, count)
    while found is not None:
        earlier = _read_carries(body, [body.outvars[position] for position in found], count)
        if earlier is not None and earlier <= found:
            avals = [equation.outvars[position].aval for position in found]
            return sorted(found) if all(type(it) is jax.core.ShapedArray for it in avals) else None
        found = None if earlier is None else found | earlier
    return None


def _read_carries(jaxpr: Any, outputs: Sequence[Any], count: int) -> set[int] | None:
    needed = set(map(id, outputs))
    for equation in reversed(jaxpr.eqns):
        if not needed.isdisjoint(map(id, equation.outvars)):
            if _looks_outside(equation):
                return None
            needed.update(map(id, equation.invars))
    carries = jaxpr.invars[len(jaxpr.invars) - count :]
    return {position for position, binder in enumerate(carries) if id(binder) in needed}


def _looks_outside(equation: Any) -> bool:
    inside = (it for body in jaxprs.bodies_of(equation) for it in jaxprs.all_equations(body))
    names = {it.primitive.name for it in (equation, *inside)}
    is_foreign = any(is_callback(name) or name in ("ffi_call", "rng_uniform") for name in names)
    return is_foreign or evaluation.has_effects(equation)


class Repetition:
    """For a loop that the interpreter runs itself. It also notices a cycle."""

    def __init__(self, equation: Any) -> None:
        positions = deciding_carries(equation)
        self._is_decidable, self._positions = positions is not None, positions or []
        self._small: set[bytes] = set()
        self._whole: set[bytes] = set()

    def has_come_before(self, carry: Sequence[Any]) -> bool:
        """Large arrays are looked at only once the small ones, such as a counter, repeat."""
        if not self._is_decidable:
            return False
        deciding = [carry[position] for position in self._positions]
        small = [array for array in deciding if math.prod(np.shape(array)) <= _SMALL]
        return _is_repeated(small, self._small) and _is_repeated(deciding, self._whole)


def _is_repeated(carry: Sequence[Any], seen: set[bytes]) -> bool:
    digest = hashlib.sha256()
    for array in carry:
        digest.update(arrays.raw_bytes(whole_arrays.fetched(plain(array))))
    count = len(seen)
    seen.add(digest.digest())
    return len(seen) == count


def plain(array: Any) -> Any:
    return jax.random.key_data(array) if hasattr(array, "dtype") and is_key(array) else array
