"""Noting which libraries a target imports, so that a spare process can have them ready."""

from __future__ import annotations

import os
import sys
from types import FrameType
from typing import Any

from jaxpr_tui.protocol.messages import LibraryImport
from jaxpr_tui.tracing.python import code_owners, used_files
from jaxpr_tui.tracing.serving import user_statements


class ImportLog:
    """A finder that finds nothing. It is asked first, and so hears of every import."""

    def __init__(self) -> None:
        self.first_variables = dict(os.environ)
        self._heard: list[LibraryImport] = []
        self._has_stopped = False
        self._has_user_acted = False

    def start(self) -> None:
        if not self._has_stopped and self not in sys.meta_path:
            sys.meta_path.insert(0, self)

    def stop(self) -> tuple[LibraryImport, ...]:
        """Those that came to be modules of a library."""
        if self in sys.meta_path:
            sys.meta_path.remove(self)
        self._has_stopped = True
        return tuple({it.module: it for it in self._heard if is_of_a_library(it.module)}.values())

    def find_spec(self, name: str, _path: Any = None, _target: Any = None) -> None:
        """An import that could read what the user's code has done cannot be made ahead."""
        if self._has_user_acted or _is_inside_a_library(sys._getframe(1)):
            return
        self._has_user_acted = user_statements.may_have_acted()
        if not self._has_user_acted:
            self._heard.append(self.surroundings(name))

    def surroundings(self, name: str) -> LibraryImport:
        first, now = self.first_variables, dict(os.environ)
        changed = sorted(key for key in {*first, *now} if first.get(key) != now.get(key))
        path = tuple(str(it) for it in sys.path if it not in used_files.directories)
        return LibraryImport(name, tuple((key, now.get(key)) for key in changed), path, os.getcwd())


def is_of_a_library(name: str) -> bool:
    path = code_owners.file_of(sys.modules.get(name))
    return path != "" and code_owners.owner(path) in ("library", "jax")


def _is_inside_a_library(frame: FrameType | None) -> bool:
    """Whether the body of a module is running that is neither the user's nor a main one."""
    while frame is not None:
        code = frame.f_code
        is_body = code.co_name == "<module>" and frame.f_globals.get("__name__") != "__main__"
        if is_body and code_owners.owner(code.co_filename) != "user":
            return True
        frame = frame.f_back
    return False
