"""IPython: the names of its cells."""

from __future__ import annotations

import linecache
import sys


def cells() -> list[str]:
    return list(filter(cell_name, list(linecache.cache))) if "IPython" in sys.modules else []


def cell_name(path: str) -> str | None:
    """IPython compiles each cell under the name of a file that does not exist."""
    ipython = sys.modules.get("IPython")
    compiler = getattr(getattr(ipython, "get_ipython", lambda: None)(), "compile", None)
    label = getattr(compiler, "format_code_name", lambda _path: None)(path)
    return f"<{label[1]}>" if label else None
