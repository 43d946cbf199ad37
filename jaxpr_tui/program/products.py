"""The multiply-adds of each product that JAX has, as far as they follow from its shapes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from jaxpr_tui.program.model import Operation

Shape = Sequence[Any]
# From the params, the shapes of the operands and the shape of the first result.
_Rule = Callable[[dict[str, Any], list[Shape], Shape], Any]


def depends_on_shapes(name: str, params: dict[str, Any]) -> bool:
    """Whether two equations with these params may need operations of their own."""
    if name == "conv_general_dilated":
        return any(step != 1 for step in params.get("lhs_dilation", ()))
    return name in RULES


def with_contraction(operation: Operation, params: dict[str, Any]) -> Operation | None:
    """None unless it is a product whose cost follows from the axes that it sums over."""
    name = operation.primitive
    if name == "dot_general":
        summed = params["dimension_numbers"][0][0]
        return operation._replace(contraction=(0, tuple(map(int, summed))))
    if name == "conv_general_dilated" and not depends_on_shapes(name, params):
        summed = params["dimension_numbers"].rhs_spec[1:]
        return operation._replace(contraction=(1, tuple(map(int, summed))))
    return None


def with_flops(
    operation: Operation, params: dict[str, Any], shapes: list[Shape], result: Shape
) -> Operation:
    """For any other product that has a rule."""
    if not all(isinstance(size, int) for shape in (*shapes, result) for size in shape):
        return operation._replace(arithmetic="product")
    multiply_adds = int(RULES[operation.primitive](params, shapes, result))
    return operation._replace(arithmetic="product", flops=2 * multiply_adds)


def _size(shape: Shape, axes: Sequence[int]) -> int:
    return int(math.prod(shape[axis] for axis in axes))


def _free(shape: Shape, *used: Sequence[int]) -> int:
    """The size of the axes that are neither summed over nor batched."""
    taken = {axis for axes in used for axis in axes}
    return _size(shape, [axis for axis in range(len(shape)) if axis not in taken])


def _dot(params: dict[str, Any], shapes: list[Shape], result: Shape) -> Any:
    return math.prod(result) * _size(shapes[0], params["dimension_numbers"][0][0])


def _ragged_dot(params: dict[str, Any], shapes: list[Shape], _: Shape) -> Any:
    """Each element on the left meets the columns of one group only."""
    numbers = params["ragged_dot_dimension_numbers"]
    (_, summed), (_, batched) = numbers.dot_dimension_numbers
    return math.prod(shapes[0]) * _free(shapes[1], summed, batched, numbers.rhs_group_dimensions)


def _transposed_convolution(params: dict[str, Any], shapes: list[Shape], result: Shape) -> Any:
    """As XLA counts: only where the kernel meets an element, and not a hole or the padding."""
    lhs, rhs, out = params["dimension_numbers"]
    count = result[out[0]] * result[out[1]] * shapes[1][rhs[1]]
    for axis, holes in enumerate(params["lhs_dilation"]):
        stride, low = params["window_strides"][axis], params["padding"][axis][0]
        last = (shapes[0][lhs[2 + axis]] - 1) * holes
        meetings = 0
        for tap in range(shapes[1][rhs[2 + axis]]):
            offset = tap * params["rhs_dilation"][axis] - low
            places = range(offset, offset + result[out[2 + axis]] * stride, stride)
            # Every `holes`-th place from any one of them is as far from an element as that one.
            for start in places[:holes]:
                if start % holes == 0:
                    hits = range(start, min(places.stop, last + 1), stride * holes)
                    meetings += len(hits) - len(range(start, min(hits.stop, 0), hits.step))
        count *= meetings
    return count


def _stored(data: Shape, indices: Shape, dense: Shape) -> int:
    """The elements that a BCOO holds, counting a broadcast batch axis at its full size."""
    batch_axes = len(indices) - 2
    return int(math.prod(dense[:batch_axes]) * math.prod(data[batch_axes:]))


def _bcoo_dot(params: dict[str, Any], shapes: list[Shape], _: Shape) -> Any:
    (_, summed), (_, batched) = params["dimension_numbers"]
    stored = _stored(shapes[0], shapes[1], params["lhs_spinfo"].shape)
    return stored * _free(shapes[2], summed, batched)


def _bcsr_dot(params: dict[str, Any], shapes: list[Shape], _: Shape) -> Any:
    (_, summed), (_, batched) = params["dimension_numbers"]
    return math.prod(shapes[0]) * _free(shapes[3], summed, batched)


def _bcoo_by_bcoo(params: dict[str, Any], shapes: list[Shape], _: Shape) -> Any:
    """JAX multiplies every stored element with every other, and masks the pairs that miss."""
    dense = params["lhs_spinfo"].shape
    left = _stored(shapes[0], shapes[1], dense)
    right = _stored(shapes[2], shapes[3], params["rhs_spinfo"].shape)
    return left * right // max(1, _size(dense, params["dimension_numbers"][1][0]))


def _sparse_by_dense(_params: dict[str, Any], shapes: list[Shape], _: Shape) -> Any:
    return math.prod(shapes[0]) * math.prod(shapes[3][1:])


def _last_axis(_params: dict[str, Any], shapes: list[Shape], result: Shape) -> Any:
    return math.prod(result) * shapes[0][-1]


RULES: dict[str, _Rule] = {
    "conv_general_dilated": _transposed_convolution,
    "ragged_dot_general": _ragged_dot,
    "scaled_dot": _dot,
    "scaled_matmul": _last_axis,
    "scaled_matmul_wrapper": _last_axis,
    "symmetric_product": _last_axis,
    "mma": lambda _, shapes, result: math.prod(result) * shapes[1][-1],
    "bcoo_dot_general": _bcoo_dot,
    "bcoo_dot_general_sampled": _dot,
    "bcoo_spdot_general": _bcoo_by_bcoo,
    "bcsr_dot_general": _bcsr_dot,
    **dict.fromkeys(["coo_matvec", "coo_matmat", "coo_spmv", "coo_spmm"], _sparse_by_dense),
    **dict.fromkeys(["csr_matvec", "csr_matmat", "csr_spmv", "csr_spmm"], _sparse_by_dense),
}
