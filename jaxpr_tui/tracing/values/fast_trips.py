"""Many trips of a loop in one compiled call, which stops where a NaN or an infinity appears."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxpr_tui.tracing.internals import evaluation
from jaxpr_tui.tracing.values.runnable import Runnable

MOST_TRIPS = 4096  # Of one call.
NAN_BIT, INF_BIT = 1, 2


class Shape(NamedTuple):
    """What a `scan` and a `while` have in common."""

    body: Any
    predicate: Any  # None for a scan.
    length: int | None  # None for a while.
    is_reversed: bool = False

    def row(self, trip: Any) -> Any:
        """Of the scanned inputs and the stacked outputs."""
        return self.length - 1 - trip if self.length and self.is_reversed else trip


class Fixed(NamedTuple):
    """The arrays that no trip changes."""

    predicate_consts: list[Any]
    consts: list[Any]
    xs: list[Any]


class Progress(NamedTuple):
    trip: Any  # The next one.
    carry: list[Any]
    ys: list[Any]
    seen: list[Any]  # For each output of the body, the bits of what has been seen in each element.
    sizes: Any  # Of each carry, after each trip of this call.
    has_news: Any  # Whether the last trip gave an element a bit that it lacked.


def is_float(array: Any) -> bool:
    return bool(jnp.issubdtype(getattr(array, "dtype", bool), jnp.inexact))


def rows(xs: Sequence[Any], row: Any) -> list[Any]:
    return [lax.dynamic_index_in_dim(x, _beside(x, row), keepdims=False) for x in xs]


def with_rows(ys: Sequence[Any], new: Sequence[Any], row: Any) -> list[Any]:
    pairs = zip(ys, new, strict=True)
    return [lax.dynamic_update_index_in_dim(y, _beside(y, r), _beside(y, row), 0) for y, r in pairs]


def _beside(array: Any, other: Any) -> Any:
    """The operands of one equation must lie in one memory space, and `remat` may offload."""
    wanted, found = (getattr(jax.typeof(it), "memory_space", None) for it in (array, other))
    return other if wanted == found else jax.device_put(other, wanted)


def where_going(goes_on: Any, new: Sequence[Any], old: Sequence[Any]) -> list[Any]:
    """Under `vmap`, a `while` runs until all are done, and those that are keep their carry."""
    axes = tuple(range(goes_on.ndim))
    return [
        lax.select(lax.broadcast_in_dim(goes_on, jnp.shape(after), axes), after, before)
        for after, before in zip(new, old, strict=True)
    ]


def _bits(array: Any) -> Any:
    return jnp.where(jnp.isnan(array), NAN_BIT, INF_BIT * jnp.isinf(array)).astype(np.uint8)


def _size(array: Any) -> Any:
    if not jnp.issubdtype(getattr(array, "dtype", object), jnp.number):
        return np.float32(0)
    array = _beside(0, array)
    magnitudes = jnp.abs(array) if is_float(array) else jnp.abs(array.astype(np.float32))
    return jnp.max(magnitudes.astype(np.float32), initial=0)


def _sizes(carry: Sequence[Any]) -> Any:
    return jnp.array(list(map(_size, carry)), np.float32)


def compiled(shape: Shape, runnable: Runnable) -> Callable[..., tuple[Progress, Any]]:
    """The function runs trips from `start` to `stop`, and reuses the memory of `ys`.
    It also says whether a `while` would go on.

    With `forgets`, an element is news whenever it was otherwise on the trip before.
    """
    body = runnable.body(shape.body)
    predicate = shape.predicate and runnable.body(shape.predicate)

    def run(
        fixed: Fixed, carry: Any, ys: Any, seen: Any, start: Any, stop: Any, forgets: Any
    ) -> tuple[Progress, Any]:
        def holds(state: Progress) -> Any:
            return evaluation.evaluate(predicate, [*fixed.predicate_consts, *state.carry])[0]

        def goes_on(state: Progress) -> Any:
            is_due = (state.trip < stop) & ~state.has_news
            return is_due & jnp.any(holds(state)) if predicate else is_due

        def trip(state: Progress) -> Progress:
            row = shape.row(state.trip)
            outputs = evaluation.evaluate(body, [*fixed.consts, *state.carry, *rows(fixed.xs, row)])
            if predicate and predicate.out_avals[0].shape:
                outputs = where_going(holds(state), outputs, state.carry)
            after, now_seen = outputs[: len(carry)], list(state.seen)
            has_news: Any = np.False_
            for position, before in enumerate(state.seen):
                if before is not None:
                    bits = _bits(_beside(has_news, outputs[position]))
                    before = _beside(has_news, before)
                    has_news |= jnp.any(bits & ~before)
                    now_seen[position] = jnp.where(forgets, bits, before)
            (sizes,) = with_rows([state.sizes], [_sizes(after)], state.trip - start)
            stacked = with_rows(state.ys, outputs[len(carry) :], row)
            return Progress(state.trip + 1, after, stacked, now_seen, sizes, has_news)

        sizes = lax.broadcast(_sizes(carry), (MOST_TRIPS,))  # So that it lies on the same mesh.
        first = Progress(start, carry, ys, seen, sizes, np.False_)
        last = lax.while_loop(goes_on, trip, first)
        return last, jnp.any(holds(last)) if predicate else np.True_

    return jax.jit(run, donate_argnums=2)
