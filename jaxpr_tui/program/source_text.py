"""Reading a Python file the way Python does, and telling whether it has changed."""

from __future__ import annotations

import ast
import hashlib
import linecache
import os
import tokenize
import warnings
from functools import lru_cache

from jaxpr_tui.program.limits import MAX_SOURCE_BYTES
from jaxpr_tui.program.model import SourceFile

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


def read_source(path: str) -> str | None:
    """Honours a byte-order mark and a coding line, and turns every line ending into LF."""
    try:
        if not os.path.isfile(path) or os.path.getsize(path) > MAX_SOURCE_BYTES:
            return None
        with tokenize.open(path) as file:
            return file.read()
    except (OSError, SyntaxError, ValueError):
        return None


def read_code(path: str) -> str:
    """Also that of a notebook's cell or of a file in a zip, which linecache holds."""
    return read_source(path) or "".join(linecache.getlines(path))


def parsed(text: str) -> ast.Module | None:
    """None for an excerpt that is not whole, a cell with magics, or the code of a newer Python."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):
        return None


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def traced_text(file: SourceFile) -> tuple[str | None, str]:
    """The text that was traced, if it can be had, and what to say about the file on disk."""
    if file.text is not None and not file.digest:  # It is for a reader who has no such file.
        return file.text, ""
    try:
        status = os.stat(file.path)
    except (OSError, ValueError):
        if file.text is None:
            return None, "The source is missing."
        if file.path.startswith("<"):  # A notebook's cell, say, which never was a file.
            return file.text, ""
        copy = "a copy of its traced functions" if file.is_excerpt else "a copy"
        return file.text, f"The file is missing; this is {copy}."
    text, fingerprint = _on_disk(file.path, status.st_mtime_ns, status.st_size)
    if fingerprint == file.digest and text is not None:
        return text, ""
    if file.text is not None:
        return file.text, "The file has changed since the trace; this is the text that was traced."
    if file.digest:
        return None, "The file has changed since the trace."
    return None, "The source is missing."


@lru_cache(maxsize=64)
def _on_disk(path: str, *_version: int) -> tuple[str | None, str]:
    text = read_source(path)
    return text, digest(text) if text else ""


@lru_cache(maxsize=64)
def lines_of(text: str) -> list[str]:
    """Split as Python counts lines, which `splitlines` does not."""
    return text.removesuffix("\n").split("\n")


def traced_line(file: SourceFile, number: int) -> str | None:
    text = traced_text(file)[0]
    lines = lines_of(text or "")
    return lines[number - 1] if text and 1 <= number <= len(lines) else None
