"""Summing up an array, in pieces, so that it takes little memory beside the array."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxpr_tui.program.limits import MAX_PREVIEW_ELEMENTS
from jaxpr_tui.program.text import number_text
from jaxpr_tui.program.values import BINS, HISTOGRAM_SAMPLE, Reading
from jaxpr_tui.tracing.internals import arrays, evaluation

_PIECE = 1 << 18  # It stays in the processor's cache from one statistic to the next.


class Summary(NamedTuple):
    reading: Reading
    preview: str  # Empty unless the array is tiny.

    @property
    def is_finite(self) -> bool:
        return not (self.reading.nans or self.reading.infs)


def as_numbers(array: Any, aval: Any) -> Any:
    """As NumPy's, or None for what holds no numbers, such as a key or a token."""
    if evaluation.is_high_level(aval):  # Its arrays, end to end.
        parts = [as_numbers(part, jax.typeof(part)) for part in evaluation.parts_of(array, aval)]
        found = [widened(part).reshape(-1) for part in parts if part is not None]
        return np.concatenate(found) if found else None
    held = arrays.held_aval(aval)
    dtype = getattr(held, "dtype", None)
    if not isinstance(dtype, np.dtype) or dtype == jax.dtypes.float0:
        return None
    if held is not aval:
        array = array[...]
    return np.asarray(evaluation.reduced(array), dtype)


def may_hide_numbers(aval: Any) -> bool:
    """Whether it is of a library's type that `as_numbers` cannot read."""
    held = arrays.held_aval(aval)
    dtype = getattr(held, "dtype", None)
    if evaluation.is_high_level(aval) or isinstance(dtype, np.dtype):
        return False
    if dtype is None:
        return not arrays.is_token_type(held)
    return not jax.numpy.issubdtype(dtype, jax.dtypes.prng_key)


def widened(numbers: Any) -> Any:
    """In a dtype that NumPy computes with quickly, and that `item` turns into a Python number."""
    if numbers.dtype.kind in "biuc" or numbers.dtype in (np.float32, np.float64):
        return numbers
    return numbers.astype(np.int8 if "int" in numbers.dtype.name else np.float32)


def is_inexact(numbers: Any) -> bool:
    return numbers is not None and "int" not in numbers.dtype.name and numbers.dtype != bool


def summarise(numbers: Any) -> Summary:
    """A complex number counts by its magnitude."""
    elements = numbers.reshape(-1)
    low, high, total = math.inf, -math.inf, 0.0
    nans = infs = zeros = 0
    with np.errstate(all="ignore"):
        for start in range(0, elements.size, _PIECE):
            piece = magnitudes(elements[start : start + _PIECE])
            zeros += int(np.count_nonzero(piece == 0))
            least, most = float(piece.min()), float(piece.max())
            if not (math.isfinite(least) and math.isfinite(most)):
                nans += int(np.count_nonzero(np.isnan(piece)))
                infs += int(np.count_nonzero(np.isinf(piece)))
                piece = piece[np.isfinite(piece)]
                if not piece.size:
                    continue
                least, most = float(piece.min()), float(piece.max())
            low, high = min(low, least), max(high, most)
            total += float(np.einsum("i->", piece, dtype=np.float64, casting="unsafe"))
        finite = elements.size - nans - infs
        if not finite:
            low = high = math.nan
        histogram = _histogram(elements, low, high)
    mean = min(max(total / finite, low), high) if finite else math.nan
    reading = Reading(low, high, mean, elements.size, nans, infs, zeros, histogram)
    return Summary(reading, _preview(numbers) if numbers.size <= MAX_PREVIEW_ELEMENTS else "")


def magnitudes(elements: Any) -> Any:
    """Real numbers stay as they are."""
    elements = widened(elements)
    if elements.dtype.kind == "c":
        return np.where(np.isnan(elements), np.nan, np.abs(elements))
    return elements


def _histogram(elements: Any, low: float, high: float) -> bytes:
    if not low < high:
        return b""
    # An odd step seldom falls into the rhythm of the last axis.
    sample = magnitudes(elements[:: elements.size // HISTOGRAM_SAMPLE | 1]).astype(np.float64)
    sample = sample[np.isfinite(sample)]
    bins = ((sample / 2 - low / 2) / (high / 2 - low / 2) * BINS).astype(np.intp)
    counts = np.bincount(np.clip(bins, 0, BINS - 1), minlength=BINS)
    return bytes(np.ceil(8 * counts / max(int(counts.max()), 1)).astype(np.uint8))


def _preview(numbers: Any) -> str:
    def text(part: Any) -> str:
        if isinstance(part, list):
            return f"[{' '.join(map(text, part))}]"
        return number_text(part, digits=3 if numbers.ndim else 5)

    return text(widened(numbers).tolist()) if numbers.size else "[]"
