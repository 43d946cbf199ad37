"""What JAX wraps around the user's callbacks, rules and static values, and how to see inside."""

from __future__ import annotations

import re
from typing import Any

import jax

from jaxpr_tui.tracing.jax_compat import private_names
from jaxpr_tui.tracing.python import objects

_LOCATIONS = re.compile(
    r"^#loc.*|\s*loc\((?:\"(?:\\.|[^\"\\])*\"|[^()])*\)|^module @\S+", re.MULTILINE
)


def is_bookkeeping(value: Any) -> bool:
    name = type(value).__name__
    if not objects.is_jax_own(value):
        return False
    return name in private_names.BOOKKEEPING or name.endswith(("Trace", "Tracer"))


def is_wrapped_function(value: Any) -> bool:
    """Whether it is JAX's record of a function with its transformations, which is not callable."""
    return type(value).__name__ == private_names.WRAPPED_FUNCTION


def is_exported(value: Any) -> bool:
    return type(value).__name__ == private_names.EXPORTED


def closed_over(function: Any) -> list[Any]:
    """What decides the behaviour of a closure that JAX has made."""
    skipped = set(private_names.UNRELATED_CELLS)
    # A rule's thunk holds the function that the rule belongs to, which is compared as a body.
    if any(name in function.__qualname__ for name in private_names.RULE_THUNKS):
        skipped.update(private_names.PRIMAL_CELLS)
    return [part for name, part in objects.closure_of(function).items() if name not in skipped]


def contents(value: Any) -> list[Any] | None:
    """What a wrapper holds. None for anything else."""
    if not objects.is_jax_own(value):
        return None
    name = type(value).__name__
    if is_wrapped_function(value):
        return [value.f, *(part for step in value.transforms for part in _arguments(*step))]
    if name == private_names.JIT:
        return [value.__wrapped__]
    if name in ("custom_jvp", "custom_vjp", "custom_vmap"):
        return [getattr(value, part, None) for part in ("fun", "jvp", "fwd", "bwd", "vmap_rule")]
    if name == private_names.FLAT_CALLBACK:
        return [value.callback_func, value.in_tree]
    if name in private_names.HASHABLE_FUNCTIONS:
        return [value.f, getattr(value, "args", ()), getattr(value, "kwargs", {})]
    if name in private_names.HASHABLE_VALUES:
        return [value.val]
    if is_exported(value):
        return [" ".join(_LOCATIONS.sub("", value.mlir_module()).split())]
    if name == private_names.FROZEN_DICT:
        return [dict(value)]
    return None


def _arguments(_transformation: Any, arguments: Any) -> list[Any]:
    """A string or a function among them only serves an error message."""
    return [part for part in arguments if not (isinstance(part, str) or callable(part))]


def is_tree_of_counts(name: str, value: Any) -> bool:
    """From 0.12 on, scan counts its consts, carries and xs by the leaves of two trees."""
    return name in ("ft_in", "ft_out") and objects.is_jax_own(value) and hasattr(value, "unpack")


def counts_text(name: str, value: Any) -> str:
    roles = ("consts", "carry", "xs") if name == "ft_in" else ("carry", "ys")
    counts = zip(roles, map(len, value.unpack()), strict=True)
    return f"({', '.join(f'{role}={count}' for role, count in counts)})"


def is_treedef(value: Any) -> bool:
    return type(value) is jax.tree_util.PyTreeDef
