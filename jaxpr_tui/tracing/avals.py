"""JAX's abstract values and constants as plain data."""

from __future__ import annotations

import math
import re
from typing import Any

import jax
import numpy as np

from jaxpr_tui.program.limits import MAX_PREVIEW_ELEMENTS
from jaxpr_tui.program.model import Aval


def aval_text(aval: Any) -> str:
    try:
        return str(aval.str_short(short_dtypes=True))
    except (TypeError, AttributeError, NotImplementedError):
        return str(aval)  # A user-defined type need not follow the protocol.


def describe_aval(aval: Any) -> Aval:
    array = getattr(aval, "inner_aval", aval)
    is_ref = array is not aval
    if not isinstance(array, jax.core.ShapedArray):
        return Aval(aval_text(aval), is_ref=is_ref)
    shape = tuple(int(n) if isinstance(n, (int, np.integer)) else str(n) for n in array.shape)
    sizes = [n for n in shape if isinstance(n, int)]
    itemsize = getattr(array.dtype, "itemsize", None)
    known = len(sizes) == len(shape) and itemsize is not None
    return Aval(
        aval_text(aval),
        bool(array.weak_type),
        re.split(r"\[|(?<!key)<", aval_text(array))[0],
        shape,
        math.prod(sizes) * int(itemsize or 0) if known else None,
        sharding_text(getattr(array, "sharding", None)),
        is_ref,
    )


def sharding_text(sharding: Any) -> str:
    """Empty unless it names a mesh."""
    if not isinstance(sharding, jax.sharding.NamedSharding) or sharding.mesh.empty:
        return ""
    axes = ", ".join(f"{name}={size}" for name, size in sharding.mesh.shape.items())
    return f"P({', '.join(map(repr, sharding.spec))}) on mesh({axes})"


def literal_text(value: Any) -> str:
    try:
        scalar = np.asarray(value).reshape(())[()]
        # The fewest digits that give this float32 back, where Python's float would print 17.
        return str(
            float(str(scalar)) if scalar.dtype in (np.float32, np.float16) else scalar.item()
        )
    except (AttributeError, TypeError, ValueError):
        return "[...]"


def preview(const: Any) -> str | None:
    """The value of a small array. A tracer, a key or a donated array has none to show."""
    if not hasattr(const, "shape") or isinstance(const, jax.core.Tracer):
        return None
    try:
        if math.prod(const.shape) > MAX_PREVIEW_ELEMENTS:
            return None
        return " ".join(np.array2string(np.asarray(const), separator=", ", precision=6).split())
    except (TypeError, ValueError, RuntimeError):
        return None
