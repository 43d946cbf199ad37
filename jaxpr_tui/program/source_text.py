"""Reading a Python file the way Python does, and telling whether it has changed."""

from __future__ import annotations

import hashlib
import os
import tokenize

from jaxpr_tui.program.limits import MAX_SOURCE_BYTES


def read_source(path: str) -> str | None:
    """Honours a byte-order mark and a coding line, and turns every line ending into LF."""
    try:
        if not os.path.isfile(path) or os.path.getsize(path) > MAX_SOURCE_BYTES:
            return None
        with tokenize.open(path) as file:
            return file.read()
    except (OSError, SyntaxError, ValueError):
        return None


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
