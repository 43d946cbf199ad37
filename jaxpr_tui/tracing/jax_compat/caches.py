"""Keeping our compiles out of the user's persistent compilation cache.

That cache ignores names, so it could hand us an executable without tags, or the user one with
them. JAX decides only once whether it is on, so no setting can turn it off for a while.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from jaxpr_tui.tracing.jax_compat import hooks

_lock = threading.Lock()
_threads: list[int] = []  # Those that are inside `bypassed`.
_hook = ExitStack()


def _wrap(is_used: Any) -> Any:
    return lambda *args: threading.get_ident() not in _threads and is_used(*args)


@contextmanager
def bypassed() -> Iterator[None]:
    """For the calling thread."""
    with _lock:
        if not _threads:
            _hook.enter_context(hooks.wrapped("cache", _wrap))
        _threads.append(threading.get_ident())
    try:
        yield
    finally:
        with _lock:
            _threads.remove(threading.get_ident())
            if not _threads:
                _hook.close()
