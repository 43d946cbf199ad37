"""How far two arrays are apart, and how much of that rounding alone explains."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxpr_tui.features.numerics.record.common import LARGEST_ERROR
from jaxpr_tui.program.text import number_text
from jaxpr_tui.tracing.interpreter.numbers import as_numbers, widened
from jaxpr_tui.tracing.jax_compat.avals import is_key
from jaxpr_tui.tracing.jax_compat.whole_arrays import fetched

_finfo: Any = jax.numpy.finfo
PIECE = 1 << 18  # Elements that are held in 64 bits at a time.
_MASK = -1e4  # At or below it, a number stands for minus infinity if all others are far smaller.
_PRODUCTS = ("dot_general", "conv_general_dilated")
_PRODUCT_UNITS = {"gpu": 2.0**-11, "tpu": 2.0**-8}  # By default they round the operands.
# These only move or choose elements, so they neither make an error nor change one.
MOVING = {
    *("reshape", "transpose", "broadcast_in_dim", "squeeze", "expand_dims", "rev", "copy"),
    *("slice", "dynamic_slice", "dynamic_update_slice", "split", "gather", "concatenate", "pad"),
    *("stack", "unstack", "tile", "select_n", "stop_gradient", "name", "sharding_constraint"),
    *("reshard", "device_put", "optimization_barrier", "neg", "abs", "max", "min"),
}


class Gap(NamedTuple):
    distance: float  # In the 2-norm.
    scale: float  # The norm of the reference.
    has_stray: bool = False  # Whether only one of them has a NaN, an infinity or a mask somewhere.

    @property
    def error(self) -> float:
        error = self.distance / self.scale if self.scale else float(self.distance > 0)
        return min(max(error, float(self.has_stray)), LARGEST_ERROR)


def numbers_of(array: Any, aval: Any) -> Any:
    """As NumPy's, with a key as its bits. None for what holds no numbers."""
    if hasattr(aval, "dtype") and is_key(aval) and isinstance(array, jax.Array):
        return fetched(jax.random.key_data(array))
    return as_numbers(array, aval)


def in_64_bits(numbers: Any) -> Any:
    numbers = widened(fetched(numbers))
    return numbers.astype(np.complex128 if numbers.dtype.kind == "c" else np.float64, copy=False)


def norm(numbers: Any) -> float:
    return math.sqrt(abs(np.vdot(numbers, numbers)))


def mask_level(numbers: Any) -> float:
    """Elements at or below it are a mask, which would drown all others in a norm."""
    if numbers.dtype.kind != "f":
        return -math.inf
    finite = numbers[np.isfinite(numbers)]
    lowest = float(finite.min(initial=0))
    rest = finite[finite > lowest / 2]
    is_mask = lowest <= _MASK and rest.size and np.abs(rest).max() < -lowest / 100
    return lowest / 2 if is_mask else -math.inf


def gap(got: Any, reference: Any) -> Gap:
    got, reference = np.reshape(got, -1), np.reshape(reference, -1)
    distance = scale = 0.0
    has_stray = False
    with np.errstate(all="ignore"):
        for start in range(0, got.size, PIECE):
            left, right = (in_64_bits(it[start : start + PIECE]) for it in (got, reference))
            apart, size = norm(left - right), norm(right)
            if not (math.isfinite(apart) and size < -_MASK):
                is_plain = _is_plain(left) & _is_plain(right)
                are_alike = np.isclose(left[~is_plain], right[~is_plain], 1e-2, 0, equal_nan=True)
                has_stray = has_stray or not are_alike.all()
                apart, size = norm(left[is_plain] - right[is_plain]), norm(right[is_plain])
            distance, scale = math.hypot(distance, apart), math.hypot(scale, size)
    if not math.isfinite(distance + scale):  # Their squares are beyond 64 bits.
        return Gap(0.0, 1.0, not np.allclose(got, reference, 1e-9, 0, equal_nan=True))
    return Gap(distance, scale, has_stray)


def _is_plain(numbers: Any) -> Any:
    return np.isfinite(numbers) & (numbers.real > mask_level(numbers))


def element_text(name: str, index: int, shape: tuple[int, ...]) -> str:
    return f"{name}[{','.join(map(str, np.unravel_index(index, shape)))}]" if shape else name


def farthest(name: str, got: Any, reference: Any) -> tuple[str, str, str]:
    """The element in which they differ most, and its two values with enough digits to differ."""
    left, right = (in_64_bits(it).reshape(-1) for it in (got, reference))
    with np.errstate(all="ignore"):
        apart = np.nan_to_num(np.abs(left - right), nan=np.inf)
    apart[(left == right) | (np.isnan(left) & np.isnan(right))] = 0
    index = int(apart.argmax())
    return element_text(name, index, np.shape(got)), *apart_texts(left[index], right[index])


def apart_texts(left: Any, right: Any) -> tuple[str, str]:
    for digits in range(3, 18):
        texts = number_text(left.item(), digits), number_text(right.item(), digits)
        if texts[0] != texts[1]:
            break
    return texts


# Rounding


def is_float(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and jax.numpy.issubdtype(dtype, np.inexact)


def unit_of(dtype: Any) -> float:
    """The largest relative error of one rounding to it. 0 for what is not rounded."""
    return float(_finfo(dtype).eps) / 2 if is_float(dtype) else 0.0


def own_unit(equation: Any) -> float:
    """Of the rounding that this equation does."""
    name = equation.primitive.name
    if name in MOVING:
        return 0.0
    unit = max((unit_of(getattr(it.aval, "dtype", None)) for it in equation.outvars), default=0.0)
    if name == "convert_element_type":
        before = unit_of(equation.invars[0].aval.dtype)
        return 0.0 if before >= unit else unit
    if name in _PRODUCTS and "HIGHEST" not in str(equation.params.get("precision")):
        return max(unit, _PRODUCT_UNITS.get(jax.default_backend(), 0.0)) if unit > 1e-9 else unit
    return unit


def tolerance(unit: float) -> float:
    """How far rounding takes a healthy computation. In few bits, long sums are made in more."""
    if unit >= 2.0**-11:
        return min(16 * unit, 0.25)
    if unit > 1e-9:
        return 2e-5
    return 1e-11 if unit else 0.0
