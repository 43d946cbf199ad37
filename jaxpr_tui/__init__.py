"""A terminal explorer for JAX's traced programs.

`explore`, `save`, `trace`, `load` and `Trace` are the whole Python interface. Every submodule is
private.
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jaxpr_tui._api.traces import Trace

__all__ = ["Trace", "explore", "load", "save", "trace"]


def explore(fn_or_jaxpr: Any, /, *args: Any, **kwargs: Any) -> None:
    """Open the explorer on `fn_or_jaxpr(*args, **kwargs)`, and return when it is quit.

    Arrays and Python floats are traced, and every other leaf is static. Nothing is computed.
    A notebook shows a page, and without a terminal the text form is printed. If the trace fails,
    what was recorded up to the error is shown, and the error is then raised.
    """
    from jaxpr_tui._api.live import LiveTrace
    from jaxpr_tui._api.traces import Trace

    live = LiveTrace(fn_or_jaxpr, args, kwargs)
    Trace(live.program, live).explore()
    live.raise_its_error()


def save(path: str | os.PathLike[str], fn_or_jaxpr: Any, /, *args: Any, **kwargs: Any) -> None:
    """Trace as `explore` does, and write a snapshot that `jaxpr-tui PATH` opens."""
    from jaxpr_tui._api.live import LiveTrace
    from jaxpr_tui._api.traces import Trace

    live = LiveTrace(fn_or_jaxpr, args, kwargs)
    Trace(live.program, live).save(path)
    live.raise_its_error()


def trace(fn_or_jaxpr: Any, /, *args: Any, **kwargs: Any) -> Trace:
    """Trace as `explore` does, past JAX's caches, and give a `Trace` to ask questions of."""
    from jaxpr_tui._api.live import LiveTrace
    from jaxpr_tui._api.traces import Trace

    live = LiveTrace(fn_or_jaxpr, args, kwargs, is_afresh=True)
    live.raise_its_error()
    return Trace(live.program, live)


def load(path: str | os.PathLike[str], program: str | None = None) -> Trace:
    """Read a snapshot, without JAX. `program` chooses among several, as `--program` does."""
    from jaxpr_tui._api import traces

    return traces.load(os.fspath(path), program)


def __getattr__(name: str) -> Any:
    """The command imports this package too, and should not wait for what it does not need."""
    if name != "Trace":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from jaxpr_tui._api.traces import Trace

    return Trace
