"""Any value as a short text for people: functions by name, and records by their fields."""

from __future__ import annotations

import enum
import functools
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

import jax
import numpy as np

from jaxpr_tui.tracing.convert.fingerprints import Fingerprint, fingerprint
from jaxpr_tui.tracing.jax_compat import avals, jaxprs, wrappers
from jaxpr_tui.tracing.python import code_owners, objects
from jaxpr_tui.tracing.python.objects import is_a

_DEEPEST = 5
_MOST_ITEMS = 700  # No text that is kept has room for more.
_FUNCTIONS = (FunctionType, MethodType, BuiltinFunctionType, functools.partial, np.ufunc)


def is_function(value: Any) -> bool:
    if is_a(value, *_FUNCTIONS):
        return True
    is_wrapper = callable(value) or wrappers.is_wrapped_function(value)
    return objects.is_jax_own(value) and is_wrapper and not isinstance(value, jax.sharding.Mesh)


def function_of(value: Any, known: Fingerprint | None = None) -> tuple[str, str] | None:
    """The name and `file:line` of a function, or of the user's function inside JAX's wrappers."""
    if not is_function(value):
        return None
    found = (known or fingerprint(value)).functions
    function = next(filter(objects.is_users_function, found), None)
    if function is None and objects.is_jax_own(value) and (recorded := jaxprs.function_of(value)):
        return recorded
    function = function or next(iter(found), value)
    while is_a(function, functools.partial):
        function = function.func
    if (code := getattr(function, "__code__", None)) is None:
        return str(getattr(function, "__name__", type(function).__name__)), ""
    if code_owners.owner(code.co_filename) == "jax":
        # `save_only_these_names` says more than the `policy` that it returns.
        maker = function.__qualname__.partition(".<locals>")[0]
        return function.__name__ if "." in maker else maker, ""
    return function.__name__, f"{code.co_filename}:{code.co_firstlineno}"


def text_of(value: Any, depth: int = _DEEPEST) -> str:
    if is_a(value, enum.Enum):
        return str(value._name_)
    if is_a(value, *objects.ATOMS):
        return str.__str__(value) if is_a(value, str) else objects.atom_text(value)
    if jaxprs.is_jaxpr(value):
        return "‹body›"
    if depth == 0:
        return "…"
    if is_a(value, tuple, list) and not (objects.is_jax_own(value) and _has_own_text(value)):
        return _sequence_text(value, depth - 1)
    if is_a(value, set, frozenset):
        return f"{{{', '.join(sorted(text_of(member, depth - 1) for member in value))}}}"
    if is_a(value, dict):
        items = list(dict.items(value))[:_MOST_ITEMS]
        pairs = (f"{text_of(key, depth - 1)}: {text_of(part, depth - 1)}" for key, part in items)
        return f"{{{', '.join(pairs)}}}"
    if is_a(value, type, ModuleType):
        return str(value.__name__)
    if function := function_of(value):
        return function[0]
    if is_a(value, np.ndarray):
        return _array_text(value)
    if objects.is_printable(value):
        return str(value)
    if objects.is_jax_own(value) and (text := _jax_text(value, depth)):
        return text
    return _record_text(value, depth - 1)


def _has_own_text(sequence: Any) -> bool:
    return not hasattr(sequence, "_fields") and objects.overrides(sequence, "__repr__", tuple)


def _array_text(array: Any) -> str:
    if array.ndim or (elements := avals.contents(array)) is None:
        return f"array {array.dtype}{list(array.shape)}"
    return elements


def _jax_text(value: Any, depth: int) -> str:
    """Empty for a record, which reads better by its fields."""
    if isinstance(value, jax.Array):
        return _array_text(value)
    if isinstance(value, jax.core.AbstractValue):
        return avals.aval_text(value)
    if wrappers.is_treedef(value):
        return _tree_text(value, depth)
    if isinstance(value, jax.sharding.NamedSharding) and not value.mesh.empty:
        return avals.sharding_text(value)
    if wrappers.is_exported(value):
        return f"Exported({value.fun_name})"
    if (held := wrappers.contents(value)) is not None:
        return text_of(held[0], depth - 1)
    is_record = hasattr(type(value), "__dataclass_fields__")
    has_text = objects.overrides(value, "__repr__") and not is_record
    if not (has_text or objects.overrides(value, "__str__")):
        return ""
    # An object's text must not carry a large array into a snapshot.
    with np.printoptions(threshold=8, edgeitems=1):
        return avals.without_addresses(str(value))


def _tree_text(tree: Any, depth: int) -> str:
    """JAX's own text would print the static data of each node with the user's `repr`."""
    if tree.node_data() is None:
        return "*"
    kind, data = tree.node_data()
    if kind is type(None):
        return "None"
    parts = [_tree_text(child, depth - 1) if depth > 0 else "…" for child in tree.children()]
    if kind is dict:
        pairs = (f"{text_of(key, 1)}: {part}" for key, part in zip(data, parts, strict=True))
        return f"{{{', '.join(pairs)}}}"
    if kind is list:
        return f"[{', '.join(parts)}]"
    return _tuple_text(parts) if kind is tuple else f"{kind.__name__}({', '.join(parts)})"


def _tuple_text(parts: list[str]) -> str:
    return f"({parts[0]},)" if len(parts) == 1 else f"({', '.join(parts)})"


def _sequence_text(items: Any, depth: int) -> str:
    texts = [text_of(item, depth) for item in items]
    if names := getattr(type(items), "_fields", None):
        texts = [f"{name}={text}" for name, text in zip(names, texts, strict=True)]
    elif len(texts) > 3 and len(set(texts)) == 1 and not texts[0].isdigit():
        return f"({texts[0]},) × {len(texts)}"
    return _tuple_text(texts)


def _record_text(value: Any, depth: int) -> str:
    name = type(value).__name__
    if next(jaxprs.search(value, ""), None):
        return f"‹{name} with bodies›"
    fields = objects.fields_of(value)[:_MOST_ITEMS]
    parts = [f"{field.lstrip('_')}={text_of(part, depth)}" for field, part in fields]
    return f"{name}({', '.join(parts)})" if parts else name
