"""What a dtype can hold, and integer arithmetic as it would be without wrapping.

A function that takes `xp` computes alike with `numpy` and with `jax.numpy`.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from jaxpr_tui.program.text import number_text

_SIGNIFICANT_BITS = {"bf16": 8, "f16": 11, "f32": 24, "f64": 53}
_Exact = Callable[[Any, Mapping[str, Any], Sequence[Any]], Any]
_SIGNS = {"add": "+", "sub": "−", "mul": "×"}


def significant_bits(dtype: str | None) -> int | None:
    """None unless it is a real float."""
    if tiny := re.match(r"(?:f|float)[468]_e\dm(\d)", dtype or ""):
        return int(tiny[1]) + 1
    return _SIGNIFICANT_BITS.get(dtype or "")


def integer_bits(dtype: str | None) -> int | None:
    """None unless it is an integer of a byte or more."""
    found = re.fullmatch(r"[iu](8|16|32|64)", dtype or "")
    return int(found[1]) if found else None


def _product(xp: Any, params: Mapping[str, Any], operands: Sequence[Any]) -> Any:
    (left, right), (summed, batched) = operands, params["dimension_numbers"]
    left_axes, right_axes = list(range(left.ndim)), list(range(left.ndim, left.ndim + right.ndim))
    for own, other in zip((*summed[0], *batched[0]), (*summed[1], *batched[1]), strict=True):
        right_axes[other] = own
    free = [axis for axis in (*left_axes, *right_axes) if axis not in (*summed[0], *batched[0])]
    return xp.einsum(left, left_axes, right, right_axes, [*batched[0], *free])


def _running(name: str) -> _Exact:
    def exact(xp: Any, params: Mapping[str, Any], operands: Sequence[Any]) -> Any:
        axis, accumulate = params["axis"], getattr(xp, name)
        if params["reverse"]:
            return xp.flip(accumulate(xp.flip(operands[0], axis), axis), axis)
        return accumulate(operands[0], axis)

    return exact


_EXACT: dict[str, _Exact] = {
    "add": lambda xp, params, it: it[0] + it[1],
    "sub": lambda xp, params, it: it[0] - it[1],
    "mul": lambda xp, params, it: it[0] * it[1],
    "neg": lambda xp, params, it: -it[0],
    "abs": lambda xp, params, it: abs(it[0]),
    "square": lambda xp, params, it: it[0] * it[0],
    "integer_pow": lambda xp, params, it: it[0] ** params["y"],
    "convert_element_type": lambda xp, params, it: it[0],
    "reduce_sum": lambda xp, params, it: xp.sum(it[0], tuple(params["axes"])),
    "reduce_prod": lambda xp, params, it: xp.prod(it[0], tuple(params["axes"])),
    "cumsum": _running("cumsum"),
    "cumprod": _running("cumprod"),
    "dot_general": _product,
}
CAN_WRAP = frozenset(_EXACT)


def unwrapped(xp: Any, name: str, params: Mapping[str, Any], operands: Sequence[Any]) -> Any:
    """In f32, whose rounding is far less than the range by which an integer wraps."""
    return _EXACT[name](xp, params, [operand.astype("float32") for operand in operands])


def has_wrapped(exact: Any, result: Any) -> Any:
    return abs(exact - result.astype("float32")) > 2.0 ** (8 * result.dtype.itemsize - 1)


def wrap_text(name: str, operands: Sequence[float], exact: float, result: int, dtype: str) -> str:
    """`operands` are those at one element, for arithmetic that works element by element."""
    what = f"A result of {number_text(exact)}"
    if name in _SIGNS:
        what = f" {_SIGNS[name]} ".join(map(number_text, operands))
    elif name == "convert_element_type":
        what = number_text(operands[0])
    return f"{what} does not fit {dtype} and became {number_text(result)}"
