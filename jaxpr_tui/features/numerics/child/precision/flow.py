"""Where each value's error came from, and so how much of an output's passes through each one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxpr_tui.features.numerics.child import errors
from jaxpr_tui.tracing.interpreter.observers import Position

_SAMPLE = 1 << 22  # Elements. A larger array is judged by evenly spaced ones.
_NEGLIGIBLE = 1e-9


class Link(NamedTuple):
    """One result with an error. Its weights add up to 1."""

    position: Position
    equation: Any
    own: float  # The weight of the equation's own rounding.
    sources: tuple[tuple[int, float], ...]  # Each operand's link, and its weight.
    error: float
    operand_error: float = 0.0  # The largest.
    inherited_error: float = 0.0  # What it would be without the equation's own rounding.
    sizes: tuple[float, float] = (0.0, 0.0)  # The RMS of an operand, and of the result.
    decides: bool = False
    unit: float = 0.0  # Of the coarsest rounding that has gone into it.
    compiled: range = range(0)  # The iterations that it stands for, if they were not stepped.

    @property
    def gain(self) -> float:
        return self.inherited_error / self.operand_error if self.operand_error else 0.0


class Flow:
    """It keeps no array, so its memory does not grow with what a backward pass would need."""

    def __init__(self) -> None:
        self._links: list[Link] = []

    def add(self, link: Link) -> int:
        self._links.append(link)
        return len(self._links) - 1

    def into(self, last: int) -> Iterator[tuple[Link, float]]:
        """Each link whose error arrives at the last, with its share of that one's. Latest first."""
        shares = {last: 1.0}
        for number in range(last, -1, -1):
            if (share := shares.pop(number, 0.0)) > _NEGLIGIBLE:
                yield self._links[number], share
                for source, weight in self._links[number].sources:
                    shares[source] = shares.get(source, 0.0) + share * weight


def weights_of(narrow: Any, exact: Any, parts: Sequence[tuple[Any, Any]]) -> list[float]:
    """Of each part in the error, by how far it points the same way. Each is a difference of two."""
    step = np.size(exact) // _SAMPLE | 1

    def difference(left: Any, right: Any) -> Any:
        left, right = (errors.in_64_bits(np.reshape(it, -1)[::step]) for it in (left, right))
        apart = np.where((left == right) | (np.isnan(left) & np.isnan(right)), 0, left - right)
        # An overflow outweighs all rounding.
        return np.nan_to_num(apart, nan=1e100, posinf=1e100, neginf=-1e100)

    with np.errstate(all="ignore"):
        whole = difference(narrow, exact)
        found = [max(float(np.vdot(whole, difference(*part)).real), 0.0) for part in parts]
    total = sum(found)
    if not 0 < total < np.inf:
        return [1.0] + [0.0] * (len(parts) - 1)
    return [weight / total for weight in found]
