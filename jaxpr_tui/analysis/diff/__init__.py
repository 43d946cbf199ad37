"""What changed between two programs, by structure and never by variable names or line numbers."""

from __future__ import annotations

from collections import Counter

from jaxpr_tui.analysis.diff import interface
from jaxpr_tui.analysis.diff.entries import DiffEntry, Entries, ValuePairs
from jaxpr_tui.analysis.diff.sides import compared_sides
from jaxpr_tui.analysis.diff.walk import Walk
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Equation
from jaxpr_tui.program.model import Param

__all__ = ["Diff", "DiffEntry"]

_FEW = 2
_GAVE_UP = (
    "an exact alignment: the programs differ in too many places, so an equation that is in both "
    "may show as removed and added"
)


class Diff:
    """The pairing of two programs' equations, values and outputs, and where the pairs differ."""

    def __init__(self, old: Lens, new: Lens) -> None:
        """A filter only chooses among the entries, since wiring runs through what it hides."""
        self.old, self.new = old.whole(), new.whole()
        self.is_narrowed = old.is_narrowed or new.is_narrowed
        self._before, self._after = compared_sides(self.old, self.new)
        walk = Walk(self._before, self._after, follows_data=False)
        if _looks_misaligned(walk):
            other = Walk(self._before, self._after, follows_data=True)
            walk = min(walk, other, key=lambda it: len(it.entries.changes()))
        self.values, self.outputs = ValuePairs(walk.partners), walk.outputs  # Old to new.
        self.entries = walk.entries  # In reading order.
        if self.is_narrowed:
            self.entries = self.entries.where(_shown(self.entries, old, new))
        self.changes = self.entries.changes()
        calling = interface.calling_changes(self._before, self._after, self.values, self.outputs)
        # Differences in the top level's consts, inputs and outputs, and in how it is called.
        self.interface = [change.text for change in (*walk.top_changes, *calling)]
        self.not_compared = interface.not_compared(self._before, self._after, walk.unread_consts)
        # What could differ unseen. An alignment that is not the shortest hides nothing.
        self.unknowns = list(self.not_compared)
        if walk.gave_up:
            self.not_compared.insert(0, _GAVE_UP)

    @property
    def is_different(self) -> bool:
        return bool(self.changes or self.interface)

    def source(self, entry: DiffEntry) -> str | None:
        lens, equation = self.side(entry)
        return lens.flat.source(equation)

    def side(self, entry: DiffEntry) -> tuple[Lens, Equation]:
        """The new equation, or the old one if it was removed."""
        if entry.new is not None:
            return self.new, entry.new
        assert entry.old is not None
        return self.old, entry.old

    def details(self, entry: DiffEntry) -> list[str]:
        """Each param, setting and const of a changed equation that differs, in words."""
        if entry.old is None or entry.new is None or "primitive" in entry.aspects:
            return []
        was, now = self.old.operation(entry.old), self.new.operation(entry.new)
        before: list[Param] = [*self._before.params(was), *self._before.context(was)]
        after: list[Param] = [*self._after.params(now), *self._after.context(now)]
        return [*interface.param_changes(before, after), *entry.inner_changes]


def _looks_misaligned(walk: Walk) -> bool:
    """Where steps repeat, pairing each with its neighbour's twin shows as much rewiring."""
    kinds: Counter[str] = Counter()
    rewired = 0
    for verdict, count in walk.entries.tally().items():
        kinds[verdict.kind] += count
        if "wiring" in verdict.aspects:
            rewired += count
    return walk.gave_up or rewired + min(kinds["added"], kinds["removed"]) > _FEW


def _shown(entries: Entries, old: Lens, new: Lens) -> bytes:
    return bytes(
        (before >= 0 and old.shown[before]) or (after >= 0 and new.shown[after])
        for before, after in zip(entries.olds, entries.news, strict=True)
    )
