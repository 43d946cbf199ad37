"""Arguments that were evaluated abstractly, with the way to compute them once they are needed."""

from __future__ import annotations

from typing import Any, NamedTuple


class Recipe(NamedTuple):
    """An argument that is output `position` of `jaxpr`."""

    jaxpr: Any
    types: list[Any]  # The inputs of the jaxpr: the types that the expression names.
    position: int
    mesh: Any = None  # The one that was set, which JAX keeps for each thread.


class Recipes:
    def __init__(self) -> None:
        self._by_id: dict[int, tuple[Any, Recipe]] = {}

    def add(self, stand_in: Any, recipe: Recipe) -> None:
        self._by_id[id(stand_in)] = stand_in, recipe  # Keeping it keeps its id from being reused.

    def in_place_of(self, leaf: Any) -> Any:
        """Its recipe, or the leaf itself if it has none."""
        return self._by_id[id(leaf)][1] if id(leaf) in self._by_id else leaf
