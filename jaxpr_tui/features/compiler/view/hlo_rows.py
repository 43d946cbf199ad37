"""Which instructions of the HLO pane are in view."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator

from jaxpr_tui.features.compiler.analysis.compiled import CompiledProgram
from jaxpr_tui.features.compiler.record import hlo
from jaxpr_tui.xla import linking


class HloRows:
    """At first, fusions are folded, loops are open, and what computes nothing is left out."""

    def __init__(self, found: CompiledProgram, shows_all: bool = False) -> None:
        self._found, self._kinds, self._shows_all = found, found.record.kinds, shows_all
        self._turned: set[int] = set()  # Folded or unfolded, against how it began.
        self.visible = list(self._rows(0, found.size))

    def can_fold(self, row: int) -> bool:
        return self._found.ends[row] > row + 1

    def is_open(self, row: int) -> bool:
        return (self._shows_all or self._kinds[row] == linking.CONTROL) != (row in self._turned)

    def _rows(self, row: int, end: int) -> Iterator[int]:
        while row < end:
            if self._shows_all or self._kinds[row] != linking.PLUMBING:
                yield row
            row = row + 1 if self.is_open(row) else self._found.ends[row]

    def position(self, row: int) -> int:
        """Among the visible rows. A hidden one has that of the next."""
        return bisect_left(self.visible, row)

    def set_open(self, row: int, is_open: bool) -> None:
        if self.can_fold(row) and is_open != self.is_open(row):
            self._turned ^= {row}
            end = self._found.ends[row]
            inside = self._rows(row + 1, end) if is_open else ()
            self.visible[self.position(row + 1) : self.position(end)] = inside

    def ancestors(self, row: int) -> list[int]:
        """Outermost first."""
        rows = []
        while (row := self._found.record.parents[row]) != hlo.NONE:
            rows.append(row)
        return rows[::-1]

    def reveal(self, row: int) -> int:
        """Returns its position."""
        for ancestor in self.ancestors(row):
            self.set_open(ancestor, True)
        position = self.position(row)
        if self.visible[position : position + 1] != [row]:
            self.visible.insert(position, row)
        return position
