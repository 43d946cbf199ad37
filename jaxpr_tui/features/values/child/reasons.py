"""Why an equation made a NaN or an infinity, from its operands at one bad element."""

from __future__ import annotations

import cmath
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxpr_tui.program.primitives import ELEMENTWISE
from jaxpr_tui.program.text import counted, number_text
from jaxpr_tui.tracing.interpreter.numbers import is_inexact, widened
from jaxpr_tui.tracing.jax_compat import jaxprs
from jaxpr_tui.tracing.jax_compat.avals import describe_aval

Element = tuple[int, ...]

_SIGNS = {"add": "+", "add_any": "+", "sub": "−", "mul": "×", "div": "/", "rem": "mod"}
_POLES = {"log", "log2", "log1p", "rsqrt", "atanh", "erf_inv", "lgamma", "digamma", "polygamma"}
_SUMS = {"reduce_sum", "cumsum", "reduce_window_sum", "scatter-add", "psum", "psum_invariant"}
_PRODUCTS = {"reduce_prod", "cumprod", "scatter-mul"}


def of_given(numbers: Any, element: Element, what: str) -> str:
    """`what` is an input or a const, or empty for a literal."""
    number = number_text(_at(numbers, element))
    if not what:
        return f"the constant {number}"
    where = f" at [{', '.join(map(str, element))}]" if element else ""
    return f"{what} holds {number}{where}"


def why(equation: Any, operands: Sequence[Any], element: Element, kind: str) -> str:
    """`operands` are NumPy's, or None where they hold no numbers."""
    name, dtype = equation.primitive.name, describe_aval(_result_aval(equation)).dtype
    if name in ELEMENTWISE:
        numbers = [_at(operand, element) for operand in operands]
        return _of_elementwise(name, equation.params, numbers, kind, dtype)
    if name == "gather":
        return _of_gather(equation.params, operands, element)
    if name == "dot_general" and kind == "nan":
        return _of_product(equation.params["dimension_numbers"], operands, element, dtype)
    if name == "cholesky":
        return "cholesky of a matrix that is not positive definite"
    if name == "triangular_solve":
        return "a solve with a singular matrix"
    has_inf = any(np.isinf(widened(each)).any() for each in operands if is_inexact(each))
    if kind == "nan" and has_inf and name in _SUMS | _PRODUCTS:
        return "inf − inf in a sum" if name in _SUMS else "0 × inf in a product"
    if name in _SUMS | _PRODUCTS or name in ("dot_general", "conv_general_dilated"):
        if not has_inf:
            return f"the {'product' if name in _PRODUCTS else 'sum'} overflows {dtype}"
    elif any(jaxprs.search(tuple(equation.params.values()), "")):
        return f"made inside this {name}, which runs whole"
    return f"{name} of an infinity" if has_inf else f"{name} of finite operands"


def _result_aval(equation: Any) -> Any:
    return (equation.outvars or equation.invars)[0].aval


def _at(operand: Any, element: Element) -> Any:
    """An axis of size 1 is broadcast."""
    index = tuple(min(i, size - 1) for i, size in zip(element, operand.shape, strict=False))
    return widened(np.asarray(operand[index])).item()


def _of_elementwise(
    name: str, params: dict[str, Any], numbers: list[Any], kind: str, dtype: str | None
) -> str:
    texts = list(map(number_text, numbers))
    if name == "convert_element_type":
        return f"{texts[0]} does not fit {dtype}"
    if name in _SIGNS:
        right = f"({texts[1]})" if texts[1].startswith("−") and name == "sub" else texts[1]
        formula = f"{texts[0]} {_SIGNS[name]} {right}"
    elif name in ("pow", "integer_pow"):
        formula = f"{texts[0]} to the power {texts[1] if texts[1:] else number_text(params['y'])}"
    else:
        formula = f"{name} of {', '.join(texts)}"
    is_regular = all(number != 0 and cmath.isfinite(number) for number in numbers)
    is_overflow = kind == "inf" and is_regular and name not in _POLES
    return f"{formula} overflows {dtype}" if is_overflow else formula


def _of_gather(params: dict[str, Any], operands: Sequence[Any], element: Element) -> str:
    (table, indices), numbers = operands, params["dimension_numbers"]
    batch = tuple(i for axis, i in enumerate(element) if axis not in numbers.offset_dims)
    for axis, index in zip(numbers.start_index_map, indices[batch].tolist(), strict=True):
        size = table.shape[axis]
        if not 0 <= index <= size - params["slice_sizes"][axis]:
            if axis == 0 and table.ndim > 1:
                return f"index {number_text(index)} of {counted(size, 'row')}"
            where = f" along axis {axis}" if table.ndim > 1 else ""
            return f"index {number_text(index)} of {counted(size, 'element')}{where}"
    return "an index out of range"


def _of_product(axes: Any, operands: Sequence[Any], element: Element, dtype: str | None) -> str:
    summed, batched = axes
    rest, vectors = list(element[len(batched[0]) :]), []
    for operand, own_summed, own_batched in zip(operands, summed, batched, strict=True):
        free = [axis for axis in range(operand.ndim) if axis not in (*own_summed, *own_batched)]
        index = (*element[: len(own_batched)], *rest[: len(free)])
        del rest[: len(free)]
        vectors.append(
            widened(np.asarray(operand.transpose(*own_batched, *free, *own_summed)[index]))
        )
    left, right = vectors
    if np.any((np.isinf(left) & (right == 0)) | (np.isinf(right) & (left == 0))):
        return "0 × inf in a sum of products"
    if np.isinf(left).any() or np.isinf(right).any():
        return "inf − inf in a sum of products"
    return f"the sum overflows {dtype} in both directions"
