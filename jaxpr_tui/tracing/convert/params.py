"""An equation's primitive and params, in a form that a person can read and a diff can compare."""

from __future__ import annotations

import enum
import keyword
import re
from typing import Any

import jax
import numpy as np

from jaxpr_tui.program import summaries
from jaxpr_tui.program.errors import short_path
from jaxpr_tui.program.limits import MAX_PARAM_TEXT
from jaxpr_tui.program.model import Call, Operation, Param
from jaxpr_tui.tracing.convert.fingerprints import fingerprint
from jaxpr_tui.tracing.convert.value_text import function_of, is_function, text_of
from jaxpr_tui.tracing.jax_compat import jaxprs, kernels, products, wrappers
from jaxpr_tui.tracing.jax_compat.avals import describe_aval, unknown
from jaxpr_tui.tracing.python import objects, private_strings
from jaxpr_tui.tracing.python.objects import is_a

_NAMES = re.compile(r"ax[ie]s|platforms|^(name|class)$")


class KnownParams:
    """Describes each value once. Equations differ in one param, and share all the others."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, bool, object], tuple[Param, object]] = {}

    def describe(self, name: str, value: Any, runs_later: bool) -> Param:
        key = name, runs_later, _identity(value)
        if key not in self._known:
            # Keeping the value keeps its id from being used again.
            self._known[key] = describe_param(name, value, runs_later), value
        return self._known[key][0]


def _identity(value: Any) -> object:
    """JAX makes shapes anew for each equation, and new tuples of the same shardings."""
    if _is_axes(value):
        return repr(value)
    return tuple(map(id, value)) if type(value) is tuple else id(value)


def _is_axes(value: Any, depth: int = 3) -> bool:
    if type(value) is tuple:
        return depth > 0 and all(_is_axes(part, depth - 1) for part in value)
    return type(value) in (int, bool)


def describe_operation(
    equation: Any, calls: tuple[Call, ...], context: tuple[Param, ...], known: KnownParams
) -> Operation:
    name = str(equation.primitive.name)
    try:
        params = jaxprs.params_of(equation)
        effects, writes = jaxprs.effects_of(equation)
    except Exception as error:  # A library defines its own primitives and effects.
        lost = Param("params", unknown(error), unread=("its value",))
        return Operation(name, params=(lost,), calls=calls, arithmetic="uncounted")
    described = {
        key: known.describe(key, value, runs_later=name.endswith("callback"))
        for key, value in params.items()
    }
    if "class" in described and (high_level := jaxprs.high_level(equation)) is not None:
        # What a hijax primitive computes is in the methods of its class.
        code = describe_param("class", objects.users_methods(type(high_level)))
        described["class"] = code._replace(text=described["class"].text)
    operation = Operation(name, "", (), effects, writes, calls, context=context)
    try:
        operation = products.with_cost(operation, equation)
        if name == "dot_general":
            note = summaries.about_axes(params["dimension_numbers"])
            described["dimension_numbers"] = described["dimension_numbers"]._replace(note=note)
        if name == "pallas_call":
            note = kernels.blocks(params["grid_mapping"])[:MAX_PARAM_TEXT]
            described["grid_mapping"] = described["grid_mapping"]._replace(note=note)
        summary = _summary(name, params, described, calls)
    except (AttributeError, LookupError, TypeError, ValueError):
        # It has the name of one of JAX's primitives, with other params than we know of.
        operation, summary = operation._replace(contraction=None, arithmetic="uncounted"), ""
    return operation._replace(summary=summary, params=tuple(described.values()))


def describe_param(name: str, value: Any, runs_later: bool = False) -> Param:
    try:
        if wrappers.is_tree_of_counts(name, value):
            return Param(name, wrappers.counts_text(name, value), digest=fingerprint(value).digest)
        found = fingerprint(value, runs_later) if is_function(value) else None
        function = function_of(value, found)
        text = function[0] if function else text_of(value)
        strings = () if function else _free_text(name, value, text)
        if len(text) <= MAX_PARAM_TEXT and _is_exact(value):
            return Param(name, text, strings=strings)
        place = f"at {short_path(function[1])}" if function and function[1] else ""
        found = found or fingerprint(value, runs_later)
        return Param(name, text[:MAX_PARAM_TEXT], place, found.digest, found.unread, strings)
    except Exception as error:  # A param can be any object at all.
        return Param(name, unknown(error), unread=("its value",))


def _free_text(name: str, value: Any, text: str) -> tuple[str, ...]:
    """The strings in a param, but for JAX's own options and the names of axes and functions."""
    is_option = type(value) is str and value.isidentifier() and name != "fmt"
    if is_option or name == "np_printoptions" or _is_axes(value) or _NAMES.search(name):
        return ()
    found = private_strings.strings_in([value], wrappers.contents)
    return tuple(dict.fromkeys(string for string in found if string and string in text))


def describe_context(equation: Any) -> tuple[Param, ...]:
    return tuple(describe_param(*setting) for setting in jaxprs.context_of(equation).items())


def _is_exact(value: Any, depth: int = 4) -> bool:
    """Whether no other value that matters to JAX has the same text."""
    if type(value) is str:
        return value.isidentifier() and not keyword.iskeyword(value) and value not in ("nan", "inf")
    if is_a(value, tuple):
        return depth > 0 and all(_is_exact(part, depth - 1) for part in value)
    is_number = type(value) in (int, float, bool, type(None))
    return is_number or is_a(value, np.dtype, np.integer, enum.Enum) or jaxprs.is_jaxpr(value)


def _summary(
    name: str, params: dict[str, Any], described: dict[str, Param], calls: tuple[Call, ...]
) -> str:
    if name == "convert_element_type" and "new_dtype" in params:
        return str(describe_aval(jax.core.ShapedArray((), params["new_dtype"])).dtype)
    if name == "pallas_call" and "grid_mapping" in params:
        return kernels.summary(params["grid_mapping"])[: summaries.LONGEST]
    return summaries.summary(name, params, described, calls)
