"""Choosing the equation of NEW at which the numbers part, and saying why."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import islice, takewhile
from operator import eq
from typing import NamedTuple

from jaxpr_tui.features.numerics.child import errors
from jaxpr_tui.features.numerics.child.comparing import sketches
from jaxpr_tui.features.numerics.child.comparing.counterparts import MOST_CANDIDATES, Counterparts
from jaxpr_tui.features.numerics.child.comparing.matching import (
    GIVEN,
    Remainder,
    Search,
    Side,
    Strictness,
    gathers,
)
from jaxpr_tui.features.numerics.child.comparing.sketches import SAME, SAME_ELEMENTS, TRANSPOSED
from jaxpr_tui.features.numerics.child.comparing.trail import Node
from jaxpr_tui.features.numerics.child.places import Line
from jaxpr_tui.features.numerics.record.comparison import Window
from jaxpr_tui.program.paths import Address
from jaxpr_tui.program.text import number_text

PARTS, AMPLIFIED = "parts", "amplified"
REORDERED = "the same elements, in another order"


class Blame(NamedTuple):
    new: int
    old: int | None
    why: str
    role: str = PARTS


def factor_text(factor: float) -> str:
    is_negation = abs(factor + 1) < 1e-3
    return "OLD's with the other sign" if is_negation else f"{number_text(factor, 4)} times OLD's"


class Blaming:
    """`pairs` are the outputs that differ. `old_stack` gives lines, outermost first."""

    def __init__(
        self,
        old: Side,
        new: Side,
        old_stack: Callable[[Address], Sequence[Line]],
        pairs: Sequence[tuple[int, int]],
        strictness: Strictness,
    ) -> None:
        self._old, self._new, self._old_stack, self._pairs = old, new, old_stack, pairs
        self._both = Counterparts(old, new, pairs, strictness)
        self._search = self._both.search
        self._rest = Remainder(self._search, (it for _, it in pairs))

    def error(self, blame: Blame) -> float | None:
        return None if blame.old is None else self._search.error(blame.new, blame.old)

    def window(self) -> Window | None:
        """The iterations to look into, if the numbers part where a loop ran compiled."""
        frontiers = (self._new, self._rest.frontier()), (self._old, self._both.old_frontier)
        for side, frontier in frontiers:
            suspects = [side.nodes[it] for it in frontier if not gathers(side.nodes[it])]
            if suspects and suspects[0].kind == "stretch":
                own = (it for it in suspects if it.span and it.address == suspects[0].address)
                first = min(own, key=lambda it: (it.iterations, it.span.start))
                return Window(first.iterations, first.span.start, first.span.stop)
        return None

    def blames(self) -> list[Blame]:
        for old, new in self._pairs:
            if found := self._of_a_found_output(old, new):
                return [found]
        frontier = self._rest.frontier() or self._rest.frontier(of_constants=True)
        if not frontier:
            return []
        suspect = min(frontier[:MOST_CANDIDATES], key=self._rank)
        return self._of_another_branch(suspect) or self._explained(suspect)

    def of_merged_integers(self) -> list[Blame]:
        """A cast that merges integers and so ruins a value, which an average may then hide."""
        search, everything = self._search, range(len(self._old.nodes))
        ancestors = self._new.ancestors([new for _, new in self._pairs])
        unfound = (it for it in ancestors if search.is_telling(it) and not search.best(it))
        for number in islice(unfound, MOST_CANDIDATES):
            twin = self._both.twin(number, everything)
            if twin is not None and not self._both.unlike(number, twin):
                found = self._amplified(number, twin)
                old = found[0].old is not None and self._old.nodes[found[0].old].merges_integers
                if old or self._new.nodes[found[0].new].merges_integers:
                    return found
        return []

    # Choosing

    def _rank(self, number: int) -> tuple[bool, bool, int]:
        """A rewrite has values of its own. Where OLD goes astray too, it is more likely a slip."""
        is_harmless = gathers(self._new.nodes[number]) and self._both.twin(number) is None
        return is_harmless, self._both.neighbour(number) is None, number

    def _of_another_branch(self, suspect: int) -> list[Blame]:
        """A predicate has too few elements to be missed, so the two `cond`s are compared."""
        taken = (
            [it for it in sorted(rest.members) if side.nodes[it].name == "cond"]
            for side, rest in ((self._new, self._rest), (self._old, self._both.old_rest))
        )
        for new, old in zip(*taken, strict=False):
            ours, theirs = self._new.nodes[new], self._old.nodes[old]
            if ours.params != theirs.params and ours.operands[0] <= suspect:
                why = f"This leads to branch {ours.params}, where OLD takes branch {theirs.params}."
                return [Blame(_predicate(self._new, new), _predicate(self._old, old), why)]
        return []

    def _of_a_found_output(self, old: int, new: int) -> Blame | None:
        """One that OLD has too, but in another order, or not as this output."""
        if self._search.likeness(new, old) in (SAME_ELEMENTS, TRANSPOSED):
            return self._reordered([new]) or Blame(new, old, f"It has {REORDERED}.")
        earlier = [it for it, likeness in self._search.matches(new).items() if likeness == SAME]
        if not earlier or old in earlier or not self._search.is_telling(new):
            return None
        readers = self._both.old_rest.members.intersection(self._old.readers[max(earlier)])
        if not readers:
            return Blame(new, max(earlier), "OLD has this value too, but returns another.")
        following = self._old.nodes[min(readers)].name
        return Blame(new, min(readers), f"It returns this, where OLD goes on with {following}.")

    def _explained(self, number: int) -> list[Blame]:
        node, twin = self._new.nodes[number], self._both.twin(number)
        if node.kind == "stretch":
            why = f"They part in iterations {node.span.start:,} to {node.span.stop - 1:,}."
            return [Blame(number, self._both.neighbour(number), why)]
        first = self._first_constant([it for it in node.operands if self._rest.is_suspect(it)])
        if first is not None and (twin is not None or self._both.twin(first) is not None):
            return self._explained(first)
        if twin is not None and (found := self._of_a_given_operand(number, twin)):
            return [found]
        shuffled = [it for it in node.operands if self._is_shuffled(it, has_twin=twin is not None)]
        if found := self._reordered(shuffled):
            return [found]
        if twin is None:
            return [self._after_an_omission(number) or self._of_its_own(number)]
        return self._against_twin(number, twin)

    def _first_constant(self, starts: list[int]) -> int | None:
        frontier = Remainder(self._search, starts).frontier(of_constants=True)[:MOST_CANDIDATES]
        return min(frontier, key=lambda it: (self._both.twin(it) is None, it), default=None)

    # The order of elements

    def _is_shuffled(self, number: int, has_twin: bool) -> bool:
        """With axes of other sizes, another order may well be the rewrite's own way."""
        node = self._new.nodes[number]
        if node.kind in GIVEN or self._search.best(number) != SAME_ELEMENTS:
            return False
        shapes = (self._old.nodes[it].shape for it in self._search.matches(number))
        return has_twin or sorted(node.shape) in map(sorted, shapes)

    def _reordered(self, starts: list[int]) -> Blame | None:
        """Back to where the elements were last in an order that OLD has."""
        frontier = Remainder(self._search, starts, least=TRANSPOSED).frontier()
        if not frontier:
            return None
        node, matches = self._new.nodes[frontier[0]], self._search.matches(frontier[0])
        if not matches:
            return self._of_its_own(frontier[0])
        old = max(matches, key=lambda it: (self._old.nodes[it].shape == node.shape, -it))
        return Blame(frontier[0], old, f"Its {node.name} gives {REORDERED}.")

    # Beside an equation of the same kind

    def _of_a_given_operand(self, number: int, twin: int) -> Blame | None:
        pairs = self._both.operands(number, twin)
        for new, old in pairs:
            are_given = self._new.nodes[new].kind in GIVEN and self._old.nodes[old].kind in GIVEN
            if are_given and not self._search.likeness(new, old) and not self._are_swapped(pairs):
                return self._takes(number, twin, new, old)
        return None

    def _are_swapped(self, pairs: list[tuple[int, int]]) -> bool:
        crossed = zip(pairs, pairs[::-1], strict=True)
        return all(self._search.likeness(new, old) for (new, _), (_, old) in crossed)

    def _takes(self, number: int, twin: int, new: int, old: int) -> Blame:
        ours, theirs = _described(self._new.nodes[new]), _described(self._old.nodes[old])
        where = "OLD's has other numbers" if ours == theirs else f"OLD's takes {theirs}"
        return self._blame(number, twin, f"takes {ours}, where {where}")

    def _blame(self, number: int, old: int, words: str) -> Blame:
        name = self._new.nodes[number].name
        return Blame(number, old, f"Its {name} {words}.{self._seen(number, old)}")

    def _against_twin(self, number: int, twin: int) -> list[Blame]:
        node, other = self._new.nodes[number], self._old.nodes[twin]
        pairs = self._both.operands(number, twin)
        if unlike := [pair for pair in pairs if not self._search.likeness(*pair)]:
            if self._are_swapped(pairs):
                return [self._blame(number, twin, "has the operands swapped")]
            return [self._after_an_omission(number) or self._takes(number, twin, *unlike[0])]
        for new, old in pairs:
            likeness, operand = self._search.likeness(new, old), self._new.nodes[new]
            has_same_shape = operand.shape == self._old.nodes[old].shape
            if likeness == SAME_ELEMENTS or (likeness == TRANSPOSED and has_same_shape):
                if operand.name == "transpose" and self._search.best(new) != SAME:
                    return [Blame(new, old, f"Its transpose gives {REORDERED}.")]
                return [self._blame(number, twin, f"takes {_described(operand)} with {REORDERED}")]
        if any(self._search.likeness(*pair) != SAME for pair in pairs):
            return [self._blame(number, twin, "gives other numbers from the same ones")]
        if node.params != other.params and node.dtype == other.dtype:
            return [self._blame(number, twin, f"has {node.params}, where OLD's has {other.params}")]
        return self._amplified(number, twin)

    def _amplified(self, number: int, twin: int) -> list[Blame]:
        """The same equation on nearly the same operands, so the difference was made earlier."""
        nodes, pairs = self._new.nodes, self._both.operands(number, twin)
        distances = {new: self._search.error(new, old) or 0.0 for new, old in pairs}
        apart = max(distances.values(), default=0.0)
        strict = Search(self._new, self._old, Strictness(None, apart / 8, 0.0))
        starts = [new for new, distance in distances.items() if distance > apart / 8]
        if not (frontier := Remainder(strict, starts).frontier(of_constants=True)):
            return [self._first_difference(number, twin, self._search)]
        first = min(frontier, key=lambda it: (not nodes[it].merges_integers, it))
        matches = self._search.matches(first)
        alike = (it for it in matches if self._old.nodes[it].name == nodes[first].name)
        made = self._first_difference(first, next(alike, max(matches, default=None)), strict)
        if (grown := self._search.error(number, twin) or 0.0) < 4 * apart:
            return [made]
        before, after = number_text(apart, 1), number_text(grown, 1)
        why = f"Its {nodes[number].name} turns a difference of about {before} into one of {after}."
        return [made, Blame(number, twin, why, AMPLIFIED)]

    def _first_difference(self, number: int, old: int | None, search: Search) -> Blame:
        node = self._new.nodes[number]
        if node.merges_integers:
            return Blame(number, old, f"{node.dtype} cannot hold these integers.")
        if old is not None and (dtype := self._old.nodes[old].dtype) != node.dtype:
            return Blame(number, old, f"It rounds to {node.dtype}, where OLD has {dtype}.")
        if old is not None and self._both.are_alike(number, old):
            for ours, theirs in self._both.operands(number, old):
                if self._new.nodes[ours].kind in GIVEN and not search.likeness(ours, theirs):
                    return self._takes(number, old, ours, theirs)
        return Blame(number, old, f"Its {node.name} is the first to give other numbers.")

    # Without one

    def _after_an_omission(self, number: int) -> Blame | None:
        """The missing step belongs to the line before or the line after, as it does in OLD."""
        for new, *olds in islice(self._both.omissions(number), 1):
            before, skipped, after = (self._old_stack(self._old.nodes[it].address) for it in olds)
            is_earlier = _in_common(skipped, before) > _in_common(skipped, after)
            is_earlier = is_earlier and self._new.nodes[new].kind == "equation"
            why = f"OLD applies {self._old.nodes[olds[1]].name} here, and NEW does not."
            return Blame(new if is_earlier else number, olds[1], why)
        return None

    def _of_its_own(self, number: int) -> Blame:
        node, lacks = self._new.nodes[number], "gives a value that OLD lacks"
        members = sorted(self._both.old_rest.members)
        alike = (it for it in members if self._old.nodes[it].size == node.size)
        for near in islice(alike, 10 * MOST_CANDIDATES):
            if self._seen(number, near):
                return self._blame(number, near, lacks)
        if (old := self._both.neighbour(number)) is None:
            return Blame(
                number, next(iter(self._both.old_frontier), None), f"Its {node.name} {lacks}."
            )
        if (other := self._old.nodes[old].name) == node.name:
            return Blame(number, old, f"Its {node.name} gives another shape than OLD's.")
        return Blame(number, old, f"It applies {node.name}, where OLD applies {other}.")

    def _seen(self, new: int, old: int) -> str:
        """A sentence on the two results, after a space. Empty if there is nothing simple to say."""
        ours, theirs = self._new.nodes[new], self._old.nodes[old]
        if ours.size != theirs.size or ours.size < 3:
            return ""
        allowed = max(errors.tolerance(max(ours.unit, theirs.unit)) / 4, 1e-9)
        factor = sketches.factor(self._new.sketches[new], self._old.sketches[old], allowed)
        return "" if factor is None else f" The result is {factor_text(factor)}."


def _in_common(one: Sequence[Line], other: Sequence[Line]) -> int:
    return len(list(takewhile(bool, map(eq, one, other))))


def _predicate(side: Side, branch: int) -> int:
    number = side.nodes[branch].operands[0]
    while side.nodes[number].name in ("convert_element_type", "clamp"):
        operands = side.nodes[number].operands
        number = operands[len(operands) // 2]
    return branch if side.nodes[number].kind in GIVEN else number


def _described(node: Node) -> str:
    if node.kind in GIVEN:
        return node.name
    return "a row of an input" if node.kind == "row" else f"the result of {node.name}"
