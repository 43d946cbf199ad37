"""What is kept beside a value that differs from its twin in 64 bits."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from jaxpr_tui.features.numerics.child import errors, wide
from jaxpr_tui.features.numerics.child.errors import Gap
from jaxpr_tui.tracing.interpreter.observers import LiveValue
from jaxpr_tui.tracing.jax_compat import evaluation
from jaxpr_tui.tracing.jax_compat.whole_arrays import fetched

NOTE = "shadow"


class Shadow(NamedTuple):
    array: Any
    gap: Gap
    unit: float  # Of the coarsest rounding that has gone into it.
    link: int = -1  # Its number in the flow of errors.


def shadow_of(value: LiveValue) -> Shadow | None:
    """None for one that is exact."""
    return value.notes.get(NOTE)


def wide_of(value: LiveValue) -> Any:
    shadow = shadow_of(value)
    return shadow.array if shadow else wide.widen(value.array, value.aval)


def gap_of(value: LiveValue, twin: Any) -> Gap | None:
    """None for what holds no numbers. A key counts as such, and so is the same in both runs."""
    if not isinstance(getattr(value.aval, "dtype", None), np.dtype) or evaluation.is_ref(
        value.aval
    ):
        return None
    narrow = errors.numbers_of(value.array, value.aval)
    return None if narrow is None else errors.gap(narrow, fetched(evaluation.reduced(twin)))
