"""Applying the transforms of `-t`."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxpr_tui.program.errors import usage_error

Function = Callable[..., Any]


class EvaluatedTransform(NamedTuple):
    """One transform of `-t`, with its options evaluated."""

    name: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


def apply(step: EvaluatedTransform, function: Function) -> Function:
    transform = _OWN.get(step.name) or getattr(jax, step.name.replace("remat", "checkpoint"))
    try:
        transformed: Function = transform(function, *step.args, **step.kwargs)
    except (TypeError, ValueError) as error:
        options = list(inspect.signature(transform).parameters)[1:]
        hint = f"Its options are: {', '.join(options)}." if options else "It has no options."
        raise usage_error(f"Bad options for {step.name}: {error}", hint) from None
    return transformed


def _as_tangents(tree: Any) -> Any:
    def tangent(x: Any) -> Any:
        is_inexact = jnp.issubdtype(jax.typeof(x).dtype, jnp.inexact)
        return x if is_inexact else np.broadcast_to(np.zeros((), jax.dtypes.float0), jnp.shape(x))

    return jax.tree.map(tangent, tree)


def _jvp(function: Function, has_aux: bool = False) -> Function:
    @functools.wraps(function)
    def with_tangents(*args: Any, **kwargs: Any) -> Any:
        bound = functools.partial(function, **kwargs)
        return jax.jvp(bound, args, _as_tangents(args), has_aux=has_aux)

    return with_tangents


def _vjp(function: Function, has_aux: bool = False) -> Function:
    @functools.wraps(function)
    def with_cotangents(*args: Any, **kwargs: Any) -> Any:
        vjp: Function = jax.vjp
        output, pull_back, *aux = vjp(functools.partial(function, **kwargs), *args, has_aux=has_aux)
        return output, pull_back(_as_tangents(output)), *aux

    return with_cotangents


def _sum(function: Function) -> Function:
    @functools.wraps(function)
    def summed(*args: Any, **kwargs: Any) -> Any:
        sums = [jnp.sum(leaf) for leaf in jax.tree.leaves(function(*args, **kwargs))]
        return functools.reduce(jnp.add, sums) if sums else 0.0

    return summed


_OWN: dict[str, Function] = {"jvp": _jvp, "vjp": _vjp, "sum": _sum}
