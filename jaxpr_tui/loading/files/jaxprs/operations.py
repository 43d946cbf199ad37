"""What a printed equation does: its summary, its cost and its effects, as far as the text says."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from jaxpr_tui.loading.files.jaxprs import words
from jaxpr_tui.loading.files.jaxprs.params import PrintedParams
from jaxpr_tui.program import primitives, products, summaries
from jaxpr_tui.program.model import Aval, Call, Operation, Param
from jaxpr_tui.program.primitive_names import JAX_PRIMITIVES

HIGH_LEVEL = "call_hi_primitive"
_LARGEST_KERNEL = 4096  # Counting a transposed convolution takes a step for each of its taps.
_LARGEST = 1 << 200


class _Values(Mapping[str, Any]):
    """Most params are never asked for, so each is parsed when it is."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self._texts = texts

    def __getitem__(self, key: str) -> Any:
        is_string = key in ("name", "class", "fmt") and self._texts[key] != "None"
        return self._texts[key] if is_string else words.value_of(self._texts[key])

    def __contains__(self, key: object) -> bool:
        return key in self._texts

    def __iter__(self) -> Iterator[str]:
        return iter(self._texts)

    def __len__(self) -> int:
        return len(self._texts)


def described(
    primitive: str,
    params: PrintedParams,
    calls: tuple[Call, ...],
    operands: Sequence[Aval],
    results: Sequence[Aval],
) -> Operation:
    """Without the effects of its bodies."""
    if primitive[0].isupper():  # JAX prints a hijax primitive under the name of its class.
        params.prepend("class", primitive)
        primitive = HIGH_LEVEL
    texts, values = params.described(), _Values(params.texts)
    operation = _with_effects(Operation(primitive, calls=calls), values, operands)
    try:
        operation = _with_cost(operation, values, operands, results)
        summary = _summary(primitive, values, texts, calls)
        if primitive == "dot_general":
            note = summaries.about_axes(values["dimension_numbers"])
            texts["dimension_numbers"] = texts["dimension_numbers"]._replace(note=note)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        # It has the name of one of JAX's primitives, with other params than we know of.
        operation, summary = operation._replace(contraction=None, arithmetic="uncounted"), ""
    if params.lacks_a_body:
        operation = operation._replace(arithmetic="uncounted")
    return operation._replace(summary=summary, params=tuple(texts.values()))


def _summary(name: str, values: _Values, texts: dict[str, Param], calls: Sequence[Call]) -> str:
    if name == "convert_element_type":
        return words.short_dtype(texts["new_dtype"].text)[: summaries.LONGEST]
    if "at" in texts:
        return texts["at"].text[: summaries.LONGEST]
    return summaries.summary(name, values, texts, calls)[: summaries.LONGEST]


def _with_cost(
    operation: Operation, values: _Values, operands: Sequence[Aval], results: Sequence[Aval]
) -> Operation:
    name = operation.primitive
    if name == "dot_general" or name in products.RULES:
        params = dict(values)
        if product := products.with_contraction(operation, params):
            return product
        shapes: list[Any] = [it.shape for it in (*operands, results[0]) if it.shape is not None]
        sizes = (*shapes[1], *params["lhs_dilation"]) if "lhs_dilation" in params else ()
        if not all(0 < size <= _LARGEST_KERNEL for size in sizes) or len(shapes) <= len(operands):
            raise ValueError("its cost is not counted")
        product = products.with_flops(operation, params, shapes[:-1], shapes[-1])
        if not 0 <= (product.flops or 0) < _LARGEST:
            raise ValueError("its cost is not counted")
        return product
    if operation.calls:
        is_hidden = any(call.kind == "unlinked" for call in operation.calls)
    else:
        is_hidden = not is_known(name) or primitives.is_uncounted(name)
        is_hidden = is_hidden or primitives.sounds_like_product(name)
    return operation._replace(arithmetic="uncounted") if is_hidden else operation


def is_known(primitive: str) -> bool:
    return primitive in JAX_PRIMITIVES and primitive != HIGH_LEVEL


def _with_effects(operation: Operation, values: _Values, operands: Sequence[Aval]) -> Operation:
    name = operation.primitive
    refs = tuple(position for position, aval in enumerate(operands) if aval.is_ref)
    if name in ("debug_callback", "debug_print"):
        is_ordered = values.get("ordered") is True or values.get("effect") == "OrderedDebug"
        return operation._replace(effects=("OrderedDebug" if is_ordered else "Debug",))
    if name == "io_callback":
        return operation._replace(effects=("OrderedIO" if values.get("ordered") else "IO",))
    if values.get("has_side_effect") is True or name in _ACTING:
        return operation._replace(effects=("a side effect",))
    if name == "get" and refs:
        return operation._replace(effects=("Read operand 0",))
    if refs and not operation.calls and name != "freeze":
        written = refs[:1] if name in ("swap", "addupdate") else refs
        kind = "Accum" if name == "addupdate" else "Write"
        effects = tuple(f"{kind} operand {position}" for position in written)
        return operation._replace(effects=effects, writes=written)
    return operation


_ACTING = {"check", "infeed", "outfeed", "shape_assertion", "dce_sink", "inspect_sharding"}
