"""Name scopes for Flax NNX modules, which unlike Linen's and Equinox's record none."""

from __future__ import annotations

import functools
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from types import FunctionType
from typing import Any

import jax

from jaxpr_tui.tracing.internals.hooks import replaced


@contextmanager
def naming_modules() -> Iterator[None]:
    """Run each module's `__call__` in a scope named after its place in the calling module."""
    base = getattr(sys.modules.get("flax.nnx"), "Module", None)
    callers: list[tuple[Any, dict[int, str]]] = []
    thread = threading.get_ident()

    def wrap(call: Any) -> Any:
        @functools.wraps(call)
        def scoped(module: Any, /, *args: Any, **kwargs: Any) -> Any:
            if threading.get_ident() != thread or (callers and callers[-1][0] is module):
                return call(module, *args, **kwargs)
            name = callers[-1][1].get(id(module)) if callers else None
            callers.append((module, _children(module)))
            try:
                with jax.named_scope(name or type(module).__name__):
                    return call(module, *args, **kwargs)
            finally:
                callers.pop()

        return scoped

    with ExitStack() as stack:
        for kind in _descendants(base) if base else ():
            if isinstance(vars(kind).get("__call__"), FunctionType):
                stack.enter_context(replaced(kind, "__call__", wrap))
        yield


def _descendants(kind: type) -> set[type]:
    return {kind}.union(*map(_descendants, kind.__subclasses__()))


def _children(module: Any) -> dict[int, str]:
    names = {}
    for name, value in vars(module).items():
        names[id(value)] = name
        if isinstance(value, Mapping):
            names.update({id(item): f"{name}[{key!r}]" for key, item in value.items()})
        elif isinstance(value, Sequence) and not isinstance(value, (str, bytes, range)):
            names.update({id(item): f"{name}[{index}]" for index, item in enumerate(value)})
    return names
