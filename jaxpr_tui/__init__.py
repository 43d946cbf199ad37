"""A terminal explorer for JAX's traced programs.

`explore` and `save` are the whole Python interface. Every submodule is private.
"""

from __future__ import annotations

import os
from typing import Any

__all__ = ["explore", "save"]


def explore(fn_or_jaxpr: Any, /, *args: Any, **kwargs: Any) -> None:
    """Open the explorer on `fn_or_jaxpr(*args, **kwargs)`, and return when it is quit.

    Arrays and Python floats are traced, and every other leaf is static. Nothing is computed.
    Without a terminal, the text form is printed. If the trace fails, what was recorded up to
    the error is shown, and the error is then raised.
    """
    from jaxpr_tui import _live

    _live.explore(fn_or_jaxpr, args, kwargs)


def save(path: str | os.PathLike[str], fn_or_jaxpr: Any, /, *args: Any, **kwargs: Any) -> None:
    """Trace as `explore` does, and write a snapshot that `jaxpr-tui PATH` opens."""
    from jaxpr_tui import _live

    _live.save(os.fspath(path), fn_or_jaxpr, args, kwargs)
