"""Which lines of StableHLO belong to which equations, in both directions."""

from __future__ import annotations

from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.analysis.numbers import Equation
from jaxpr_tui.features.compiler.record.stablehlo import StableHlo
from jaxpr_tui.program.model import column

_NONE = -1


class LineLinks:
    def __init__(self, flat: Flat, record: StableHlo) -> None:
        self.lines = record.text.split("\n")
        self._record, self._equations = record, flat.equations_at(*record.paths)
        # For each equation a chain through the entries of `record.owners`, in the order of lines.
        self._first = column([_NONE]) * flat.equation_count
        self._next = column([_NONE]) * len(record.owners)
        self._line = column([0]) * len(record.owners)
        starts = record.owner_starts
        for line in reversed(range(len(self.lines))):
            for entry in range(starts[line], starts[line + 1]):
                if (equation := self._equations[record.owners[entry]]) is not None:
                    self._line[entry], self._next[entry] = line, self._first[equation]
                    self._first[equation] = entry

    def equations_of(self, line: int) -> list[Equation]:
        """More than one where a function is called from several places. In reading order."""
        start, end = self._record.owner_starts[line : line + 2]
        found = (self._equations[path] for path in self._record.owners[start:end])
        return sorted(equation for equation in found if equation is not None)

    def lines_of(self, equation: Equation) -> list[int]:
        lines, entry = [], self._first[equation]
        while entry != _NONE:
            lines.append(self._line[entry])
            entry = self._next[entry]
        return lines


def within_call(flat: Flat, candidates: list[Equation], here: Equation | None) -> list[Equation]:
    """Of one line's equations, those in the innermost call that `here` is, or lies in."""
    while here is not None and len(candidates) > 1:
        if inside := [equation for equation in candidates if here <= equation < flat.end(here)]:
            return inside
        site = flat.site_of(here)
        here = site.holder if site.call else None
    return candidates
