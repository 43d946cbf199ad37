"""Flax: the jit of NNX, the state that a step updates in place, and static fields."""

from __future__ import annotations

import dataclasses
import functools
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from types import FunctionType
from typing import Any

import jax

from jaxpr_tui.tracing.jax_compat.hooks import drop_own_frames, replaced
from jaxpr_tui.tracing.libraries.adapters import Adapter
from jaxpr_tui.tracing.python import objects


class Flax(Adapter):
    plumbing = ("flax.nnx.transforms.",)

    def is_jitted(self, function: Any) -> bool:
        return type(function).__name__.endswith("JitWrapped")

    def inner_jit(self, function: Any) -> Any:
        return getattr(function, "jitted_fn", None)

    def jax_traced(self, traced: Any) -> Any:
        return getattr(traced, "traced", None)

    def is_static(self, field: dataclasses.Field[Any]) -> bool:
        return not field.metadata.get("pytree_node", True)

    def mutable_state(self, tree: Any) -> list[tuple[str, Any]]:
        """The `Variable`s of NNX."""
        if (kind := getattr(sys.modules.get("flax.nnx"), "Variable", None)) is None:
            return []
        found = jax.tree_util.tree_leaves_with_path(tree, lambda node: isinstance(node, kind))
        return [(jax.tree_util.keystr(path), it) for path, it in found if isinstance(it, kind)]

    def advice(self, error: BaseException) -> str:
        if type(error).__name__ != "TraceContextError":
            return ""
        return "Pass the NNX module as an ARG: 'mymod:nnx.jit(lambda m, x: m(x))' model 'f32[8,4]'"

    def naming_scopes(self, report: Callable[[Exception], None]) -> AbstractContextManager[None]:
        return _naming_modules(report)


ADAPTER = Flax()


@contextmanager
def _naming_modules(report: Callable[[Exception], None]) -> Iterator[None]:
    """Unlike Linen, NNX records no scopes. Each `__call__` gets one, named after its attribute."""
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
