"""A digest of a whole value, equal in two processes only if the value means the same in both."""

from __future__ import annotations

import enum
import functools
import hashlib
from collections.abc import Iterable
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxpr_tui.program.nesting import Descent, descend
from jaxpr_tui.program.table import Table
from jaxpr_tui.tracing.convert import bytecode
from jaxpr_tui.tracing.jax_compat import avals, custom_rules, jaxprs, wrappers
from jaxpr_tui.tracing.python import code_owners, objects
from jaxpr_tui.tracing.python.objects import is_a

_MOST_PARTS = 100_000


class Fingerprint(NamedTuple):
    """A value's digest, with what was found on the way through it."""

    digest: str
    unread: tuple[str, ...]  # What the digest leaves out.
    functions: tuple[Any, ...]  # Those inside it that are not JAX's, outermost first.


def fingerprint(value: Any, runs_later: bool = False) -> Fingerprint:
    """`runs_later` is for a callback, whose variables can change before the program calls it."""
    reader = _Reader(runs_later)
    descend(reader.value(value, in_function=False))
    words, unread = reader.words, list(reader.unread)
    outermost = next(iter(reader.functions), None)
    if type(outermost) is FunctionType and not objects.is_users_function(outermost):
        # A library's rule or callback may hold a stack trace or a random id, as Equinox's do.
        words = reader.code_words
        unread = [*reader.users_unread, "the data that a library's function holds"]
    digest = hashlib.sha256("\0".join(words).encode(errors="backslashreplace"))
    return Fingerprint(digest.hexdigest()[:16], tuple(unread), tuple(reader.functions))


def is_plain(value: Any, depth: int = 4) -> bool:
    """Whether it is made of numbers and strings, and can never change."""
    if is_a(value, tuple, frozenset):
        return depth > 0 and all(is_plain(part, depth - 1) for part in value)
    return is_a(value, *objects.ATOMS, enum.Enum, np.generic, np.dtype)


