"""What JAX had in hand when it refused a loop, a branch or the result of a custom rule."""

from __future__ import annotations

from collections.abc import Sequence
from types import FrameType
from typing import Any, NamedTuple

import jax

from jaxpr_tui.tracing.jax_compat import hooks, jaxprs, private_names
from jaxpr_tui.tracing.recording import rules

_NO_BODIES = "a loop or a branch that is refused does not show its bodies"


class Mismatch(NamedTuple):
    """A loop whose carry changes its type, or branches whose results differ in theirs."""

    construct: str
    bodies: dict[str, Any]  # Finished jaxprs, by label.
    # For a loop, the inputs of its body that are the carry. Empty if they cannot be paired with
    # its outputs, and None for a branch.
    carry: Sequence[Any] | None


def mismatch_in(frames: Sequence[FrameType]) -> Mismatch | None:
    """`frames` are those of an error, outermost first, with JAX's own."""
    for caller, check in zip(frames[-3:], frames[-3:][1:], strict=False):
        if private_names.CONTROL_FLOW not in check.f_code.co_filename:
            continue
        if check.f_code.co_name == private_names.CARRY_CHECK:
            return _of_loop(caller.f_code.co_name, caller.f_locals, check.f_locals)
        if check.f_code.co_name == private_names.BRANCH_CHECK:
            return _of_branches(caller.f_locals)
    return None


def _of_loop(function: str, names: dict[str, Any], checked: dict[str, Any]) -> Mismatch | None:
    is_scan = "scan" in function
    body = names.get(private_names.SCAN_BODY if is_scan else private_names.WHILE_BODY)
    if not jaxprs.is_jaxpr(body) or private_names.CHECKED_CARRY not in checked:
        hooks.lose(_NO_BODIES, f"the variables of {function} have changed")
        return None
    inputs = jaxprs.opened(body).invars
    end = len(inputs) - (_count(names.get(private_names.SCANNED_AVALS, ())) if is_scan else 0)
    carry = (
        inputs[end - _count(checked[private_names.CHECKED_CARRY]) : end]
        if private_names.ONCE_STRUCTURES_AGREE in checked
        else []
    )
    if is_scan:
        return Mismatch("scan", {"body": body}, carry)
    return Mismatch(
        "while", {"cond": names.get(private_names.WHILE_PREDICATE), "body": body}, carry
    )


def _count(tree: Any) -> int:
    is_flat_tree = type(tree).__module__.startswith("jax.") and hasattr(tree, "unflatten")
    return len(tree) if is_flat_tree else len(jax.tree.leaves(tree))


def _of_branches(names: dict[str, Any]) -> Mismatch | None:
    if private_names.TRUE_BRANCH in names:
        labels = {
            "branch 0 (False)": private_names.FALSE_BRANCH,
            "branch 1 (True)": private_names.TRUE_BRANCH,
        }
        return Mismatch("cond", {label: names[key] for label, key in labels.items()}, None)
    branches = {
        f"branch {index}": body for index, body in enumerate(names.get(private_names.BRANCHES, ()))
    }
    if not branches:
        hooks.lose(_NO_BODIES, "the variables of cond and switch have changed")
        return None
    return Mismatch("switch", branches, None)


class BadResult(NamedTuple):
    """A custom rule whose result JAX has refused."""

    rule: Any  # As JAX wraps it.
    value: Any  # The part of its result that JAX was looking at, or None.


def _type_of(value: Any) -> tuple[Any, Any]:
    return getattr(value, "shape", None), getattr(value, "dtype", None)


def leaked_tracer_in(frames: Sequence[FrameType]) -> Any:
    """The one that JAX has just refused, or None."""
    for local in list(frames[-1].f_locals.values()) if frames else ():
        for value in local if type(local) in (tuple, list) else (local,):
            if issubclass(type(value), jax.core.Tracer) and not value._trace.is_valid():
                return value
    return None


def bad_result_in(frames: Sequence[FrameType]) -> BadResult | None:
    """Set when the rule has returned, so that it is in no traceback."""
    for position in range(max(0, len(frames) - 3), len(frames)):
        names = frames[position].f_locals
        if rules.calls_a_rule(frames[position].f_code) and private_names.RULE in names:
            # A jvp rule is refused for the first tangent that is unlike its primal.
            pairs = zip(
                names.get(private_names.RULE_PRIMALS, ()),
                names.get(private_names.RULE_TANGENTS, ()),
                strict=False,
            )
            tangents = [t for primal, t in pairs if _type_of(primal) != _type_of(t)]
            return BadResult(
                names[private_names.RULE],
                names.get(private_names.RULE_COTANGENT, next(iter(tangents), None)),
            )
    return None
