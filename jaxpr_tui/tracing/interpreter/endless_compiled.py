"""Ending a `while` that would never end, inside whatever runs compiled.

Now and then the loop takes a checksum of the carries that decide its predicate, and compares that
with one that it keeps. It keeps a new one whenever its count has doubled, so a cycle of any length
comes round to the kept one, and no carry is copied.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxpr_tui.tracing.interpreter.endless import EndlessLoop, deciding_carries, plain
from jaxpr_tui.tracing.jax_compat import arrays, jaxprs, ranks, rewriting

_STRETCH = 64  # The fewest iterations from one checksum to the next.
_ELEMENTS_AN_ITERATION = 16  # That checksums read in the long run. A body may touch only a few.
_ODD = tuple(map(np.uint32, (0x9E3779B1, 0x85EBCA6B, 0xC2B2AE35)))


class CompiledWatch:
    def __init__(self) -> None:
        self._stuck: Any = None

    def watching(self, equation: Any, copy: Any) -> list[Any]:
        """What stands for the copy of a `while`: that copy itself, if it cannot be watched."""
        positions = deciding_carries(equation)
        if positions is None or not all(_can_call_back(it.aval) for it in equation.outvars):
            return [copy]
        if (axes := _axes_in_step(equation, positions)) is None:
            return [copy]
        advance, goes_on = partial(_advance, axes), partial(self._goes_on, equation)
        return rewriting.watched_while(copy, [np.uint32] * 4, positions, advance, goes_on)

    def _goes_on(self, equation: Any, holds: Any, has_repeated: Any, *_: Any) -> Any:
        def give_up() -> Any:
            self._stuck = equation
            return np.False_

        tell = partial(jax.pure_callback, give_up, jax.ShapeDtypeStruct((), bool))
        return holds & lax.cond(jnp.any(holds & (has_repeated > 0)), tell, lambda: np.True_)

    def check(self) -> None:
        stuck, self._stuck = self._stuck, None
        if stuck is not None:
            raise EndlessLoop(stuck, None)


def _can_call_back(aval: Any) -> bool:
    """JAX refuses on a mesh that is partly manual, and only some ranks of a job would hear it."""
    mesh = getattr(getattr(aval, "sharding", None), "mesh", None)
    if mesh is None or mesh.empty:
        return True
    return ranks.count() == 1 and len(mesh.manual_axes) in (0, len(mesh.axis_names))


def _axes_in_step(equation: Any, positions: Sequence[int]) -> tuple[Any, ...] | None:
    """Of a `shard_map` around it, those along which all shards make the same iterations."""
    (holds,) = jaxprs.opened(equation.params["cond_jaxpr"]).outvars
    varying = {axis for k in positions for axis in arrays.varying_axes(equation.outvars[k].aval)}
    axes = varying - set(arrays.varying_axes(holds.aval))
    manual = holds.aval.sharding.mesh.manual_axes
    for inner in (it for body in jaxprs.bodies_of(equation) for it in jaxprs.all_equations(body)):
        if inner.params.get("axis_index_groups") is not None:  # Each group may go its own way.
            return None
        if inner.primitive.name not in ("axis_index", "pvary"):
            named = inner.params.get("axis_name", inner.params.get("axes", ()))
            axes.update(it for it in jax.tree.leaves(named) if it in manual)
    return tuple(sorted(axes, key=str))


def _advance(axes: tuple[Any, ...], state: Sequence[Any], carries: Sequence[Any]) -> list[Any]:
    """Under `vmap` each member has a state, and one that is done no longer counts."""
    count = state[1] + np.uint32(1)
    furthest = jnp.max(count, initial=np.uint32(0))

    def compared(_: Any, *kept: Any) -> list[Any]:
        sums = _checksum(carries, axes)
        is_same = (kept[0] == sums[0]) & (kept[1] == sums[1]) & (furthest > _STRETCH)
        has_doubled = furthest & (furthest - np.uint32(1)) == 0
        newest = (jnp.where(has_doubled, new, old) for new, old in zip(sums, kept, strict=True))
        return [is_same.astype(np.uint32), *newest]

    is_due = furthest % _stretch(furthest, sum(map(jnp.size, carries))) == 0
    has_repeated, *kept = lax.cond(is_due, compared, lambda *same: list(same), state[0], *state[2:])
    return [has_repeated, count, *kept]


def _stretch(count: Any, elements: int) -> Any:
    """A power of two. For a large carry it grows with the count, so that the first come soon."""
    longest = min(1 << (elements // _ELEMENTS_AN_ITERATION).bit_length(), 1 << 30)
    if longest <= _STRETCH:
        return np.uint32(_STRETCH)
    quarter = np.uint32(1 << 29) >> lax.clz(count)
    return jnp.clip(quarter, np.uint32(_STRETCH), np.uint32(longest))


def _checksum(carries: Sequence[Any], axes: tuple[Any, ...]) -> list[Any]:
    """64 bits, which depend on where each element lies."""
    shard = lax.axis_index(axes).astype(np.uint32) if axes else np.uint32(0)
    sums: list[Any] = [shard * np.uint32(0)] * 2
    for number, words in enumerate(part for carry in carries for part in _words(plain(carry))):
        place = _mixed(_mixed(shard) + np.uint32(number))
        for axis, size in enumerate(words.shape):
            place = place * np.uint32(size | 1) + lax.broadcasted_iota(np.uint32, words.shape, axis)
        first = _mixed(words ^ _mixed(place))
        parts = first, _mixed(first + words)
        sums = [total + part.sum(dtype=np.uint32) for total, part in zip(sums, parts, strict=True)]
    return lax.psum(sums, axes) if axes else sums


def _words(array: Any) -> list[Any]:
    array = jnp.asarray(array)
    if jnp.iscomplexobj(array):
        return [*_words(array.real), *_words(array.imag)]
    if array.dtype.itemsize < 4:
        array = array.astype(np.float32)
    return [lax.bitcast_convert_type(array, np.uint32)]


def _mixed(words: Any) -> Any:
    words = jnp.asarray(words) + _ODD[0]
    for factor in _ODD[1:]:
        words = (words ^ (words >> np.uint32(15))) * factor
    return words ^ (words >> np.uint32(16))
