"""Where the results of a jaxpr would lie, which their avals tell only for explicit axes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
from jax.extend import core

from jaxpr_tui.tracing.jax_compat import caches, evaluation, jaxprs
from jaxpr_tui.tracing.jax_compat.avals import describe_sharding
from jaxpr_tui.tracing.recording.jits import placement_of

_DERIVED = object()  # It comes from a sharded value, and XLA would decide.


def of_outputs(closed: Any, arguments: Sequence[Any]) -> list[Any] | None:
    """A sharding or None for each. None in place of the list if only running it would tell."""
    jaxpr = jaxprs.opened(closed)
    given = map(placement_of, [*jaxprs.consts_of(closed), *arguments])
    placed = dict(zip([*jaxpr.constvars, *jaxpr.invars], given, strict=True))
    for equation in jaxpr.eqns:
        operands = [placed.get(atom) for atom in equation.invars if type(atom) is not core.Literal]
        is_derived = any(operands) or any(map(_places_anything, jaxprs.bodies_of(equation)))
        asked = [*_asked_for(equation), *[None] * len(equation.outvars)]
        for result, sharding in zip(equation.outvars, asked, strict=False):
            placed[result] = sharding or (_DERIVED if is_derived else None)
    found = [None if type(atom) is core.Literal else placed.get(atom) for atom in jaxpr.outvars]
    return None if any(sharding is _DERIVED for sharding in found) else found


def chosen_by_xla(closed: Any, arguments: Sequence[Any]) -> list[Any]:
    """The same, without data. Each equation is compiled alone, as it would be outside a trace."""
    jaxpr = jaxprs.opened(closed)
    given = map(placement_of, [*jaxprs.consts_of(closed), *arguments])
    placed = dict(zip([*jaxpr.constvars, *jaxpr.invars], given, strict=True))

    def place(atom: Any) -> Any:
        return None if type(atom) is core.Literal else placed.get(atom)

    for equation in jaxpr.eqns:
        operands, shardings = list(map(place, equation.invars)), _asked_for(equation)
        is_derived = any(operands) or any(map(_places_anything, jaxprs.bodies_of(equation)))
        if is_derived and not all(shardings):
            shardings = _compiled_shardings(equation, operands)
        placed.update(zip(equation.outvars, shardings, strict=False))
    return list(map(place, jaxpr.outvars))


def _compiled_shardings(equation: Any, operands: Sequence[Any]) -> list[Any]:
    types = [
        jax.ShapeDtypeStruct(aval.shape, aval.dtype, sharding=sharding, weak_type=aval.weak_type)
        for aval, sharding in zip((it.aval for it in equation.invars), operands, strict=True)
    ]
    with caches.bypassed():
        compiled = jax.jit(partial(evaluation.bind, equation)).lower(types).compile()
    return [it if describe_sharding(it) else None for it in compiled.output_shardings]


def _asked_for(equation: Any) -> list[Any]:
    params = equation.params
    asked = params.get("devices") or params.get("out_shardings") or [params.get("sharding")]
    return [sharding if _is_concrete(sharding) else None for sharding in asked]


def _is_concrete(sharding: Any) -> bool:
    is_abstract = isinstance(getattr(sharding, "mesh", None), jax.sharding.AbstractMesh)
    return describe_sharding(sharding) is not None and not is_abstract


def _places_anything(body: Any) -> bool:
    return any(
        any(_asked_for(equation)) or any(map(_places_anything, jaxprs.bodies_of(equation)))
        for equation in jaxprs.opened(body).eqns
    )
