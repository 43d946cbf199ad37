"""What we may have to know of a library that wraps JAX, and finding the adapters in use."""

from __future__ import annotations

import dataclasses
import importlib
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from types import FrameType
from typing import Any

_PACKAGES = ("flax", "equinox", "keras")  # Each has a module of that name beside this one.
NameInput = Callable[[Any, str], None]  # From a tracer, and what its library calls it.


class Adapter:
    """A library overrides what it does otherwise than JAX."""

    plumbing: tuple[str, ...] = ()  # The modules between a call of its jit and JAX's.
    traces_only_arrays = False  # Whether its jit takes any other leaf for static.

    def is_jitted(self, function: Any) -> bool:
        """For an object of one of its own classes."""
        return False

    def inner_jit(self, function: Any) -> Any:
        """JAX's jit inside one of its own, if that has the same static arguments."""
        return None

    def jax_traced(self, traced: Any) -> Any:
        """JAX's `Traced` inside an object of its own, or None."""
        return None

    def is_rehearsal(self, frame: FrameType) -> bool:
        """Whether this frame traces a function just to learn the shapes of its results."""
        return False

    def is_static(self, field: dataclasses.Field[Any]) -> bool:
        return False

    def mutable_state(self, tree: Any) -> list[tuple[str, Any]]:
        """The parts of an argument that a function may update in place, each with its path."""
        return []

    def advice(self, error: BaseException) -> str:
        """The next step after one of its errors."""
        return ""

    def naming_scopes(self, report: Callable[[Exception], None]) -> AbstractContextManager[None]:
        """Around a trace, to give its modules name scopes."""
        return nullcontext()

    def naming_inputs(
        self, name: NameInput, report: Callable[[Exception], None]
    ) -> AbstractContextManager[None]:
        """Around a trace, for weights that are passed as a bare list."""
        return nullcontext()

    def is_users_program(self, function: Any) -> bool:
        """Whether it is the user's model, though the library both wrote it and calls it."""
        return False


def of_module(name: str) -> Adapter | None:
    package = name.partition(".")[0]
    if package not in _PACKAGES:
        return None
    adapter: Adapter = importlib.import_module(f"{__package__}.{package}").ADAPTER
    return adapter


def of_object(value: Any) -> Adapter | None:
    return of_module(str(type(value).__module__))


def in_use() -> list[Adapter]:
    return list(filter(None, (of_module(name) for name in _PACKAGES if name in sys.modules)))


@contextmanager
def naming(name_input: NameInput, report: Callable[[Exception], None]) -> Iterator[None]:
    with ExitStack() as stack:
        for adapter in in_use():
            stack.enter_context(adapter.naming_scopes(report))
            stack.enter_context(adapter.naming_inputs(name_input, report))
        yield


def static_fields(kind: Any) -> list[str]:
    """Of a dataclass that is a pytree. `static` is JAX's own mark."""
    fields, adapters = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else (), in_use()
    return [
        field.name
        for field in fields
        if field.metadata.get("static") or any(adapter.is_static(field) for adapter in adapters)
    ]
