"""Name scopes for Flax NNX modules, which unlike Linen's and Equinox's record none."""

from __future__ import annotations

import functools
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from types import FunctionType
from typing import Any

import jax

from jaxpr_tui.tracing import objects
from jaxpr_tui.tracing.internals.hooks import drop_own_frames, replaced


@contextmanager
def naming_modules(report: Callable[[Exception], None]) -> Iterator[None]:
    """Run each module's `__call__` in a scope named after its place in the calling module."""
    base = getattr(sys.modules.get("flax.nnx"), "Module", None)
    callers: list[tuple[Any, dict[int, str]]] = []
    thread = threading.get_ident()

    def wrap(call: Any) -> Any:
        @functools.wraps(call)
        def scoped(module: Any, /, *args: Any, **kwargs: Any) -> Any:
            depth = len(callers)
            try:
                if threading.get_ident() != thread or (callers and callers[-1][0] is module):
                    return call(module, *args, **kwargs)
                name = callers[-1][1].get(id(module)) if callers else None
                try:
                    callers.append((module, _children(module)))
                except Exception as fault:
                    report(fault)
                with jax.named_scope(name or type(module).__name__):
                    return call(module, *args, **kwargs)
            except BaseException as error:
                drop_own_frames(error)
                raise
            finally:
                if threading.get_ident() == thread:
                    del callers[depth:]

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
        # A sequence of the user's own may be a data set, which loads what is asked of it.
        if type(value) not in (list, tuple, dict) and objects.package_of(type(value)) != "flax":
            continue
        if isinstance(value, Mapping):
            keyed = [(key, item) for key, item in value.items() if type(key) in (str, int)]
            names.update({id(item): f"{name}[{key!r}]" for key, item in keyed})
        elif isinstance(value, Sequence):
            names.update({id(item): f"{name}[{index}]" for index, item in enumerate(value)})
    return names
