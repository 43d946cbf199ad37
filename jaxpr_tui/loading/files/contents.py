"""The bytes of a file or of a pipe, up to the limit."""

from __future__ import annotations

import os
import stat
import sys
from functools import cache

from jaxpr_tui.program.errors import UserError, user_error
from jaxpr_tui.program.limits import MAX_FILE_BYTES

STDIN = "-"
_SUFFIXES = (".jaxprz", ".txt", ".pb", ".hlo", ".jaxpr")


def names_a_file(path: str) -> bool:
    """And not a Python target. With one of the usual suffixes it need not exist."""
    if os.path.isdir(path):
        return not os.path.isfile(os.path.join(path, "__init__.py"))
    if os.path.isfile(path) or is_pipe(path):
        return not path.endswith(".py")
    name = os.path.basename(path).lower()
    return name.endswith(_SUFFIXES[0]) or (name.endswith(_SUFFIXES) and ":" not in name)


def is_pipe(path: str) -> bool:
    try:
        return path == STDIN or stat.S_ISFIFO(os.stat(path).st_mode)
    except (OSError, ValueError):
        return False


def contents(path: str) -> bytes:
    try:
        if is_pipe(path):
            data = _of_pipe(path)
        elif os.path.getsize(path) > MAX_FILE_BYTES:
            raise _too_large(path)
        else:
            data = _of_file(path)
    except OSError as error:
        raise user_error(f"Cannot read {path}: {error.strerror}.", "Check the path.") from None
    if len(data) > MAX_FILE_BYTES:
        raise _too_large(path)
    return data


def _of_file(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read(MAX_FILE_BYTES + 1)


@cache
def _of_pipe(path: str) -> bytes:
    """It can be read only once, and the UI must have it before it takes the terminal."""
    if path != STDIN:
        return _of_file(path)
    if sys.stdin is None or sys.stdin.isatty():
        raise user_error("Nothing is piped in.", "Write: python model.py | jaxpr-tui -")
    return sys.stdin.buffer.read(MAX_FILE_BYTES + 1)


def _too_large(path: str) -> UserError:
    return user_error(
        f"{shown(path)} is larger than the limit of {MAX_FILE_BYTES:,} bytes.",
        "Cut out the part that holds the program.",
    )


def shown(path: str) -> str:
    return "The input" if path == STDIN else path
