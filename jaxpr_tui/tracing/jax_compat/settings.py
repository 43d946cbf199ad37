"""JAX's configuration as it was during a trace, to be put back for the lowering."""

from __future__ import annotations

import enum
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from itertools import count
from typing import Any

import jax

from jaxpr_tui.tracing.jax_compat import hooks, private_names

_PLAIN = (bool, int, str, enum.Enum, type(None))
_unused_numbers = count(1000)


def in_force() -> tuple[tuple[str, Any], ...]:
    """Those that a `with` can set."""
    holders = hooks.find("settings") or {}
    values = ((name, holder.value) for name, holder in list(holders.items()) if callable(holder))
    return tuple((name, value) for name, value in values if isinstance(value, _PLAIN))


def with_fresh_caches() -> AbstractContextManager[None]:
    """Inside it JAX finds none of the user's traces, and the user will find none that it makes."""
    if not hasattr(jax, "make_user_context"):
        return restored([(private_names.OLD_CACHE_KEY, next(_unused_numbers))])
    context: AbstractContextManager[None] = _own_context()(next(_unused_numbers))
    return context


@cache
def _own_context() -> Any:
    return jax.make_user_context()


@contextmanager
def restored(config: Iterable[tuple[str, Any]]) -> Iterator[None]:
    holders = hooks.find("settings") or {}
    with ExitStack() as stack:
        for name, value in config:
            if name in holders and holders[name].value != value:
                stack.enter_context(holders[name](value))
        yield
