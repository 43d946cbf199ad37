"""The private names that features rest on. When one moves, only its feature goes."""

from __future__ import annotations

import importlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import reduce
from typing import Any

from jaxpr_tui.tracing.jax_compat import private_names
from jaxpr_tui.tracing.jax_compat.private_names import HOOKS

_TRACING = os.path.dirname(os.path.dirname(__file__)) + os.sep
_lost: dict[str, str] = {}


def drop_own_frames(error: BaseException) -> None:
    """For a wrapper to call before a bare `raise`, which adds no frame again."""
    entry = error.__traceback__
    while entry is not None and entry.tb_frame.f_code.co_filename.startswith(_TRACING):
        entry = entry.tb_next
    error.__traceback__ = entry


def notices() -> tuple[str, ...]:
    return tuple(f"With this JAX, {loss} ({cause})." for loss, cause in list(_lost.items()))


@contextmanager
def relying_on(name: str) -> Iterator[None]:
    """Turn a hook that has moved or changed its shape into a notice."""
    try:
        yield
    except (AttributeError, ImportError, LookupError, TypeError) as error:
        hook = HOOKS[name]
        lose(hook.loss, f"{hook.module}.{hook.attribute} has changed: {error}")


def lose(loss: str, cause: str) -> None:
    """Give the notice of a fallback, once."""
    _lost.setdefault(loss, cause)


def read(holder: Any, names: tuple[str, ...], loss: str, default: Any = None) -> Any:
    """A private attribute, under any name that it has had. Else `default`, with a notice."""
    for name in names:
        if hasattr(holder, name):
            return getattr(holder, name)
    kind = holder if isinstance(holder, type) else type(holder)
    lose(loss, f"{kind.__name__} has no {names[0]}")
    return default


def _place(name: str) -> tuple[Any, str]:
    hook = HOOKS[name]
    *owners, attribute = hook.attribute.split(".")
    owner = reduce(getattr, owners, importlib.import_module(hook.module))
    return owner, attribute if hasattr(owner, attribute) else hook.other_name or attribute


def find(name: str) -> Any:
    """The private object, or None."""
    with relying_on(name):
        return getattr(*_place(name))
    return None


@contextmanager
def replaced(owner: Any, attribute: str, wrap: Callable[[Any], Any]) -> Iterator[None]:
    original = getattr(owner, attribute)
    try:
        setattr(owner, attribute, wrap(original))
        yield
    finally:
        setattr(owner, attribute, original)


@contextmanager
def wrapped(name: str, wrap: Callable[[Any], Any]) -> Iterator[None]:
    if find(name) is None:
        yield
        return
    owner, attribute = _place(name)
    # Until 0.8, call primitives override `bind`, and all of them share another method.
    if name == "bind" and hasattr(owner, private_names.OLD_BIND):
        attribute = private_names.OLD_BIND
    with replaced(owner, attribute, wrap):
        yield
