"""Reading a value as NumPy's numbers."""

from __future__ import annotations

from typing import Any

import jax
import numpy as np

from jaxpr_tui.tracing.jax_compat import arrays, evaluation, whole_arrays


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
    return whole_arrays.fetched(evaluation.reduced(array), dtype)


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
