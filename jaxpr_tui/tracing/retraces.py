"""Why a function was traced again."""

from __future__ import annotations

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
            arguments[name] = Argument(None, {name: _Fixed(value)})
        else:
            leaves = {path: describe(leaf) for path, leaf in named_leaves(name, value)}
            arguments[name] = Argument(jax.tree.structure(value), leaves)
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
    old, new = str(before.structure), str(now.structure)
    return f": {old} → {new}" if len(old) + len(new) < 120 else " (a container or a static field)"


def _leaf_change(path: str, old: Aval | _Fixed, new: Aval | _Fixed) -> str:
    if isinstance(old, Aval) and isinstance(new, Aval):
        aspects = {"shape": "shape", "dtype": "dtype", "weak": "weak type", "sharding": "sharding"}
        changed = [
            text for field, text in aspects.items() if getattr(old, field) != getattr(new, field)
        ]
        return f"{path} changed {' and '.join(changed)}: {old.marked} → {new.marked}" * bool(
            changed
        )
    values = [side.value if isinstance(side, _Fixed) else side.marked for side in (old, new)]
    if type(values[0]) is type(values[1]) and (values[0] is values[1] or values[0] == values[1]):
        return ""
    return f"{path} changed static value: {' → '.join(map(reprlib.repr, values))}"
