"""An equation's primitive and params, in a form that a person can read."""

from __future__ import annotations

import enum
import functools
import re
from typing import Any

import jax
import numpy as np

from jaxpr_tui.program.errors import short_path
from jaxpr_tui.program.model import Call, Operation, Param
from jaxpr_tui.tracing.avals import aval_text, describe_aval, sharding_text
from jaxpr_tui.tracing.internals import jaxprs

_MAX_TEXT = 2000
_INLINE = (
    *("length", "axes", "axis", "axis_name", "dimension", "dimensions", "permutation", "y", "k"),
    *("broadcast_dimensions", "sizes", "slice_sizes", "window_dimensions", "window_strides", "fmt"),
)
_SHORTER = {"broadcast_dimensions": "dims", "dimensions": "dims", "window_dimensions": "window"}


def describe_operation(equation: Any, calls: tuple[Call, ...]) -> Operation:
    name, params = equation.primitive.name, jaxprs.params_of(equation)
    described = [
        Param(key, _text(value)[:_MAX_TEXT], _place(value)) for key, value in params.items()
    ]
    contraction = None
    if name == "dot_general" and "dimension_numbers" in params:
        contracted, batched = params["dimension_numbers"]
        contraction = 0, tuple(map(int, contracted[0]))
        note = f"contracts {_axis_pairs(*contracted)}; batches {_axis_pairs(*batched)}"
        described = [
            p._replace(note=note) if p.name == "dimension_numbers" else p for p in described
        ]
    elif name == "conv_general_dilated" and "dimension_numbers" in params:
        contraction = 1, tuple(map(int, params["dimension_numbers"].rhs_spec[1:]))
    effects, writes = jaxprs.effects_of(equation)
    summary = _summary(name, params, calls)
    return Operation(name, summary, tuple(described), effects, writes, calls, contraction)


def _axis_pairs(left: Any, right: Any) -> str:
    pairs = [f"lhs axis {a} with rhs axis {b}" for a, b in zip(left, right, strict=True)]
    return ", ".join(pairs) or "no axes"


def _compact(value: Any) -> str:
    return _text(value) if isinstance(value, str) else _text(value).replace(" ", "")


def _summary(name: str, params: dict[str, Any], calls: tuple[Call, ...]) -> str:
    if name == "dot_general" and "dimension_numbers" in params:
        return " ".join(
            f"{label}={','.join(map(str, left))}·{','.join(map(str, right))}"
            for label, (left, right) in zip(
                ("sum", "batch"), params["dimension_numbers"], strict=True
            )
            if len(left)
        )
    if name == "slice" and {"start_indices", "limit_indices"} <= params.keys():
        strides = params.get("strides") or [1] * len(params["start_indices"])
        bounds = zip(params["start_indices"], params["limit_indices"], strides, strict=True)
        return ",".join(f"{a}:{b}" + (f":{step}" if step != 1 else "") for a, b, step in bounds)
    if name == "convert_element_type" and "new_dtype" in params:
        return str(describe_aval(jax.core.ShapedArray((), params["new_dtype"])).dtype)
    words = [params[key] for key in ("class", "name") if isinstance(params.get(key), str)]
    if not words and len(calls) == 1 and calls[0].kind == "call" and calls[0].label != "body":
        words = [calls[0].label]
    for key in _INLINE:
        if key in params and (text := _compact(params[key])) not in ("None", "()"):
            words.append(f"{_SHORTER.get(key, key)}={text}")
    return " ".join(words + ["reverse"] * (params.get("reverse") is True))[:200]


def _function(value: Any) -> tuple[str, str] | None:
    """The name and place of a rule or a callback."""
    if not jaxprs.is_jaxpr(value) and (recorded := jaxprs.function_of(value)):
        return recorded
    while isinstance(value, functools.partial):
        value = value.func
    value = getattr(value, "callback_func", value)
    code = getattr(value, "__code__", None)
    if code is None:
        return None
    is_jax_own = str(value.__module__).startswith("jax.")
    return value.__name__, "" if is_jax_own else f"{code.co_filename}:{code.co_firstlineno}"


def _place(value: Any) -> str:
    function = _function(value)
    return f"at {short_path(function[1])}" if function and function[1] else ""


def _text(value: Any) -> str:
    if value is None or type(value) in (int, float, bool, str):
        return str(value)
    if jaxprs.is_jaxpr(value):
        return "‹body›"
    if isinstance(value, (tuple, list)):
        return _sequence_text(value)
    if isinstance(value, (set, frozenset)):
        return f"{{{', '.join(sorted(map(_text, value)))}}}"
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, (np.ndarray, jax.Array)) and value.ndim:
        return f"array {value.dtype}{list(value.shape)}"
    if isinstance(value, jax.core.AbstractValue):
        return aval_text(value)
    if function := _function(value):
        return function[0]
    if next(jaxprs.search(value, ""), None):
        return f"‹{type(value).__name__} with bodies›"
    return sharding_text(value) or _own_text(value)


def _sequence_text(items: Any) -> str:
    texts = list(map(_text, items))
    if hasattr(items, "_fields"):
        texts = [f"{name}={text}" for name, text in zip(items._fields, texts, strict=True)]
    elif len(texts) > 3 and len(set(texts)) == 1 and not texts[0].isdigit():
        return f"({texts[0]},) × {len(texts)}"
    return f"({', '.join(texts)}{',' * (len(texts) == 1)})"


def _own_text(value: Any) -> str:
    try:
        # An object's text must not carry a large array into a snapshot.
        with np.printoptions(threshold=8, edgeitems=1):
            text = str(value)
    except Exception:  # This runs the user's `__str__`.
        return f"‹{type(value).__name__}, which cannot be printed›"
    return re.sub(r" (object )?at 0x[0-9a-f]+", "", text)
