"""The paths by which a function reaches the arrays that it has captured, such as a module's."""

from __future__ import annotations

import functools
from collections import deque
from collections.abc import Iterator
from types import FunctionType, MethodType
from typing import Any

import jax

from jaxpr_tui.tracing.jax_compat import arrays
from jaxpr_tui.tracing.python import objects
from jaxpr_tui.tracing.python.objects import is_a

_MOST_OBJECTS = 50_000
_LONGEST_CONTAINER = 1000  # A longer one is taken for a data set.


def captured_paths(function: Any) -> dict[int, str]:
    """By the id of each array. The path with the fewest steps from the function wins."""
    paths: dict[int, str] = {}
    seen: dict[int, Any] = {}
    pending = deque([("self", function)])
    while pending and len(seen) < _MOST_OBJECTS:
        path, value = pending.popleft()
        if id(value) in seen or is_a(value, *objects.ATOMS):
            continue
        seen[id(value)] = value
        if arrays.is_array(value):
            paths[id(value)] = path
            continue
        try:
            pending += list(_parts(path, value))
        except Exception:  # Flattening runs the user's code, and a path is only a help.
            continue
    return paths


def _parts(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    if type(value) is FunctionType:
        yield from objects.closure_of(value).items()
        if objects.is_users_function(value):
            known = value.__globals__
            yield from ((name, known[name]) for name in value.__code__.co_names if name in known)
    elif type(value) is MethodType:
        yield from ((path, value.__self__), (path, value.__func__))
    elif type(value) is functools.partial:
        yield from ((path, value.func), *value.keywords.items())
    elif objects.is_jax_own(value) and callable(value) and hasattr(value, "__wrapped__"):
        yield path, value.__wrapped__
    elif not (is_a(value, list, tuple, dict) and len(value) > _LONGEST_CONTAINER):
        children = jax.tree_util.tree_leaves_with_path(value, lambda part: part is not value)
        if not children or children[0][1] is not value:
            yield from ((path + jax.tree_util.keystr(key), child) for key, child in children)
        elif objects.is_users_class(type(value)):
            yield from ((f"{path}.{name}", field) for name, field in objects.fields_of(value))
