"""Summing up an array, in pieces, so that it takes little memory beside the array."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from jaxpr_tui.features.values.record.values import BINS, HISTOGRAM_SAMPLE, Reading
from jaxpr_tui.program.limits import MAX_PREVIEW_ELEMENTS
from jaxpr_tui.program.text import number_text
from jaxpr_tui.tracing.interpreter.numbers import widened

_PIECE = 1 << 18  # It stays in the processor's cache from one statistic to the next.


class ArraySummary(NamedTuple):
    reading: Reading
    preview: str  # Empty unless the array is tiny.
    rms: float  # Of its finite elements, unless it has a NaN.

    @property
    def is_finite(self) -> bool:
        return not (self.reading.nans or self.reading.infs)


def summarise(numbers: Any) -> ArraySummary:
    """A complex number counts by its magnitude."""
    elements = numbers.reshape(-1)
    low, high, total, norm = math.inf, -math.inf, 0.0, 0.0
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
            norm = math.hypot(norm, _norm(piece, max(-least, most)))
        finite = elements.size - nans - infs
        if not finite:
            low = high = math.nan
        heights = histogram(elements[:: sample_step(elements.size)], low, high)
    mean = min(max(total / finite, low), high) if finite else math.nan
    reading = Reading(low, high, mean, elements.size, nans, infs, zeros, heights)
    preview = _preview(numbers) if numbers.size <= MAX_PREVIEW_ELEMENTS else ""
    return ArraySummary(reading, preview, math.nan if nans else norm / math.sqrt(max(finite, 1)))


def _norm(piece: Any, largest: float) -> float:
    """The squares of a gradient that has vanished or exploded do not fit its dtype."""
    if piece.dtype.kind == "f" and 1e-12 < largest < 1e12:
        return math.sqrt(np.einsum("i,i->", piece, piece))
    return largest * float(np.linalg.norm(piece / np.float64(largest))) if largest else 0.0


def magnitudes(elements: Any) -> Any:
    """Real numbers stay as they are."""
    elements = widened(elements)
    if elements.dtype.kind == "c":
        return np.where(np.isnan(elements), np.nan, np.abs(elements))
    return elements


def sample_step(size: int) -> int:
    """An odd one seldom falls into the rhythm of the last axis."""
    return size // HISTOGRAM_SAMPLE | 1


def histogram(sample: Any, low: float, high: float) -> bytes:
    if not low < high:
        return b""
    sample = magnitudes(sample).astype(np.float64)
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
