"""The params of an equation that matter most, short enough for its row."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from jaxpr_tui.program.model import Call, Param

LONGEST = 200
_INLINE = (
    *("length", "axes", "axis", "axis_name", "dimension", "dimensions", "permutation", "y", "k"),
    *("broadcast_dimensions", "sizes", "slice_sizes", "window_dimensions", "window_strides", "fmt"),
)
_SHORTER = {"broadcast_dimensions": "dims", "dimensions": "dims", "window_dimensions": "window"}


def summary(
    name: str, values: Mapping[str, Any], described: Mapping[str, Param], calls: Sequence[Call]
) -> str:
    if name == "dot_general":
        pairs = zip(("sum", "batch"), values["dimension_numbers"], strict=True)
        return " ".join(
            f"{label}={','.join(map(str, left))}·{','.join(map(str, right))}"
            for label, (left, right) in pairs
            if len(left)
        )
    if name == "slice" and {"start_indices", "limit_indices"} <= values.keys():
        strides = values.get("strides") or [1] * len(values["start_indices"])
        bounds = zip(values["start_indices"], values["limit_indices"], strides, strict=True)
        return ",".join(f"{a}:{b}" + (f":{step}" if step != 1 else "") for a, b, step in bounds)
    words = [described[key].text for key in ("class", "name") if _is_string(values.get(key))]
    if not words and len(calls) == 1 and calls[0].kind == "call" and calls[0].label != "body":
        words = [calls[0].label]
    for key in filter(values.__contains__, _INLINE):
        text = described[key].text
        if text not in ("None", "()"):
            compact = text if _is_string(values[key]) else text.replace(" ", "")
            words.append(f"{_SHORTER.get(key, key)}={compact}")
    if values.get("reverse") is True:
        words.append("reverse")
    return " ".join(words)[:LONGEST]


def _is_string(value: object) -> bool:
    """`isinstance` would ask the object itself for its class, which runs the user's code."""
    return issubclass(type(value), str)


def about_axes(dimension_numbers: Any) -> str:
    """Of a `dot_general`."""
    contracted, batched = dimension_numbers
    return f"contracts {_axis_pairs(*contracted)}; batches {_axis_pairs(*batched)}"


def _axis_pairs(left: Sequence[int], right: Sequence[int]) -> str:
    pairs = [f"lhs axis {a} with rhs axis {b}" for a, b in zip(left, right, strict=True)]
    return ", ".join(pairs) or "no axes"
