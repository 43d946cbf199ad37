"""Which equation of OLD stands for one of NEW, told by the values that they read."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from jaxpr_tui.features.numerics.child.comparing.matching import Remainder, Search, Side, Strictness
from jaxpr_tui.features.numerics.child.comparing.sketches import TRANSPOSED

MOST_CANDIDATES = 200
_COMMUTING = {"add", "add_any", "mul", "max", "min", "dot_general", "and", "or", "eq", "ne"}
_MOST_SKIPPED = 4
_UNRELATED = 0.25  # Beyond this error, one twin is as far off as another.


class Counterparts:
    """`pairs` are the outputs that differ, OLD's first."""

    def __init__(
        self, old: Side, new: Side, pairs: Sequence[tuple[int, int]], strictness: Strictness
    ) -> None:
        self.old, self.new, self.search = old, new, Search(new, old, strictness)
        self.old_rest = Remainder(Search(old, new, strictness), (it for it, _ in pairs))
        frontier = (it for it in self.old_rest.frontier() if old.nodes[it].kind != "stacked")
        self.old_frontier = list(frontier)[:MOST_CANDIDATES]
        # A small step of OLD's may be found, and still be the counterpart of a large one.
        members = self.old_rest.members
        self._near = members.union(*(old.nodes[it].operands for it in members))

    def _reads(self, number: int) -> set[int]:
        """The values of OLD that are among its operands. A scalar counts only if all are."""
        operands = [(it, self.new.nodes[it]) for it in self.new.nodes[number].operands]
        arrays = [it for it, node in operands if node.size > 1]
        chosen = arrays or [it for it, node in operands if node.kind != "literal"]
        return {old for it in chosen for old in self.search.matches(it)}

    def neighbour(self, number: int) -> int | None:
        """Where OLD goes astray from the same values."""
        reads, nodes = self._reads(number), self.old.nodes
        return next(
            (it for it in self.old_frontier if reads.intersection(nodes[it].operands)), None
        )

    def are_alike(self, number: int, old: int) -> bool:
        ours, theirs = self.new.nodes[number], self.old.nodes[old]
        is_same_kind = ours.name == theirs.name and len(ours.operands) == len(theirs.operands)
        return is_same_kind and ours.size == theirs.size

    def twin(self, number: int, among: Collection[int] | None = None) -> int | None:
        """An equation with the same primitive, that shares an operand with it."""
        among = self._near if among is None else among
        readers = {it for old in self._reads(number) for it in self.old.readers[old] if it in among}
        if all(self.new.nodes[it].kind == "literal" for it in self.new.nodes[number].operands):
            readers = {it for it in among if self.old.nodes[it].is_constant}

        def distance(old: int) -> tuple[int, float, bool, int]:
            error = min(self.search.error(number, old) or 0, _UNRELATED)
            return self.unlike(number, old), error, old not in self.old_rest.members, old

        twins = sorted(it for it in readers if self.are_alike(number, it))
        return min(twins[:MOST_CANDIDATES], key=distance, default=None)

    def operands(self, number: int, old: int) -> list[tuple[int, int]]:
        """Of two that are alike, each of NEW's with that of OLD."""
        node, theirs = self.new.nodes[number], self.old.nodes[old].operands
        orders = [theirs, theirs[::-1]] if node.name in _COMMUTING else [theirs]
        pairings = [list(zip(node.operands, order, strict=True)) for order in orders]
        return max(pairings, key=lambda pairs: sum(self.search.likeness(*it) for it in pairs))

    def unlike(self, number: int, old: int) -> int:
        """How many of their operands are."""
        return sum(not self.search.likeness(*pair) for pair in self.operands(number, old))

    def omissions(self, number: int) -> Iterator[tuple[int, int, int, int]]:
        """Where OLD does more to an operand, and only then what this equation does.

        Each is that operand in NEW and in OLD, what OLD does to it, and where it then resumes.
        """
        for skipped in self.old_frontier:
            shared = [
                (new, old)
                for new in self.new.nodes[number].operands
                for old in self.old.nodes[skipped].operands
                if self.search.likeness(new, old) >= TRANSPOSED
                and self.new.nodes[new].size == self.old.nodes[skipped].size
            ]
            for later in self._following(skipped) if shared else ():
                if self.are_alike(number, later) and self.unlike(number, later) <= 1:
                    yield *shared[0], skipped, later

    def _following(self, old: int) -> list[int]:
        found = [old]
        for number in found:
            if len(found) <= _MOST_SKIPPED:
                found += [it for it in self.old.readers[number] if it in self.old_rest.members]
        return found[1 : _MOST_SKIPPED + 1]
