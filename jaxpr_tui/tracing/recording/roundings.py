"""The Python floats that become 0 or 1 in their dtype, of which a jaxpr keeps no trace."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from functools import lru_cache
from types import CodeType, FrameType
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.extend import core

from jaxpr_tui.tracing.python import code_owners

_FLOATS = {"float16": "f16", "bfloat16": "bf16", "float32": "f32"}


class Rounded(NamedTuple):
    code: CodeType
    offset: int
    written: float
    dtype: str
    result: int


class Roundings:
    def __init__(self) -> None:
        self.found: dict[tuple[int, int, float, str], Rounded] = {}

    def note(self, operands: Sequence[Any], result: Any) -> None:
        """After a bind, from the hook itself."""
        if len(operands) == 1 and getattr(getattr(result, "aval", None), "shape", None) != ():
            return
        numbers = list(filter(_is_near_an_end, map(_number, operands)))
        # `jnp.asarray(0.999, dtype)` has NumPy do the rounding, before anything is bound.
        is_cast = len(operands) == 1 and _number(operands[0]) in (0.0, 1.0)
        if not (numbers or is_cast) or not isinstance(result, jax.core.Tracer):
            return
        dtype = getattr(result.aval, "dtype", None)
        if not isinstance(dtype, np.dtype) or dtype.name not in _FLOATS:
            return
        if is_cast and dtype.itemsize > 2:
            return
        if not (is_cast or any(_rounded(number, dtype) in (0, 1) for number in numbers)):
            return
        called, frame = _call_of_jax(sys._getframe(1))
        if frame is None:
            return
        for written in filter(_is_near_an_end, map(_number, _arguments(called))):
            if written is not None and (rounded := _rounded(written, dtype)) in (0, 1):
                name, code, offset = _FLOATS[dtype.name], frame.f_code, frame.f_lasti
                self.found[id(code), offset, written, name] = Rounded(
                    code, offset, written, name, int(rounded)
                )


def _number(value: Any) -> float | None:
    """None unless it is one float, which is known."""
    if isinstance(value, jax.core.Tracer):
        held = getattr(value, "val", None)
        value = held.val if type(held) is core.Literal else None
    if isinstance(value, float):
        return float(value)
    if not isinstance(value, (np.ndarray, np.generic)) or value.shape:
        return None
    # The shortest digits, so that 0.999 in f32 is 0.999.
    return float(str(np.asarray(value)[()])) if value.dtype.name in (*_FLOATS, "float64") else None


def _is_near_an_end(number: float | None) -> bool:
    return number is not None and (0 < abs(number) < 1e-7 or 0.99 < number < 1)


@lru_cache(maxsize=256)
def _rounded(number: float, dtype: Any) -> float:
    return float(np.asarray(number).astype(dtype))


def _call_of_jax(frame: FrameType) -> tuple[FrameType, FrameType | None]:
    """The outermost of JAX's frames, and the one that has called it."""
    while frame.f_back and code_owners.owner(frame.f_back.f_code.co_filename) in ("jax", "tool"):
        frame = frame.f_back
    return frame, frame.f_back


def _arguments(frame: FrameType) -> Iterator[Any]:
    for value in list(frame.f_locals.values()):
        if type(value) is dict:
            yield from value.values()
        else:
            yield from value if type(value) is tuple else (value,)
