"""Whose code a file is: the user's, an installed library's, or machinery that is never shown."""

from __future__ import annotations

import os
import sys
from functools import cache
from types import ModuleType
from typing import Literal

Owner = Literal["user", "library", "jax", "python", "tool"]
EXPRESSION_FILE = "<command line>"

_PACKAGE = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
_STDLIB = os.path.dirname(os.__file__)
# The Pallas kernels that come with JAX are code to read, and not machinery.
_KERNELS = os.path.join("", "jax", "experimental", "pallas", "ops", "")
_DEMOS = os.path.join(_PACKAGE, "demos")
_claimed: set[str] = set()
# The text that Python compiled, which a later edit of the file does not change.
loaded_text: dict[str, str] = {}


def claim(path: str | None) -> None:
    """Count a file or directory as the user's even though it is installed."""
    if path:  # A built-in module has none, and every path would be within an empty one.
        _claimed.add(path)
        owner.cache_clear()


def _within(path: str, place: str) -> bool:
    return path == place or path.startswith(place + os.sep)


def is_users_line(path: str) -> bool:
    return path != EXPRESSION_FILE and owner(path) == "user"


def file_of(module: object) -> str:
    # `getattr` could make a lazy module import something.
    path = getattr(module, "__dict__", {}).get("__file__")
    return path if isinstance(path, str) else ""


def is_users_module(module: ModuleType) -> bool:
    path = file_of(module)
    return path != "" and owner(path) == "user"


def is_plainly_installed(path: str) -> bool:
    """Quicker than `owner`, for thousands of files."""
    return ("-packages" + os.sep in path or path.startswith(_STDLIB)) and not any(
        path.startswith(place) for place in _claimed
    )


@cache
def owner(path: str) -> Owner:
    if path.startswith("<"):
        return "python" if path.startswith(("<frozen", "<@", "<attrs")) else "user"
    path = os.path.abspath(path)
    if _KERNELS in path:
        return "library"
    for name in ("jax", "jaxlib"):
        if any(_within(path, place) for place in getattr(sys.modules.get(name), "__path__", ())):
            return "jax"
    if _within(path, _PACKAGE):  # A demo, taken as a module, claims this whole package.
        return "user" if _within(path, _DEMOS) or path in _claimed else "tool"
    if any(_within(path, place) for place in _claimed):
        return "user"
    if {"site-packages", "dist-packages"} & set(path.split(os.sep)):
        return "library"
    return "python" if _within(path, _STDLIB) else "user"
