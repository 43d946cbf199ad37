"""Why a function was traced again."""

from __future__ import annotations

import dataclasses
import reprlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax

from jaxpr_tui.program.model import Aval
from jaxpr_tui.tracing.avals import describe_aval
from jaxpr_tui.tracing.internals.jits import JitCall
from jaxpr_tui.tracing.statics import is_array
from jaxpr_tui.tracing.subject import named_arguments, named_leaves

_LISTED = 3


class _Fixed(NamedTuple):
    value: Any


class Argument(NamedTuple):
    structure: Any
    leaves: dict[str, Aval | _Fixed]
    by_keyword: bool


Signature = dict[str, Argument]


def signature(call: JitCall) -> Signature:
    def describe(leaf: Any) -> Aval | _Fixed:
        is_number = isinstance(leaf, (int, float, complex)) and not call.only_arrays_are_traced
        if isinstance(leaf, jax.ShapeDtypeStruct):
            return describe_aval(jax.core.ShapedArray(leaf.shape, leaf.dtype, leaf.weak_type))
        return describe_aval(jax.typeof(leaf)) if is_array(leaf) or is_number else _Fixed(leaf)

    count, arguments = len(call.args), {}
    for position, (name, value) in enumerate(
        named_arguments(call.function, call.args, call.kwargs)
    ):
        by_position = position < count and {position, position - count} & {*call.statics.positions}
        if by_position or name in call.statics.names:
            arguments[name] = Argument(None, {name: _Fixed(value)}, position >= count)
        else:
            leaves = {path: describe(leaf) for path, leaf in named_leaves(name, value)}
            arguments[name] = Argument(jax.tree.structure(value), leaves, position >= count)
    return arguments


def reason(earlier: Sequence[Signature], now: Signature, is_new_object: bool) -> str:
    """Told against the most similar earlier trace, and the latest of those."""
    changes = min((_changes(before, now) for before in reversed(earlier)), key=len)
    if changes:
        rest = [f"and {len(changes) - _LISTED} more"] * (len(changes) > _LISTED)
        return "; ".join(changes[:_LISTED] + rest)
    if is_new_object:
        return "no argument changed, but the function is a new object, so no cache knows it"
    return (
        "no argument changed; a context such as a mesh or a config may have, or a cache was cleared"
    )


def _changes(before: Signature, now: Signature) -> list[str]:
    changes = [f"{name} is no longer passed" for name in before if name not in now]
    for name, argument in now.items():
        if name not in before:
            changes.append(f"{name} is passed now")
        elif before[name].by_keyword != argument.by_keyword:
            changes.append(
                f"{name} is now passed by {'keyword' if argument.by_keyword else 'position'}"
            )
        elif before[name].structure != argument.structure:
            changes.append(f"{name} changed pytree structure{_how(before[name], argument)}")
        else:
            pairs = zip(before[name].leaves.values(), argument.leaves.items(), strict=True)
            changes += filter(None, (_leaf_change(path, old, new) for old, (path, new) in pairs))
    return changes


def _how(before: Argument, now: Argument) -> str:
    gained = [f"gained {path}" for path in now.leaves if path not in before.leaves]
    lost = [f"lost {path}" for path in before.leaves if path not in now.leaves]
    if gained or lost:
        return f": {', '.join(gained[:2] + lost[:2])}"
    pending = [(before.structure, now.structure)]
    while pending:
        old, new = pending.pop()
        if old.node_data() == new.node_data() and len(old.children()) == len(new.children()):
            pending += reversed(list(zip(old.children(), new.children(), strict=True)))
        elif old.node_data() and new.node_data() and old.node_data()[0] is new.node_data()[0]:
            kind, fields = old.node_data()
            return f": in {kind.__name__}, {_static_change(kind, fields, new.node_data()[1])}"
        else:
            return f": {str(old)[:60]} → {str(new)[:60]}"
    return ""


def _static_change(kind: type, old: Any, new: Any) -> str:
    """The first difference in a node's static data, under the nearest name that goes with it."""
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    names = [
        f.name for f in fields if f.metadata.get("static", not f.metadata.get("pytree_node", True))
    ]
    name = "a static field"
    while isinstance(old, (tuple, list)) and type(old) is type(new) and len(old) == len(new):
        position = next((i for i in range(len(old)) if old[i] != new[i]), None)
        if position is None:
            break
        if len(names) == len(old):
            name = names[position]
        elif position and isinstance(old[0], str):
            name = old[0]
        names, old, new = [], old[position], new[position]
    return f"{name} went from {reprlib.repr(old)} to {reprlib.repr(new)}"


def _leaf_change(path: str, old: Aval | _Fixed, new: Aval | _Fixed) -> str:
    if isinstance(old, Aval) and isinstance(new, Aval):
        aspects = {"shape": "shape", "dtype": "dtype", "weak": "weak type", "sharding": "sharding"}
        changed = [
            text for field, text in aspects.items() if getattr(old, field) != getattr(new, field)
        ]
        sides = [
            a.sharding or "no mesh" if changed == ["sharding"] else a.marked for a in (old, new)
        ]
        return f"{path} changed {' and '.join(changed)}: {' → '.join(sides)}" * bool(changed)
    values = [side.value if isinstance(side, _Fixed) else side.marked for side in (old, new)]
    if type(values[0]) is type(values[1]) and (values[0] is values[1] or values[0] == values[1]):
        return ""
    return f"{path} changed static value: {' → '.join(map(reprlib.repr, values))}"
