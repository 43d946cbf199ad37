"""JAX's configuration as it was during a trace, to be put back for the lowering."""

from __future__ import annotations

import enum
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from jaxpr_tui.tracing.internals import hooks

_PLAIN = (bool, int, str, enum.Enum, type(None))


def in_force() -> tuple[tuple[str, Any], ...]:
    """Those that a `with` can set."""
    holders = hooks.find("settings") or {}
    values = ((name, holder.value) for name, holder in list(holders.items()) if callable(holder))
    return tuple((name, value) for name, value in values if isinstance(value, _PLAIN))


@contextmanager
def restored(config: Iterable[tuple[str, Any]]) -> Iterator[None]:
    holders = hooks.find("settings") or {}
    with ExitStack() as stack:
        for name, value in config:
            if name in holders and holders[name].value != value:
                stack.enter_context(holders[name](value))
        yield
