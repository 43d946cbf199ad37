"""Why a function was traced again. A signature is plain data, and holds nothing of the script's."""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax

from jaxpr_tui.program.model import Aval
from jaxpr_tui.tracing import objects
from jaxpr_tui.tracing.avals import describe_aval, describe_sharding
from jaxpr_tui.tracing.convert.fingerprints import fingerprint
from jaxpr_tui.tracing.convert.value_text import function_of, text_of
from jaxpr_tui.tracing.internals import libraries
from jaxpr_tui.tracing.internals.jits import JitCall, placement_of
from jaxpr_tui.tracing.target.statics import is_array
from jaxpr_tui.tracing.traced_jaxpr import named_arguments, named_leaves

_LISTED = 3
_LONGEST = 60


class _Static(NamedTuple):
    """A value that is part of a jit's cache key, and is not traced."""

    text: str
    digest: str
    # JAX tells some values apart by identity alone. This gives the value while it is alive.
    original: Callable[[], Any] | None = None

    def is_another_object(self, other: _Static) -> bool:
        if self.original is None or other.original is None:
            return False
        return self.original() is None or self.original() is not other.original()


class _Node(NamedTuple):
    """One node of an argument's pytree."""

    kind: str
    children: int
    data: tuple[tuple[str, _Static], ...]  # Its static parts, each under the nearest name.


class Argument(NamedTuple):
    """All about one argument that could make JAX trace again."""

    nodes: tuple[_Node, ...] | None  # Of its pytree, in order. None for a static argument.
    leaves: dict[str, Aval | _Static]
    by_keyword: bool


Signature = dict[str, Argument]


def signature(call: JitCall) -> Signature:
    count, arguments = len(call.args), {}
    named = named_arguments(call.function, call.args, call.kwargs)
    for position, (name, value) in enumerate(named):
        if call.is_static(position, name):
            arguments[name] = Argument(None, {name: _static(value)}, position >= count)
        else:
            leaves = {path: _leaf(leaf, call) for path, leaf in named_leaves(name, value)}
            nodes = tuple(_nodes(jax.tree.structure(value)))
            arguments[name] = Argument(nodes, leaves, position >= count)
    return arguments


def _leaf(leaf: Any, call: JitCall) -> Aval | _Static:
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
    return described.placed(describe_sharding(placement_of(leaf)) or described.placement)


def _static(value: Any) -> _Static:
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
    return _Static(text, digest, weakref.ref(value) if by_identity and can_refer else None)


def _nodes(structure: Any) -> Iterator[_Node]:
    pending = [structure]
    while pending:
        tree = pending.pop()
        kind, data = tree.node_data() or (None, None)
        parts = tuple(_static_parts(data, "a static field", libraries.static_fields(kind)))
        yield _Node(kind.__name__ if kind else "an array", len(tree.children()), parts)
        pending += reversed(tree.children())


def _static_parts(data: Any, name: str, names: Sequence[str]) -> Iterator[tuple[str, _Static]]:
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


def reason(earlier: Sequence[Signature], now: Signature, is_new_object: bool) -> str:
    """Told against the most similar earlier trace, and the latest of those."""
    changes = min((_changes(before, now) for before in reversed(earlier)), key=len)
    if len(changes) > _LISTED:
        changes = [*changes[:_LISTED], f"and {len(changes) - _LISTED} more"]
    if changes:
        return "; ".join(changes)
    if is_new_object:
        return "no argument changed, but the function is a new object, so no cache knows it"
    return (
        "no argument changed; a context such as a mesh or a config may have, or a cache was cleared"
    )


def _changes(before: Signature, now: Signature) -> list[str]:
    changes = [f"{name} is no longer passed" for name in before if name not in now]
    for name, new in now.items():
        old = before.get(name)
        if old is None:
            changes.append(f"{name} is passed now")
        elif old.by_keyword != new.by_keyword:
            changes.append(f"{name} is now passed by {'keyword' if new.by_keyword else 'position'}")
        elif (old.nodes is None) != (new.nodes is None):
            changes.append(f"{name} is now {'static' if new.nodes is None else 'traced'}")
        elif how := _structure_change(old, new):
            changes.append(f"{name} changed pytree structure: {how}")
        else:
            leaves = (_leaf_change(path, old.leaves[path], it) for path, it in new.leaves.items())
            changes += filter(None, leaves)
    return changes


def _structure_change(before: Argument, now: Argument) -> str:
    gained = [f"gained {path}" for path in now.leaves if path not in before.leaves]
    lost = [f"lost {path}" for path in before.leaves if path not in now.leaves]
    if gained or lost:
        return ", ".join(gained[:2] + lost[:2])
    for old, new in zip(before.nodes or (), now.nodes or (), strict=False):
        if old.kind != new.kind:
            return f"{old.kind} → {new.kind}"
        for (_, was), (name, value) in zip(old.data, new.data, strict=False):
            if was.digest != value.digest:
                return f"in {new.kind}, {name} went from {was.text} to {value.text}"
            if was.is_another_object(value):
                return f"in {new.kind}, {name} is a new object: {value.text}"
        if (old.children, len(old.data)) != (new.children, len(new.data)):
            return f"{new.kind} has other parts"
    return ""


def _leaf_change(path: str, old: Aval | _Static, new: Aval | _Static) -> str:
    if isinstance(old, Aval) and isinstance(new, Aval):
        aspects = {"shape": "shape", "dtype": "dtype", "weak": "weak type", "placement": "sharding"}
        changed = [text for key, text in aspects.items() if getattr(old, key) != getattr(new, key)]
        if changed == ["sharding"]:
            sides = [aval.placement.text if aval.placement else "no mesh" for aval in (old, new)]
        else:
            sides = [old.marked, new.marked]
        return f"{path} changed {' and '.join(changed)}: {' → '.join(sides)}" if changed else ""
    if isinstance(old, Aval) or isinstance(new, Aval):
        texts = [side.marked if isinstance(side, Aval) else side.text for side in (old, new)]
        return f"{path} changed static value: {' → '.join(texts)}"
    is_another = old.is_another_object(new)
    if old.digest == new.digest and not is_another:
        return ""
    if old.text != new.text:
        return f"{path} changed static value: {old.text} → {new.text}"
    return f"{path} is {'a new object' if is_another else 'another value'}: {new.text}"
