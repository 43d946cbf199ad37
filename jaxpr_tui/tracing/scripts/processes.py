"""Noticing that a script has started other processes that may use JAX, which are not watched."""

import mmap
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from jaxpr_tui.tracing.jax_compat import hooks, self_checks

# Each of these is imported when a process is started in its way, and not before.
_STARTERS = ("popen_spawn_posix", "popen_forkserver", "popen_loky_posix")
_MAY_BE_PYTHON = re.compile(r"python[\d.]*\b|\.py\b|\.sh\b|\b(uvx?|pytest|make|srun|mpirun)\b")


class OtherProcesses:
    def __init__(self) -> None:
        self._process = os.getpid()
        self._has_started_python = False
        self._fork_used_jax = mmap.mmap(-1, 1)  # A fork inherits it, and the hooks.

    @contextmanager
    def noticing(self) -> Iterator[None]:
        with (
            hooks.replaced(subprocess.Popen, "_execute_child", lambda f: self._wrap(f, 1)),
            hooks.replaced(os, "system", lambda f: self._wrap(f, 0)),
        ):
            yield

    def _wrap(self, start: Any, position: int) -> Any:
        def noticed(*args: Any, **options: Any) -> Any:
            with suppress(Exception):  # What is wrong with the command is for Python to say.
                self._has_started_python |= _may_use_jax(args[position])
            try:
                return start(*args, **options)
            except BaseException as error:
                hooks.drop_own_frames(error)
                raise

        return noticed

    def note_jax(self) -> None:
        """JAX is at work in the calling process."""
        if os.getpid() != self._process:
            self._fork_used_jax[0] = 1

    def reason(self) -> str:
        """Why some of the script's work may not have been seen. Empty if there is none."""
        if self._fork_used_jax[0]:
            return "The script used JAX in a process that it forked, which was not watched."
        has_workers = any(name.endswith(_STARTERS) for name in list(sys.modules))
        if has_workers or self._has_started_python:
            return "The script started other Python processes, which were not watched."
        return ""


def _may_use_jax(command: Any) -> bool:
    """A tool such as git does not, and a script of any language may."""
    is_line = isinstance(command, (str, bytes, os.PathLike))
    words = os.fsdecode(command).split() if is_line else list(map(os.fsdecode, command))
    if self_checks.BOOT in words:
        return False
    if _MAY_BE_PYTHON.search(os.path.basename(words[0]) if _is_tool(words) else " ".join(words)):
        return True
    with open(shutil.which(words[0]) or os.devnull, "rb") as file:
        return file.read(2) == b"#!"


def _is_tool(words: list[str]) -> bool:
    """Whether it only reads the files that it is given, so that their names say nothing."""
    return os.path.basename(words[0]) in ("git", "file", "ptxas", "nvlink", "cp", "cat")
