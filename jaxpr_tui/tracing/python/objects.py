"""Looking into any Python object without running its code: no `==`, `repr`, `hash` or property."""

from __future__ import annotations

import functools
import sys
from contextlib import suppress
from types import FunctionType, MemberDescriptorType
from typing import Any

from jaxpr_tui.tracing.python import code_owners

ATOMS = (bool, int, float, complex, str, bytes, type(None), type(...))
_PRINTABLE = {"numpy", "ml_dtypes", "fractions", "decimal", "datetime", "pathlib", "uuid", "re"}


def is_a(value: Any, *kinds: type) -> bool:
    """`isinstance` would ask the object for its `__class__`."""
    return issubclass(type(value), kinds)


def overrides(value: Any, method: str, base: type = object) -> bool:
    return getattr(type(value), method) is not getattr(base, method)


def package_of(kind: Any) -> str:
    return str(getattr(kind, "__module__", None)).partition(".")[0]


def is_jax_own(value: Any) -> bool:
    return package_of(type(value)) in ("jax", "jaxlib")


def is_printable(value: Any) -> bool:
    """Whether its `repr` is known to be harmless, and to say all that there is to it."""
    return type(value) in (range, slice) or package_of(type(value)) in _PRINTABLE


def atom_text(value: Any) -> str:
    """The `repr` of its built-in type, whatever a subclass makes of that."""
    base: Any = next(kind for kind in ATOMS if is_a(value, kind))
    if base is int and int.bit_length(value) > 4096:  # Python refuses to print it in decimal.
        return hex(value)
    return str(base.__repr__(value))


def is_users_class(kind: type) -> bool:
    if kind.__module__ == "__main__":
        return True
    path = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return path is not None and code_owners.owner(path) == "user"


def is_users_function(value: Any) -> bool:
    return type(value) is FunctionType and code_owners.owner(value.__code__.co_filename) == "user"


def users_methods(kind: type) -> list[Any]:
    members = (member for base in kind.__mro__ for member in vars(base).values())
    functions = (m.__func__ if is_a(m, staticmethod, classmethod) else m for m in members)
    return list(filter(is_users_function, functions))


def fields_of(value: Any) -> list[tuple[str, Any]]:
    """What an instance stores, without what it has merely cached."""
    kind, stored = type(value), {}
    for base in reversed(kind.__mro__):
        if "__slots__" not in vars(base):
            continue
        for name, slot in vars(base).items():
            if type(slot) is MemberDescriptorType:
                with suppress(AttributeError):  # The slot is empty.
                    stored[name] = slot.__get__(value)
    with suppress(AttributeError):
        stored.update(object.__getattribute__(value, "__dict__"))
    if declared := getattr(kind, "__dataclass_fields__", None):
        return [(name, stored[name]) for name in declared if name in stored]
    return [(name, part) for name, part in stored.items() if not _is_cache(kind, name)]


def _is_cache(kind: type, name: str) -> bool:
    if name.startswith("__") or name.strip("_") in ("hash", "cache"):
        return True
    return any(type(vars(base).get(name)) is functools.cached_property for base in kind.__mro__)


def closure_of(function: Any) -> dict[str, Any]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # The variable is not bound yet.
            values[name] = cell.cell_contents
    return values
