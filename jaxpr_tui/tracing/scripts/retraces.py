"""Why a function was traced again. A signature is plain data, and holds nothing of the script's."""

from __future__ import annotations

import enum
import os
import weakref
from collections.abc import Callable, Iterator, Sequence
from itertools import count, islice
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxpr_tui.program.model import Aval
from jaxpr_tui.tracing.convert.fingerprints import fingerprint
from jaxpr_tui.tracing.convert.traced_jaxpr import named_arguments, named_leaves
from jaxpr_tui.tracing.convert.value_text import function_of, text_of
from jaxpr_tui.tracing.jax_compat.avals import describe_aval, describe_sharding
from jaxpr_tui.tracing.libraries import adapters
from jaxpr_tui.tracing.python import objects, private_strings
from jaxpr_tui.tracing.recording.jits import JitCall, placement_of
from jaxpr_tui.tracing.target.statics import is_array

_NEW_OBJECT = "no argument changed, but the function is a new object, so no cache knows it"
_NO_CHANGE = (
    "no argument changed; a context such as a mesh or a config may have, or a cache was cleared"
)
_LISTED = 3
_LONGEST = 60
_DEEPEST, _MOST_FIELDS = 3, 50  # Of a static value, to tell which of its fields has changed.


class _StaticValue(NamedTuple):
    """A value that is part of a jit's cache key, and is not traced."""

    text: str
    digest: str
    # JAX tells some values apart by identity alone. This gives the value while it is alive.
    original: Callable[[], Any] | None = None
    is_plain: bool = False  # Whether its text can hold no string, and no element of an array.
    fields: tuple[
        tuple[str, _StaticValue], ...
    ] = ()  # Of a record or a container, each as `.name`.

    def is_another_object(self, other: _StaticValue) -> bool:
        if self.original is None or other.original is None:
            return False
        return self.original() is None or self.original() is not other.original()


class _Reason(NamedTuple):
    """What has changed, and the static values that show how, which a saved file may not hold."""

    words: str
    values: str = ""
    is_plain: bool = True

    def text(self, is_shared: bool) -> str:
        return self.words + (self.values if self.is_plain or not is_shared else "")


class _Node(NamedTuple):
    """One node of an argument's pytree."""

    kind: str
    children: int
    data: tuple[tuple[str, _StaticValue], ...]  # Its static parts, each under the nearest name.


class Argument(NamedTuple):
    """All about one argument that could make JAX trace again."""

    nodes: tuple[_Node, ...] | None  # Of its pytree, in order. None for a static argument.
    leaves: dict[str, Aval | _StaticValue]
    by_keyword: bool


Signature = dict[str, Argument]


def signature(call: JitCall) -> Signature:
    positional, arguments = len(call.args), {}
    named = named_arguments(call.function, call.args, call.kwargs)
    for position, (name, value) in enumerate(named):
        if call.is_static(position, name):
            arguments[name] = Argument(None, {name: _static(value)}, position >= positional)
        else:
            leaves = {path: _leaf(leaf, call) for path, leaf in named_leaves(name, value)}
            nodes = tuple(_nodes(jax.tree.structure(value)))
            arguments[name] = Argument(nodes, leaves, position >= positional)
    return arguments


def _leaf(leaf: Any, call: JitCall) -> Aval | _StaticValue:
    is_number = objects.is_a(leaf, int, float, complex) and not call.only_arrays_are_traced
    if objects.is_a(leaf, jax.core.AbstractValue):
        return describe_aval(leaf)
    if objects.is_a(leaf, jax.ShapeDtypeStruct):
        aval = jax.core.ShapedArray(leaf.shape, leaf.dtype, weak_type=leaf.weak_type)
    elif is_number or is_array(leaf):
        aval = jax.typeof(leaf)
    else:
        return _static(leaf)
    described = describe_aval(aval)
    # An aval names only explicit axes, and the array knows where it really lies.
    placement = describe_sharding(placement_of(leaf)) or described.placement
    return described._replace(placement=placement)


def _static(value: Any, depth: int = _DEEPEST) -> _StaticValue:
    function = function_of(value)
    if function and function[1]:
        text = f"{function[0]} at {os.path.basename(function[1])}"
    else:
        text = repr(value) if type(value) is str else text_of(value)
        text = text if len(text) <= _LONGEST else f"{text[: _LONGEST - 1]}…"
    kind = type(value)
    by_identity = not (objects.overrides(value, "__eq__") and objects.overrides(value, "__hash__"))
    can_refer = kind.__weakrefoffset__ != 0
    digest = f"{kind.__name__} {fingerprint(value).digest}"
    original = weakref.ref(value) if by_identity and can_refer else None
    parts = _fields(value) if depth and not function else []
    fields = tuple((name, _static(part, depth - 1)) for name, part in parts)
    return _StaticValue(text, digest, original, bool(function) or _is_plain(value), fields)


def _is_plain(value: Any) -> bool:
    if type(value) is tuple:
        return all(map(_is_plain, value))
    if type(value) in (int, float):
        return str(value) not in private_strings.arguments()
    return objects.is_a(value, int, float, complex, type(None), type, enum.Enum, np.dtype)


def _fields(value: Any) -> list[tuple[str, Any]]:
    if _is_plain(value) or objects.is_a(value, str, bytes, int, float):
        return []
    if objects.is_a(value, tuple, list):
        names = getattr(type(value), "_fields", None)
        steps = (f".{names[k]}" if names else f"[{k}]" for k in count())
        found = list(zip(islice(steps, len(value)), value, strict=True))
    elif objects.is_a(value, dict):
        found = [(f"[{_static(key, 0).text}]", part) for key, part in dict.items(value)]
    else:
        found = [(f".{name}", part) for name, part in objects.fields_of(value)]
    return found if len(found) <= _MOST_FIELDS and not objects.is_jax_own(value) else []