class _Reader:
    """Walks a value, and collects the words that its digest is made of.

    Inside a function, an arbitrary object may be a logger or a clock, and is left unread.
    """

    def __init__(self, runs_later: bool) -> None:
        self.words: list[str] = []
        self.unread: dict[str, None] = {}
        # The same, but only of the user's functions and of the names of the others.
        self.code_words: list[str] = []
        self.users_unread: dict[str, None] = {}
        self.functions: list[Any] = []
        self._runs_later = runs_later
        self._entered: dict[int, Any] = {}

    def value(self, value: Any, in_function: bool) -> Descent:
        value = custom_rules.unwrapped(value)
        if (word := self._word(value, in_function)) is not None:
            self.words.append(word)
        elif len(self.words) > _MOST_PARTS:
            self.unread[f"all beyond its first {_MOST_PARTS:,} parts"] = None
        elif id(value) in self._entered:
            self.words.append("again")
        else:
            self._entered[id(value)] = value
            yield from self._compound(value, in_function)
            # Whether equal data is one object or two means nothing. Code is read only once.
            if type(value) is not FunctionType:
                del self._entered[id(value)]

    def _all(self, label: str, parts: Iterable[Any], in_function: bool) -> Descent:
        self.words.append(label)
        for part in parts:
            yield self.value(part, in_function)
        self.words.append("end")

    def _word(self, value: Any, in_function: bool) -> str | None:
        """The whole of a value that has no parts."""
        if is_a(value, enum.Enum):
            return f"{type(value).__name__}.{value._name_}"
        if is_a(value, *objects.ATOMS):
            return objects.atom_text(value)
        if jaxprs.is_jaxpr(value):  # Outside a function it is a body, and is compared as one.
            return None if in_function else ""
        if in_function and wrappers.is_bookkeeping(value):
            return ""
        if is_a(value, np.ndarray) and not value.dtype.hasobject:
            return f"{value.dtype}{value.shape}{hashlib.sha256(value.tobytes()).hexdigest()}"
        if is_a(value, type, ModuleType, BuiltinFunctionType, np.ufunc):
            if is_a(value, BuiltinFunctionType, np.ufunc):
                self.functions.append(value)
            return str(value.__name__)
        if objects.is_printable(value) and not callable(value):
            return repr(value)
        return self._jax_word(value) if objects.is_jax_own(value) else None

    def _jax_word(self, value: Any) -> str | None:
        if isinstance(value, (jax.Array, jax.core.Tracer)):
            if (elements := avals.contents(value)) is None:
                self.unread["a large or traced array"] = None
            return f"{value.dtype}{value.shape}{elements}"
        if isinstance(value, jax.core.AbstractValue):
            aval = avals.describe_aval(value)
            return f"{aval.marked} {aval.placement.text if aval.placement else ''}"
        if isinstance(value, jax.sharding.Mesh):
            devices = [] if value.empty else value.device_ids.tolist()
            return avals.without_addresses(f"{value} {devices}")
        if wrappers.is_treedef(value) or isinstance(value, jax.sharding.NamedSharding):
            return None
        is_record = hasattr(type(value), "__dataclass_fields__") or is_a(value, tuple, dict)
        has_text = objects.overrides(value, "__repr__")
        if has_text and not (is_record or callable(value)) and wrappers.contents(value) is None:
            return avals.without_addresses(repr(value))
        return None

    def _compound(self, value: Any, in_function: bool) -> Descent:
        kind = type(value)
        if kind is FunctionType:
            yield from self._function(value)
        elif jaxprs.is_jaxpr(value):
            yield from self._jaxpr(value)
        elif kind is MethodType:
            yield self.value(value.__func__, True)
            yield from self._captured(value.__name__, "self", value.__self__)
        elif is_a(value, functools.partial):
            yield from self._all("partial", [value.func, value.args, value.keywords], True)
        elif is_a(value, tuple, list):
            yield from self._all("sequence", value, in_function)
        elif is_a(value, dict):
            yield from self._all("dict", dict.items(value), in_function)
        elif is_a(value, set, frozenset):
            self.words += ["set", *sorted(fingerprint(member).digest for member in value), "end"]
        elif wrappers.is_treedef(value):
            yield from self._all("tree", [value.node_data(), *value.children()], in_function)
        elif is_a(value, jax.sharding.NamedSharding):
            yield from self._all(avals.sharding_text(value), [value.mesh], in_function)
        elif (held := wrappers.contents(value)) is not None:
            yield from self._all("wrapped", held, in_function or callable(value))
        else:
            yield from self._instance(value, in_function)

    def _jaxpr(self, closed: Any) -> Descent:
        """JAX turns some rules into jaxprs at once, as `custom_root` does its `tangent_solve`."""
        jaxpr = jaxprs.opened(closed)
        numbers: Table[int] = Table()

        def atoms(found: Iterable[Any]) -> list[Any]:
            return [a.val if hasattr(a, "val") else (numbers[id(a)], a.aval) for a in found]

        parts = [jaxprs.consts_of(closed), atoms([*jaxpr.constvars, *jaxpr.invars])]
        for equation in jaxpr.eqns:
            wiring = atoms([*equation.invars, *equation.outvars])
            parts.append([equation.primitive.name, equation.params, wiring])
        yield from self._all("jaxpr", [*parts, atoms(jaxpr.outvars)], True)

    def _instance(self, value: Any, in_function: bool) -> Descent:
        kind = type(value)
        if callable(value):  # It may call any of its methods.
            yield from self._all("methods", objects.users_methods(kind), True)
        fields = objects.fields_of(value)
        is_record = hasattr(kind, "__dataclass_fields__") or objects.is_jax_own(value)
        is_written_in_c = not (fields or hasattr(kind, "__slots__") or kind.__dictoffset__)
        if (in_function and fields and not is_record) or (is_written_in_c and kind is not object):
            self.words.append(kind.__name__)
            self.unread[f"the state of a {kind.__name__}"] = None
        else:
            yield from self._all(kind.__name__, fields, in_function)

    def _function(self, function: Any) -> Descent:
        owner = code_owners.owner(function.__code__.co_filename)
        if owner != "jax":
            self.functions.append(function)
        if owner != "user":
            # A library's code goes by its name. What it wraps may be the user's.
            name = getattr(function.__code__, "co_qualname", function.__code__.co_name)
            held = objects.closure_of(function).values()
            parts = wrappers.closed_over(function) if owner == "jax" else held
            self.code_words.append(name)
            yield from self._all(name, parts, True)
            return
        start = len(self.words)
        content, closure = bytecode.content_of(function.__code__), objects.closure_of(function)
        defaults = [function.__defaults__, function.__kwdefaults__]
        yield from self._all(content.digest, defaults, True)
        for name in content.outer_names:
            if name in closure:
                yield from self._captured(function.__name__, name, closure[name])
            elif name in function.__globals__:
                yield from self._global(function, name, content.attributes)
            else:
                self.words.append(name)  # A built-in.
        self.code_words += self.words[start:]

    def _global(self, function: Any, name: str, attributes: frozenset[str]) -> Descent:
        value = function.__globals__[name]
        if is_a(value, ModuleType) and code_owners.is_users_module(value):
            used = [part for key, part in sorted(vars(value).items()) if key in attributes]
            for part in used:
                yield from self._captured(function.__name__, name, part, is_global=True)
        else:
            yield from self._captured(function.__name__, name, value, is_global=True)

    def _captured(self, function: str, name: str, value: Any, is_global: bool = False) -> Descent:
        is_own_class = is_a(value, type) and objects.is_users_class(value)
        is_instance = objects.is_users_class(type(value))
        is_code = is_a(value, ModuleType) or (callable(value) and not (is_own_class or is_instance))
        is_small = not is_code and _is_small_array(value)
        is_data = is_plain(value) or is_small
        # A global that a callback reads may be the time of day, and would differ in every run.
        if is_code or (is_data and not (self._runs_later and is_global)):
            yield self.value(value, True)
        if not is_code and (self._runs_later or not is_data):
            text = f"{name}, which {function} closes over"
            self.unread[text] = self.users_unread[text] = None


def _is_small_array(value: Any) -> bool:
    is_array = is_a(value, np.ndarray) or (objects.is_jax_own(value) and hasattr(value, "dtype"))
    return is_array and avals.contents(value) is not None
