"""The calls of the user's custom rules, with the variables that stand for their operands.

Differentiation puts a rule's equations in the place of the call, so the jaxpr no longer has it.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import jax
from jax.extend import core

from jaxpr_tui.tracing.jax_compat import custom_rules, hooks, jaxprs, private_names
from jaxpr_tui.tracing.jax_compat.custom_rules import NotingRule

_MOST_CALLS = 2_000


class Operand(NamedTuple):
    """The variables that have stood for it, or else its array."""

    variables: Sequence[Any] = ()
    batch_axes: Sequence[tuple[int, ...]] = ()  # Of each variable, those that a `vmap` has added.
    array: Any = None


class RuleCall(NamedTuple):
    name: str
    place: tuple[str, int]  # Where the rule begins.
    function: Callable[..., Sequence[Any]]  # From the operands to the leaves of the result.
    avals: Sequence[Any]
    names: Sequence[str]
    operands: Sequence[Operand]


class RuleCalls:
    def __init__(
        self, variable_of: Callable[[Any], Any], give_up: Callable[[Exception], None]
    ) -> None:
        self._variable_of, self._give_up = variable_of, give_up
        self._calls: list[RuleCall] = []
        # By each variable, the operands that it stands for, each with its batch axes.
        self.roles: dict[Any, list[tuple[Any, tuple[int, ...]]]] = {}

    def clear(self) -> None:
        self._calls.clear()
        self.roles.clear()

    def within(self, bodies: Sequence[Any]) -> list[RuleCall]:
        """Those of which some operand is in these bodies."""
        if not self._calls:
            return []
        present: set[Any] = set()
        for body in bodies:
            results = (it for equation in jaxprs.opened(body).eqns for it in equation.outvars)
            present.update(it for it in (*jaxprs.binders(body), *results) if it in self.roles)
        return [
            call
            for call in self._calls
            if any(not present.isdisjoint(operand.variables) for operand in call.operands)
        ]

    @contextmanager
    def noting(self) -> Iterator[None]:
        with (
            hooks.replaced(jax.custom_vjp, "__call__", partial(self._wrap, "fwd", "bwd")),
            hooks.replaced(jax.custom_jvp, "__call__", partial(self._wrap, "jvp", "jvp")),
        ):
            yield

    def _wrap(self, first: str, last: str, call: Any) -> Any:
        """`first` names the rule that gets the operands, and `last` the one that is tested."""

        def noting_call(custom: Any, /, *args: Any, **kwargs: Any) -> Any:
            try:
                try:
                    rule = getattr(custom, first)
                    rules = [getattr(custom, last), rule]
                    place = next(filter(None, map(custom_rules.users_place, rules)), None)
                    if place and type(rule) is not NotingRule:
                        note, custom = partial(self._note, custom, place), _copy(custom)
                        setattr(custom, first, NotingRule(rule, note))
                except Exception as fault:
                    self._give_up(fault)
                return call(custom, *args, **kwargs)
            except BaseException as error:
                hooks.drop_own_frames(error)
                raise

        return noting_call

    def _note(self, custom: Any, place: tuple[str, int], given: tuple[Any, ...]) -> None:
        try:
            if len(self._calls) < _MOST_CALLS:
                self._add(custom, place, given)
        except Exception as fault:
            self._give_up(fault)

    def _add(self, custom: Any, place: tuple[str, int], given: tuple[Any, ...]) -> None:
        statics, dynamic = _split(custom, given)
        paths, tree = jax.tree_util.tree_flatten_with_path(dynamic)
        leaves = [_primal(leaf) for _, leaf in paths]
        if all(self._variable_of(leaf) is None for leaf in leaves):
            return  # It runs eagerly, and is no part of a program.
        operands = []
        for leaf in leaves:
            if self._variable_of(leaf) is None:
                operands.append(Operand(array=_constant(leaf)))
            else:
                operands.append(Operand([], []))
                self._mark(leaf, operands[-1], ())
        names = _parameter_names(custom.fun)
        positions = [it for it in range(len(statics) + len(dynamic)) if it not in statics]
        labels = [
            names.get(positions[path[0].idx], f"argument {positions[path[0].idx]}")
            + jax.tree_util.keystr(path[1:])
            for path, _ in paths
        ]
        function = partial(_call, custom, statics, tree)
        name, avals = getattr(custom.fun, "__name__", "a function"), list(map(jax.typeof, leaves))
        self._calls.append(RuleCall(name, place, function, avals, labels, operands))

    def _mark(self, tracer: Any, operand: Any, axes: tuple[int, ...]) -> None:
        self.mark(self._variable_of(tracer), operand, (*_batch_axes(tracer), *axes))

    def mark(self, variable: Any, operand: Any, axes: tuple[int, ...]) -> None:
        if not any(known is operand for known, _ in self.roles.get(variable, ())):
            self.roles.setdefault(variable, []).append((operand, axes))
            operand.variables.append(variable)
            operand.batch_axes.append(axes)

    def pass_on(self, earlier: Any, later: Any) -> None:
        """A transform has evaluated a body again, and `later` is a tracer or a variable of it."""
        if type(earlier) is core.Literal:
            return
        for operand, axes in list(self.roles.get(earlier, ())):
            if isinstance(later, core.Var):
                self.mark(later, operand, axes)
            elif self._variable_of(later) is not None:
                self._mark(later, operand, axes)


def _copy(custom: Any) -> Any:
    """`copy.copy` would call a `__new__` that takes arguments in some versions."""
    twin = object.__new__(type(custom))
    vars(twin).update(vars(custom))
    return twin


def _split(custom: Any, given: tuple[Any, ...]) -> tuple[dict[int, Any], list[Any]]:
    """The arguments that are not differentiated, by their positions, and the others."""
    fixed = sorted(custom.nondiff_argnums)
    if isinstance(custom, jax.custom_jvp):
        return dict(zip(fixed, given, strict=False)), list(given[-2])
    others = [it for position, it in enumerate(given) if position not in fixed]
    return {position: given[position] for position in fixed}, others


def _call(custom: Any, statics: dict[int, Any], tree: Any, *leaves: Any) -> list[Any]:
    arguments = tree.unflatten(leaves)
    for position, value in statics.items():
        arguments.insert(position, value)
    return jax.tree.leaves(custom(*arguments))


def _primal(leaf: Any) -> Any:
    return leaf.value if isinstance(leaf, jax.custom_derivatives.CustomVJPPrimal) else leaf


def _constant(leaf: Any) -> Any:
    """A tracer without a variable stands for a literal."""
    while isinstance(leaf, jax.core.Tracer | core.Literal):
        leaf = getattr(leaf, "val", getattr(leaf, "primal", None))
    return leaf


def _batch_axes(tracer: Any) -> tuple[int, ...]:
    """In the order in which they must be taken off the array."""
    axes: tuple[int, ...] = ()
    while isinstance(tracer, jax.core.Tracer):
        if type(tracer).__name__ == private_names.BATCH_TRACER:
            axes = (tracer.batch_dim, *axes) if isinstance(tracer.batch_dim, int) else axes
        tracer = getattr(tracer, "primal", getattr(tracer, "val", None))
    return axes


def _parameter_names(function: Any) -> dict[int, str]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return {}
    named = (
        it.name for it in parameters if it.kind in (it.POSITIONAL_ONLY, it.POSITIONAL_OR_KEYWORD)
    )
    return dict(enumerate(named))
