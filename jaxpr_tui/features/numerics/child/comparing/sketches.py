"""A few numbers that stand for an array, and tell how far it is from another.

The difference of two arrays' products with random signs is about as large as their distance. One
set of products takes the elements in order, and one gives the same for every transpose. Sums and
extremes are the same in any order.
"""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any

import numpy as np

from jaxpr_tui.features.numerics.child import errors
from jaxpr_tui.tracing.interpreter.numbers import widened

_PRODUCTS, _ROW = 8, 1024
_LOOSEST = 1e-4  # Beyond this, any two samples of one distribution would have the same elements.
# The fields of a sketch.
NORM, SUM, ABSOLUTE, SIGNED, LOW, HIGH, SPECIALS = range(7)
IN_ORDER, BY_AXES = slice(7, 7 + _PRODUCTS), slice(7 + _PRODUCTS, 7 + 2 * _PRODUCTS)
LENGTH = BY_AXES.stop
# How alike two arrays are. One whose axes are merged or split counts as transposed.
UNLIKE, SAME_ELEMENTS, TRANSPOSED, SAME = range(4)

_FINE, _COARSE = (
    np.random.default_rng(0).choice([-1.0, 1.0], (size, _PRODUCTS)) for size in (_ROW, 4093)
)


def squeezed(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(size for size in shape if size != 1)


def sketch(numbers: Any) -> Any:
    """NaNs, infinities and masks are counted, and otherwise taken for zeros."""
    if numbers.dtype.kind == "c":
        numbers = np.stack([numbers.real, numbers.imag], -1)
    numbers, found = numbers.reshape(squeezed(numbers.shape)), np.zeros(LENGTH)
    if not numbers.size:
        return found
    elements, found[LOW], found[HIGH] = numbers.reshape(-1), math.inf, -math.inf
    floor = _floor(elements)
    with np.errstate(all="ignore"):
        for start in range(0, elements.size, errors.PIECE):
            raw = errors.in_64_bits(elements[start : start + errors.PIECE])
            piece = _cleaned(raw, floor)
            if floor is not None:
                found[SPECIALS] += _specials(raw, floor)
            sizes = np.abs(piece)
            found[NORM] += piece @ piece
            found[SUM] += piece.sum()
            found[ABSOLUTE] += sizes.sum()
            found[SIGNED] += piece @ sizes
            found[LOW], found[HIGH] = min(found[LOW], piece.min()), max(found[HIGH], piece.max())
            found[IN_ORDER] += _in_order(piece, start)
        found[NORM] = math.sqrt(found[NORM])
        if numbers.ndim > 1:
            is_whole = elements.size <= errors.PIECE
            found[BY_AXES] = _by_axes(piece.reshape(numbers.shape) if is_whole else numbers, floor)
    return found


def _floor(elements: Any) -> float | None:
    """At or below which an element is special. None if none is."""
    if elements.dtype.kind in "biu":
        return None
    sample = widened(elements)
    low, high = float(sample.min()), float(sample.max())
    return None if low > -1e4 and math.isfinite(high) else errors.mask_level(sample)


def _cleaned(piece: Any, floor: float | None) -> Any:
    return piece if floor is None else np.where(np.isfinite(piece) & (piece > floor), piece, 0.0)


def _specials(piece: Any, floor: float) -> float:
    """One number for the three counts."""
    kinds = piece <= floor, np.isposinf(piece), np.isnan(piece)
    return sum(
        np.count_nonzero(it) * weight for it, weight in zip(kinds, (1, 1e3, 1e6), strict=True)
    )


def _in_order(piece: Any, start: int) -> Any:
    rows, rest = divmod(piece.size, _ROW)
    coarse = _COARSE.take(np.arange(start // _ROW, start // _ROW + rows + 1), 0, mode="wrap")
    found = (piece[rows * _ROW :] @ _FINE[:rest]) * coarse[-1]
    if rows:
        found += (piece[: rows * _ROW].reshape(rows, _ROW) @ _FINE * coarse[:-1]).sum(0)
    return found


@lru_cache(maxsize=64)
def _signs(length: int, start: int, stop: int) -> Any:
    """For a part of an axis. They depend on its length alone, and not on where it stands."""
    indexes = np.arange(start, stop) + 7 * length
    return _FINE[indexes % _ROW] * _COARSE[(indexes // _ROW + length) % len(_COARSE)]


def _by_axes(numbers: Any, floor: float | None) -> Any:
    longest = max(reversed(range(numbers.ndim)), key=numbers.shape.__getitem__)
    numbers, found = np.moveaxis(numbers, longest, -1), np.zeros(_PRODUCTS)
    length = numbers.shape[-1]
    step = min(max(length * errors.PIECE // numbers.size, _PRODUCTS), 4 * _ROW)
    for start in range(0, length, step):
        piece = _cleaned(errors.in_64_bits(numbers[..., start : start + step]), floor)
        left = piece.reshape(-1, piece.shape[-1]) @ _signs(length, start, start + piece.shape[-1])
        for size in reversed(piece.shape[:-1]):
            left = (left.reshape(-1, size, _PRODUCTS) * _signs(size, 0, size)).sum(1)
        found += left[0]
    return found


def distance(one: Any, others: Any, products: slice = IN_ORDER) -> Any:
    """About the 2-norm of the difference, for each of the others."""
    return np.sqrt(np.mean((others[..., products] - one[products]) ** 2, -1))


def have_same_elements(one: Any, others: Any, allowed: Any) -> Any:
    """`allowed` is a distance. Rounding moves a sum by about that, or else all its terms alike."""
    allowed = np.minimum(allowed, _LOOSEST * one[NORM])
    relative, largest = allowed / max(one[NORM], 1e-300), max(-one[LOW], one[HIGH])
    bounds = {
        SUM: 2 * allowed + relative * abs(one[SUM]),
        ABSOLUTE: 2 * allowed + relative * one[ABSOLUTE] / 4,
        SIGNED: 2 * allowed * largest + 2 * relative * abs(one[SIGNED]),
        LOW: relative * largest,
        HIGH: relative * largest,
    }
    return np.all([abs(others[..., it] - one[it]) <= bound for it, bound in bounds.items()], 0)


def factor(one: Any, other: Any, relative: float) -> float | None:
    """The number by which the other must be multiplied to give the one, if there is one."""
    left, right = one[IN_ORDER], other[IN_ORDER]
    if not (left.any() and right.any()) or one[SPECIALS] != other[SPECIALS]:
        return None
    found = float(left @ right / (right @ right))
    is_close = errors.norm(left - found * right) <= relative * errors.norm(left)
    return found if is_close and abs(found - 1) > 10 * relative else None
