"""Arguments that were evaluated abstractly, with the way to compute them once they are needed."""

from __future__ import annotations

from typing import Any, NamedTuple

import jax

from jaxpr_tui.tracing.jax_compat import evaluation


class Recipe(NamedTuple):
    """An argument that is output `position` of `jaxpr`."""

    jaxpr: Any
    types: list[Any]  # The inputs of the jaxpr: the types that the expression names.
    position: int
    mesh: Any = None  # The one that was set, which JAX keeps for each thread.


def is_bare_type(argument: Any) -> bool:
    """Whether its data would have to be made up, at least in part."""
    if isinstance(argument, Recipe):
        return bool(argument.types)
    if isinstance(argument, jax.core.Tracer):
        return evaluation.concrete(argument) is None
    return argument is None or isinstance(argument, (jax.ShapeDtypeStruct, jax.core.AbstractValue))


class Recipes:
    def __init__(self) -> None:
        self._by_id: dict[int, tuple[Any, Recipe]] = {}

    def add(self, stand_in: Any, recipe: Recipe) -> None:
        self._by_id[id(stand_in)] = stand_in, recipe  # Keeping it keeps its id from being reused.

    def in_place_of(self, leaf: Any) -> Any:
        """Its recipe, or the leaf itself if it has none."""
        return self._by_id[id(leaf)][1] if id(leaf) in self._by_id else leaf
