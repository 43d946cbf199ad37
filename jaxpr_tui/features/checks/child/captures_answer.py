"""Noticing, at each call of a program, that a name which it has captured now means something else.

It holds none of the script's arrays or objects, and runs none of its code.
"""

from __future__ import annotations

import inspect
import os
import sys
import weakref
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from types import FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from jaxpr_tui.features.checks.child import captured_names
from jaxpr_tui.features.checks.child.captured_names import Read
from jaxpr_tui.features.checks.record import captures
from jaxpr_tui.features.checks.record.captures import Captures, StaleName
from jaxpr_tui.protocol.messages import RunOptions
from jaxpr_tui.tracing.convert.captured import reachable
from jaxpr_tui.tracing.convert.traced_jaxpr import named_arguments
from jaxpr_tui.tracing.jax_compat import arrays
from jaxpr_tui.tracing.jax_compat.avals import elements_digest
from jaxpr_tui.tracing.kept.kept_trace import KeptTrace
from jaxpr_tui.tracing.kept.watched_calls import WatchedCall, last_record
from jaxpr_tui.tracing.python import objects
from jaxpr_tui.tracing.python.objects import is_a
from jaxpr_tui.tracing.recording.jits import JitCall

_MOST_LEAVES = 2_000
_MOST_BYTES = 1 << 20  # Of an array of NumPy's that is compared whole at every call.
_SAMPLE = 4096  # Elements of a larger one.
Lookup = Callable[[], Any]


def answer(
    kept: KeptTrace, _request: None, _options: RunOptions, _report: Callable[[str], None]
) -> Any:
    return last_record(kept, captures.KIND)


class _Leaf(NamedTuple):
    """A number, or an array by its identity and its elements."""

    value: Any  # The number's text, or a weak reference.
    digest: str | None = None
    checksum: int | None = None

    @classmethod
    def of(cls, value: Any) -> _Leaf:
        if _is_number(value):
            return cls(str(value))
        return cls(weakref.ref(value), elements_digest(value), _checksum(value))


