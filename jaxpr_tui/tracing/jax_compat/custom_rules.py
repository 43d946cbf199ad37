"""Whose a `custom_vjp` or a `custom_jvp` is, and what its equation says of it."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any, NamedTuple

from jaxpr_tui.tracing.jax_compat import jaxprs, private_names, wrappers
from jaxpr_tui.tracing.python import code_owners

_DEEPEST = 8


class NotingRule:
    """Stands for a rule, and tells of each call of it. In a diff it counts as that rule."""

    def __init__(self, rule: Callable[..., Any], note: Callable[[tuple[Any, ...]], None]) -> None:
        functools.update_wrapper(self, rule, updated=())
        self.rule, self._note = rule, note

    def __call__(self, *args: Any) -> Any:
        self._note(args)
        return self.rule(*args)


def unwrapped(value: Any) -> Any:
    return value.rule if type(value) is NotingRule else value


def users_place(rule: Any, depth: int = _DEEPEST) -> tuple[str, int] | None:
    """Where the function begins that JAX has wrapped in this. None unless it is the user's."""
    code = _outermost(rule, depth)
    is_users = code is not None and code_owners.owner(code.co_filename) == "user"
    return (code.co_filename, code.co_firstlineno) if is_users else None


def _outermost(rule: Any, depth: int) -> Any:
    """The code of the first function in it that is not JAX's."""
    rule, parts = unwrapped(rule), None
    if type(rule) is FunctionType:
        if code_owners.owner(rule.__code__.co_filename) != "jax":
            return rule.__code__
        parts = wrappers.closed_over(rule)
    elif isinstance(rule, functools.partial):
        parts = [rule.func, *rule.args]
    elif type(rule) is MethodType:
        parts = [rule.__func__]
    elif type(rule) in (tuple, list):
        parts = rule
    else:
        parts = wrappers.contents(rule)
    found = (_outermost(part, depth - 1) for part in (parts or ()) if depth)
    return next(filter(None, found), None)


class RuleOfEquation(NamedTuple):
    name: str
    place: tuple[str, int]
    names: list[str]  # Of the operands. Empty for what the function has closed over.


def of_equation(equation: Any) -> RuleOfEquation | None:
    """None unless it calls a function with a rule of the user's."""
    high_level = type(jaxprs.high_level(equation)).__name__
    is_custom = equation.primitive.name.startswith(("custom_jvp_call", "custom_vjp_call"))
    if not (is_custom or high_level in private_names.HIJAX_RULES):
        return None
    params = jaxprs.params_of(equation)
    rules = [params[name] for name in private_names.RULE_PARAMS if name in params]
    if (place := next(filter(None, map(users_place, rules)), None)) is None:
        return None
    body = next(iter(jaxprs.bodies_of(equation)), None)
    consts, count = params.get("num_consts", 0), len(equation.invars)
    known = [it for it in (jaxprs.input_names(body) if body else ()) if it]
    for rule in rules if len(known) != count - consts else ():
        # Those of a forward rule are the function's, and those of a jvp come before the tangents'.
        found = getattr(getattr(rule, "debug_info", None), "arg_names", None) or ()
        known = list(found[: count - consts]) if len(found) >= count - consts else known
    if len(known) != count - consts:
        known = [f"operand {number}" for number in range(count - consts)]
    name = (jaxprs.function_of(jaxprs.opened(body)) or ("",))[0] or "a function"
    return RuleOfEquation(name, place, [*[""] * consts, *known])
