"""The paths by which a function reaches the arrays that it has captured, such as a module's."""

from __future__ import annotations

import functools
import warnings
from collections import deque
from collections.abc import Iterator
from types import FunctionType, MethodType
from typing import Any

import jax
import numpy as np

from jaxpr_tui.tracing.jax_compat import arrays
from jaxpr_tui.tracing.python import objects
from jaxpr_tui.tracing.python.objects import is_a

_MOST_OBJECTS = 50_000
_LONGEST_CONTAINER = 1000  # A longer one is taken for a data set.


def is_made_from(const: Any, array: Any) -> bool:
    """JAX narrows a NumPy array of 64 bits, and captures the copy."""
    const = arrays.original(const)
    if const is array:
        return True
    if (
        not (type(array) is np.ndarray and is_a(const, np.ndarray))
        or array.dtype.kind not in "iufc"
    ):
        return False
    if const.shape != array.shape or const.dtype == array.dtype:
        return False
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return arrays.raw_bytes(array.astype(const.dtype)) == arrays.raw_bytes(const)


class CapturedArrays:
    def __init__(self, function: Any) -> None:
        found = [(path, value) for path, value in reachable(function) if arrays.is_array(value)]
        self._paths = {id(value): path for path, value in found}
        self._wide = [
            pair for pair in found if type(pair[1]) is np.ndarray and pair[1].itemsize >= 8
        ]

    def path_of(self, const: Any) -> str:
        """Empty if it is not known."""
        if path := self._paths.get(id(arrays.original(const))):
            return path
        return next((path for path, array in self._wide if is_made_from(const, array)), "")


def reachable(function: Any) -> Iterator[tuple[str, Any]]:
    """Each object once, under the path with the fewest steps from the function."""
    seen: dict[int, Any] = {}
    pending = deque([("self", function)])
    while pending and len(seen) < _MOST_OBJECTS:
        path, value = pending.popleft()
        if id(value) in seen or is_a(value, *objects.ATOMS):
            continue
        seen[id(value)] = value
        yield path, value
        if arrays.is_array(value):
            continue
        try:
            pending += list(_parts(path, value))
        except Exception:  # Flattening runs the user's code, and a path is only a help.
            continue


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