def _checksum(array: Any) -> int | None:
    """Of one that can be written in place. It is taken at every call, so it must be quick."""
    if type(array) is not np.ndarray:
        return None
    is_large = array.nbytes > _MOST_BYTES
    compared = array.flat[:: (array.size // _SAMPLE) | 1] if is_large else array
    return zlib.crc32(compared.tobytes())


def _is_sampled(array: Any) -> bool:
    return type(array) is np.ndarray and array.nbytes > _MOST_BYTES and array.flags.writeable


class _Capture:
    def __init__(self, read: Read, lookup: Lookup, steps: int, leaves: list[Any]) -> None:
        self.read, self._lookup, self.steps = read, lookup, steps
        self._leaves = list(map(_Leaf.of, leaves))
        self.is_sampled = any(map(_is_sampled, leaves))

    def change(self) -> str | None:
        """None if it means what it did. For a number, its old and its new value."""
        leaves = _leaves(_followed(self._lookup(), self.read.steps[: self.steps])[0])
        if not leaves:  # The script has deleted it, to free its memory.
            return None
        if len(leaves) != len(self._leaves):
            return ""
        for position, (before, now) in enumerate(zip(self._leaves, leaves, strict=True)):
            if isinstance(before.value, str):
                if before.value != str(now):
                    return f"{before.value} → {now}" if _is_number(now) and not leaves[1:] else ""
            elif before.value() is not now:
                self._leaves[position] = _Leaf.of(now)
                if self._leaves[position].digest != before.digest:
                    return ""
            elif before.checksum != _checksum(now):
                return captures.IN_PLACE
        return None


class CaptureWatcher:
    def __init__(self, kept: KeptTrace, call: JitCall) -> None:
        self._stale: list[StaleName] | None = None
        self._captures: dict[str, _Capture] = {}
        functions = [value for _, value in reachable(call.function)]
        functions += [inspect.unwrap(it) for it in functions if type(it) is FunctionType]
        for read in captured_names.reads(kept.program, kept.bodies()[-1]):
            if lookup := _lookup(read, functions, call):
                value, steps = _followed(lookup(), read.steps)
                name = f"{read.frame.file} {read.text(steps)}"
                if name not in self._captures and (leaves := _leaves(value)):
                    self._captures[name] = _Capture(read, lookup, steps, leaves)

    def at_call(self, call: WatchedCall) -> Captures | None:
        """A record at the first call, and whenever another name has gone stale."""
        is_news, self._stale = self._stale is None, self._stale or []
        for key, capture in list(self._captures.items()):
            if (change := capture.change()) is not None:
                name = capture.read.text(capture.steps)
                self._stale.append(StaleName(name, capture.read.frame, call.number, change))
                del self._captures[key]
                is_news = True
        if not is_news:
            return None
        sampled = (it.read.frame for it in self._captures.values() if it.is_sampled)
        return Captures(tuple(self._stale), tuple(sampled))

    def after_call(self, results: Sequence[Any]) -> None:
        """A name can only matter to the next call."""


def _lookup(read: Read, functions: list[Any], call: JitCall) -> Lookup | None:
    """What gives the name's value at any later time. None for a local, or if it is not known."""
    code, name = read.code, read.name
    function = next(
        (
            it
            for it in functions
            if getattr(it, "__code__", None) is code and type(it) is FunctionType
        ),
        None,
    )
    if name in code.co_freevars:
        return function and partial(_in_closure, weakref.ref(function), name)
    if name in (*code.co_varnames, *code.co_cellvars):
        owner = _static_object(read, functions, call)
        return weakref.ref(owner) if type(owner).__weakrefoffset__ and read.steps else None
    if function:
        return partial(function.__globals__.get, name)
    path = os.path.abspath(code.co_filename)
    modules = (vars(it) for it in list(sys.modules.values()) if is_a(it, ModuleType))
    found = next((it for it in modules if os.path.abspath(it.get("__file__") or "") == path), None)
    return None if found is None else partial(found.get, name)


def _static_object(read: Read, functions: list[Any], call: JitCall) -> Any:
    """The `self` of a method, or a static argument that JAX tells by its identity alone."""
    for method in (it for it in functions if type(it) is MethodType):
        is_own = getattr(inspect.unwrap(method.__func__), "__code__", None) is read.code
        if is_own and read.code.co_varnames[:1] == (read.name,):
            return method.__self__
    if getattr(inspect.unwrap(call.function), "__code__", None) is not read.code:
        return None
    for position, (name, value) in enumerate(
        named_arguments(call.function, call.args, call.kwargs)
    ):
        if name == read.name and call.is_static(position, name):
            return None if objects.overrides(value, "__eq__") else value
    return None


def _in_closure(function: Callable[[], Any], name: str) -> Any:
    alive = function()
    return objects.closure_of(alive).get(name) if alive else None


def _followed(value: Any, steps: tuple[tuple[bool, Any], ...]) -> tuple[Any, int]:
    """As far as the steps lead through what is stored, and how many of them that is."""
    for count, (is_field, key) in enumerate(steps):
        if _is_number(value) or arrays.is_array(value):
            return value, count
        if is_field and is_a(value, tuple):
            parts: Any = dict(zip(getattr(type(value), "_fields", ()), value, strict=False))
        elif is_field:
            parts = vars(value) if is_a(value, ModuleType, type) else dict(objects.fields_of(value))
        else:
            parts = dict(enumerate(value)) if is_a(value, list, tuple) else value
        if not is_a(parts, dict, type(vars(type))) or key not in parts:
            return None, count
        value = parts[key]
    return value, len(steps)


def _is_number(value: Any) -> bool:
    return type(value) in (bool, int, float, complex) or is_a(value, np.number, np.bool_)


def _leaves(value: Any) -> list[Any]:
    """A number itself, or else the arrays in it. A number in a container may not be read."""
    if _is_number(value):
        return [value]
    found, pending = [], [value]
    for part in pending:
        if len(pending) > _MOST_LEAVES:
            return []
        if arrays.is_array(part) and not _is_number(part):
            found.append(part)
        else:
            pending += _parts(part)
    return found


def _parts(value: Any) -> Iterator[Any]:
    if is_a(value, dict):
        yield from dict.values(value)
    elif is_a(value, list, tuple):
        yield from value
    elif hasattr(type(value), "__dataclass_fields__"):
        yield from (part for _, part in objects.fields_of(value))