def _nodes(structure: Any) -> Iterator[_Node]:
    pending = [structure]
    while pending:
        tree = pending.pop()
        kind, data = tree.node_data() or (None, None)
        parts = tuple(_static_parts(data, "a static field", adapters.static_fields(kind)))
        yield _Node(kind.__name__ if kind else "an array", len(tree.children()), parts)
        pending += reversed(tree.children())


def _static_parts(data: Any, name: str, names: Sequence[str]) -> Iterator[tuple[str, _StaticValue]]:
    if type(data) not in (tuple, list):
        if data is not None or names:
            yield name, _static(data)
        return
    for position, part in enumerate(data):
        if len(names) == len(data):
            name = names[position]
        elif position and type(data[0]) is str:
            name = data[0]
        if type(part) in (tuple, list):
            yield from _static_parts(part, name, ())
        else:
            yield name, _static(part)


def reasons(earlier: Sequence[Signature], now: Signature, is_new_object: bool) -> tuple[str, str]:
    """For the screen, and for a saved file. Told against the latest of the most similar traces."""
    changes = min((_changes(before, now) for before in reversed(earlier)), key=len)
    if len(changes) > _LISTED:
        changes = [*changes[:_LISTED], _Reason(f"and {len(changes) - _LISTED} more")]
    changes = changes or [_Reason(_NEW_OBJECT if is_new_object else _NO_CHANGE)]
    own, shared = ("; ".join(it.text(is_shared) for it in changes) for is_shared in (False, True))
    return own, shared


def _changes(before: Signature, now: Signature) -> list[_Reason]:
    changes = [_Reason(f"{name} is no longer passed") for name in before if name not in now]
    for name, new in now.items():
        old = before.get(name)
        if old is None:
            changes.append(_Reason(f"{name} is passed now"))
        elif old.by_keyword != new.by_keyword:
            way = "keyword" if new.by_keyword else "position"
            changes.append(_Reason(f"{name} is now passed by {way}"))
        elif (old.nodes is None) != (new.nodes is None):
            changes.append(_Reason(f"{name} is now {'static' if new.nodes is None else 'traced'}"))
        elif how := _structure_change(old, new):
            changes.append(how._replace(words=f"{name} changed pytree structure: {how.words}"))
        else:
            for path, leaf in new.leaves.items():
                changes += _leaf_changes(path, old.leaves[path], leaf)
    return changes


def _structure_change(before: Argument, now: Argument) -> _Reason | None:
    gained = [f"gained {path}" for path in now.leaves if path not in before.leaves]
    lost = [f"lost {path}" for path in before.leaves if path not in now.leaves]
    if gained or lost:
        return _Reason(", ".join(gained[:2] + lost[:2]))
    for old, new in zip(before.nodes or (), now.nodes or (), strict=False):
        if old.kind != new.kind:
            return _Reason(f"{old.kind} → {new.kind}")
        for (_, was), (name, value) in zip(old.data, new.data, strict=False):
            field, is_plain = f"in {new.kind}, {name}", was.is_plain and value.is_plain
            if was.digest != value.digest:
                return _Reason(field, f" went from {was.text} to {value.text}", is_plain)
            if was.is_another_object(value):
                return _Reason(f"{field} is a new object", f": {value.text}", is_plain)
        if (old.children, len(old.data)) != (new.children, len(new.data)):
            return _Reason(f"{new.kind} has other parts")
    return None


def _leaf_changes(path: str, old: Aval | _StaticValue, new: Aval | _StaticValue) -> list[_Reason]:
    if isinstance(old, _StaticValue) and isinstance(new, _StaticValue):
        return _static_changes(path, old, new)
    if isinstance(old, _StaticValue) or isinstance(new, _StaticValue):
        texts = [side.marked if isinstance(side, Aval) else side.text for side in (old, new)]
        is_plain = all(isinstance(side, Aval) or side.is_plain for side in (old, new))
        return [_Reason(f"{path} changed static value", f": {' → '.join(texts)}", is_plain)]
    aspects = {"shape": "shape", "dtype": "dtype", "weak": "weak type", "placement": "sharding"}
    changed = [text for key, text in aspects.items() if getattr(old, key) != getattr(new, key)]
    if changed == ["sharding"]:
        sides = [aval.placement_text or "no mesh" for aval in (old, new)]
    else:
        sides = [old.marked, new.marked]
    words = f"{path} changed {' and '.join(changed)}: {' → '.join(sides)}"
    return [_Reason(words)] if changed else []


def _static_changes(path: str, old: _StaticValue, new: _StaticValue) -> list[_Reason]:
    is_another, is_plain = old.is_another_object(new), old.is_plain and new.is_plain
    if old.digest == new.digest and not is_another:
        return []
    olds = dict(old.fields)
    if old.digest != new.digest and list(olds) == [name for name, _ in new.fields]:
        differing = ((name, it) for name, it in new.fields if it.digest != olds[name].digest)
        found = [c for name, it in differing for c in _static_changes(path + name, olds[name], it)]
        if found:
            return found
    if old.text != new.text:
        return [_Reason(f"{path} changed static value", f": {old.text} → {new.text}", is_plain)]
    what = "a new object" if is_another else "another value"
    return [_Reason(f"{path} is {what}", f": {new.text}", is_plain)]
