"""Summing up an array on its own devices, so that only a few numbers cross to the host."""

from __future__ import annotations

import math
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxpr_tui.features.values.child.measuring import ArraySummary, histogram, sample_step
from jaxpr_tui.features.values.record.values import Reading
from jaxpr_tui.tracing.jax_compat import evaluation, whole_arrays

_SMALL = 4096  # Elements that cost less to fetch than a reduction does to compile.
_MOST_COUNTED = 1 << 31  # In one integer.


def is_worth_it(array: Any) -> bool:
    if not whole_arrays.is_far(array) or array.size <= _SMALL:
        return False
    return isinstance(array.dtype, np.dtype)


def summarise(array: Any) -> ArraySummary:
    """The same as `measuring.summarise` gives for its elements."""
    counts, figures, sample = whole_arrays.computed(_reductions, evaluation.reduced(array))
    nans, infs, zeros = (int(np.sum(count, dtype=np.int64)) for count in counts)
    low, high, scale, total, squares = map(float, figures)
    if finite := array.size - nans - infs:
        mean = min(max(scale * (total / finite), low), high)
    else:
        low = high = mean = math.nan
    reading = Reading(low, high, mean, array.size, nans, infs, zeros, histogram(sample, low, high))
    return ArraySummary(
        reading, "", math.nan if nans else scale * math.sqrt(squares / max(finite, 1))
    )


def _reductions(array: Any) -> Any:
    if jnp.issubdtype(array.dtype, jnp.complexfloating):
        array = jnp.where(jnp.isnan(array), jnp.nan, jnp.abs(array))
    is_float = jnp.issubdtype(array.dtype, jnp.floating)
    if array.dtype.itemsize < 4:
        array = array.astype(np.float32 if is_float else np.int32)
    is_finite = jnp.isfinite(array)
    if is_float:
        low = jnp.min(jnp.where(is_finite, array, jnp.inf))
        high = jnp.max(jnp.where(is_finite, array, -jnp.inf))
    else:
        low, high = jnp.min(array), jnp.max(array)
    floats = jnp.where(is_finite, array, 0).astype(array.dtype if is_float else np.float32)
    # The sum and the squares of a gradient that has vanished or exploded do not fit its dtype. The
    # scale must have a reciprocal that does, since XLA multiplies by that.
    limits = np.finfo(floats.dtype)
    scale = jnp.clip(jnp.max(jnp.abs(floats)), limits.tiny, limits.max / 16)
    scaled = floats / scale
    axes = tuple(range(array.size >= _MOST_COUNTED and array.ndim > 1, array.ndim))
    masks = jnp.isnan(array), jnp.isinf(array), array == 0
    counts = [jnp.sum(mask, axes, np.uint32) for mask in masks]
    chosen = np.unravel_index(np.arange(0, array.size, sample_step(array.size)), array.shape)
    return counts, (low, high, scale, jnp.sum(scaled), jnp.sum(scaled * scaled)), array[chosen]
