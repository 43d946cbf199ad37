"""Which values of one run are found in the other, and what remains on the way to an output."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate
from operator import mul
from typing import Any, NamedTuple

import numpy as np

from jaxpr_tui.features.numerics.child import errors
from jaxpr_tui.features.numerics.child.comparing import sketches
from jaxpr_tui.features.numerics.child.comparing.sketches import (
    SAME,
    SAME_ELEMENTS,
    TRANSPOSED,
    UNLIKE,
)
from jaxpr_tui.features.numerics.child.comparing.trail import Node, Trail
from jaxpr_tui.program import cancelling

GIVEN = ("input", "const", "literal")
_TAKING = {"slice", "split", "dynamic_slice", "unstack", "gather", "reshape", "transpose"}
_REORDERING = {"reshape", "transpose", "rev"}
_GATHERING = {"concatenate", "stack", "pad"}
_FEW = 4  # So few elements are easily alike by chance, as integers or in few bits.


class Strictness(NamedTuple):
    rtol: float | None = None  # In place of what the dtypes allow.
    most: float = math.inf
    least_share: float = 1.0  # Of what the dtypes allow, below which `most` does not count.

    def allowed(self, unit: float) -> float:
        usual = errors.tolerance(unit) if self.rtol is None else self.rtol
        return max(min(usual, self.most), usual * self.least_share) + 1e-12


def scale_of(rms: Any, level: Any) -> Any:
    """What an error is measured against. Where terms cancel, theirs stays."""
    return np.maximum(rms, level / 8)


class Side:
    """One run's values, with the indexes that a search needs."""

    def __init__(self, trail: Trail) -> None:
        self.nodes, self.sketches, self.outputs = trail
        self.units = np.array([node.unit for node in self.nodes])
        self.levels = np.array([node.level for node in self.nodes])

    @cached_property
    def readers(self) -> list[list[int]]:
        found: list[list[int]] = [[] for _ in self.nodes]
        for number, node in enumerate(self.nodes):
            for operand in node.operands:
                found[operand].append(number)
        return found

    @cached_property
    def _by_size(self) -> dict[int, tuple[Any, Any]]:
        """The norms in rising order, and the number of each."""
        members: dict[int, list[int]] = {}
        for number, node in enumerate(self.nodes):
            members.setdefault(node.size, []).append(number)
        found = {}
        for size, numbers in members.items():
            norms = self.sketches[numbers, sketches.NORM]
            order = np.argsort(norms, kind="stable")
            found[size] = norms[order], np.array(numbers)[order]
        return found

    def near(self, size: int, norm: float, reach: float) -> Any:
        norms, numbers = self._by_size.get(size, (np.zeros(0), np.zeros(0, int)))
        return numbers[norms.searchsorted(norm - reach) : norms.searchsorted(norm + reach, "right")]

    def ancestors(self, starts: Iterable[int]) -> list[int]:
        seen, pending = set(starts), list(starts)
        while pending:
            fresh = set(self.nodes[pending.pop()].operands) - seen
            seen |= fresh
            pending += fresh
        return sorted(seen)


