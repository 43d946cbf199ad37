"""Telling --watch which of the user's files a trace depends on, as soon as that is known."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable

listeners: list[Callable[[tuple[str, ...]], None]] = []
directories: list[str] = []  # Those that were put on `sys.path` for the user's modules.


def note(*paths: str) -> None:
    for listener in listeners:
        listener(paths)


def note_missing(name: str) -> None:
    """Tell where a module that was not found would be, if the user were to write it."""
    parent, _, last = name.rpartition(".")
    package = getattr(sys.modules.get(parent), "__path__", ())
    stems = [os.path.join(directory, last) for directory in package or directories]
    note(*(stem + suffix for stem in stems for suffix in (".py", "", "/__init__.py")))


def note_failed_import(error: ImportError) -> None:
    # `from package import module` fails as if the module were any other name.
    member = re.match(r"cannot import name '(\w+)'", str(error.msg))
    if isinstance(error.name, str):
        note_missing(f"{error.name}.{member[1]}" if member else error.name)