class Search:
    """Looks for the values of one side among those of the other."""

    def __init__(self, own: Side, other: Side, strictness: Strictness) -> None:
        self.own, self.other, self.strictness = own, other, strictness
        self._matches: dict[int, dict[int, int]] = {}
        self._coarsest = float(max(own.units.max(initial=0), other.units.max(initial=0)))

    def _allowed(self, number: int, others: Any) -> Any:
        node, norm = self.own.nodes[number], self.own.sketches[number, sketches.NORM]
        units = np.maximum(self.other.units[others], node.unit)
        kinds, which = np.unique(units, return_inverse=True)
        relative = np.array(list(map(self.strictness.allowed, kinds)))[which]
        levels = np.minimum(self.other.levels[others], node.level) * math.sqrt(node.size)
        return relative * scale_of(norm, levels)

    def _likeness(self, number: int, others: Any) -> list[int]:
        """For others of its size."""
        shape, one, rows = (
            self.own.nodes[number].shape,
            self.own.sketches[number],
            self.other.sketches[others],
        )
        allowed = self._allowed(number, others)
        is_possible = rows[:, sketches.SPECIALS] == one[sketches.SPECIALS]
        in_order = is_possible & (sketches.distance(one, rows) <= allowed)
        by_axes = sketches.distance(one, rows, sketches.BY_AXES) <= allowed
        same_elements = is_possible & sketches.have_same_elements(one, rows, allowed)
        found = [UNLIKE] * len(others)
        for position in np.flatnonzero(in_order | same_elements):
            other = self.other.nodes[others[position]].shape
            is_transposed = len(shape) > 1 and by_axes[position] and sorted(other) == sorted(shape)
            if in_order[position] and other == shape:
                found[position] = SAME
            elif in_order[position] and _only_merges_axes(shape, other):
                found[position] = TRANSPOSED
            else:
                found[position] = TRANSPOSED if is_transposed else SAME_ELEMENTS
        return found

    def likeness(self, number: int, other: int) -> int:
        if self.own.nodes[number].size != self.other.nodes[other].size:
            return UNLIKE
        return self.matches(number).get(other, UNLIKE)

    def matches(self, number: int) -> dict[int, int]:
        """The other's values that have its elements, each with its likeness."""
        if number not in self._matches:
            cancelling.check()
            node, norm = self.own.nodes[number], self.own.sketches[number, sketches.NORM]
            scale = scale_of(norm, node.level * math.sqrt(node.size))
            others = self.other.near(
                node.size, norm, self.strictness.allowed(self._coarsest) * scale
            )
            pairs = zip(others.tolist(), self._likeness(number, others), strict=True)
            found = {other: likeness for other, likeness in pairs if likeness}
            if node.name in _REORDERING:
                found = dict.fromkeys(self.matches(node.operands[0]), SAME_ELEMENTS) | found
            self._matches[number] = found
        return self._matches[number]

    def best(self, number: int) -> int:
        return max(self.matches(number).values(), default=UNLIKE)

    def error(self, number: int, other: int) -> float | None:
        """About the relative one. None unless they have one shape, perhaps transposed."""
        one, row = self.own.sketches[number], self.other.sketches[other]
        left, right = self.own.nodes[number].shape, self.other.nodes[other].shape
        if math.prod(left) != math.prod(right):
            return None
        is_transposed = left != right and sorted(left) == sorted(right)
        apart = sketches.distance(
            one, row, sketches.BY_AXES if is_transposed else sketches.IN_ORDER
        )
        has_stray = one[sketches.SPECIALS] != row[sketches.SPECIALS]
        return errors.Gap(float(apart), float(row[sketches.NORM]), bool(has_stray)).error

    def is_telling(self, number: int) -> bool:
        """Whether it means something that it is found."""
        node = self.own.nodes[number]
        return node.size > _FEW or node.kind in GIVEN or (node.is_float and node.unit < 1e-4)


class Remainder:
    """What lies on the way to some values, back to the last with at `least` that likeness."""

    def __init__(self, search: Search, starts: Iterable[int], least: int = SAME_ELEMENTS) -> None:
        self._search, self._side, self._starts = search, search.own, set(starts)
        self._least = least
        seen, pending = set(self._starts), list(self._starts)
        self.members: set[int] = set()
        while pending:
            number = pending.pop()
            if number in self._starts or not (search.is_telling(number) and self._is_found(number)):
                self.members.add(number)
                fresh = set(self._side.nodes[number].operands) - seen
                seen |= fresh
                pending += fresh

    def _is_found(self, number: int) -> bool:
        return self._search.best(number) >= self._least

    def is_suspect(self, number: int) -> bool:
        node = self._side.nodes[number]
        if number not in self.members or node.kind in GIVEN:
            return False
        if number in self._starts:
            return not gathers(node) or not self.members.intersection(node.operands)
        return not (self._is_found(number) or self._has_a_found_part(number, 3))

    def _has_a_found_part(self, number: int, depth: int) -> bool:
        """As when one product stands for three of the other side's, and is then cut in three."""
        nodes = self._side.nodes
        for reader in self._side.readers[number] if depth else ():
            node, row = nodes[reader], self._side.sketches[reader]
            if (node.kind != "row" and node.name not in _TAKING) or node.operands[0] != number:
                continue
            is_varied = node.size > _FEW and row[sketches.LOW] < row[sketches.HIGH]
            if (is_varied and self._search.best(reader) >= TRANSPOSED) or self._has_a_found_part(
                reader, depth - 1
            ):
                return True
        return False

    def frontier(self, of_constants: bool = False) -> list[int]:
        """The suspects that no other one goes into, earliest first."""
        nodes, found = self._side.nodes, []
        spoilt: set[int] = set()
        for number in sorted(self.members):
            node = nodes[number]
            if node.is_constant and not of_constants:
                continue
            if not spoilt.isdisjoint(node.operands):
                spoilt.add(number)
            elif self.is_suspect(number):
                found.append(number)
                # What only gathers found values may do so just to be cut up again.
                spoilt.update(() if gathers(node) else [number])
        return found


def _only_merges_axes(one: tuple[int, ...], other: tuple[int, ...]) -> bool:
    """Of two shapes of one size, in either direction."""
    ours, theirs = (set(accumulate(shape, mul)) for shape in (one, other))
    return ours <= theirs or theirs <= ours


def gathers(node: Node) -> bool:
    return node.kind == "stacked" or node.name in _GATHERING
