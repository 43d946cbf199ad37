"""A diff: a summary by source line, then the changes, with unchanged runs folded."""

from __future__ import annotations

from collections import Counter
from itertools import chain, groupby
from typing import NamedTuple

from jaxpr_tui.analysis.chunks import paced
from jaxpr_tui.analysis.comparison import Sides
from jaxpr_tui.analysis.diff import Diff, DiffEntry
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Equation
from jaxpr_tui.analysis.reports.table import grouped
from jaxpr_tui.program.text import counted
from jaxpr_tui.render.notation import UNLIMITED, Notation
from jaxpr_tui.render.places import code_of, short_source
from jaxpr_tui.render.spans import Line, Span, joined, spread, width_of

_SIGNS = {"added": "+", "removed": "-", "changed": "~", "same": " "}
_LISTED = 6


class LineSummary(NamedTuple):
    source: str | None
    kinds: Counter[str]
    entries: list[int]  # Its changes, by their positions in the diff.
    place: str
    code: str
    is_edited: bool  # Whether only one side has such a line, so that it is a cause.


class More(NamedTuple):
    summaries: list[LineSummary]


DiffRow = (
    LineSummary | More | range | int
)  # The last two are a folded run of entries, and one entry.


class DiffTable:
    """When it `is_printed`, nothing is cut and every source line is listed."""

    def __init__(
        self, name: str, old: Lens, new: Lens, is_printed: bool = False, has_full_paths: bool = True
    ) -> None:
        diff = self.diff = Diff(old, new)
        self._is_printed, self.has_full_paths = is_printed, is_printed and has_full_paths
        self.name, self.verdict = name, _verdict(diff)
        self.costs = Sides(diff.old, diff.new, diff).costs()
        self.title = f"{name} · {self.verdict}"
        self.not_compared = [f"Not compared: {note}." for note in diff.not_compared]
        summaries = self.summaries = self._summaries()
        listed = len(summaries) if is_printed else _LISTED
        self.rows: list[DiffRow] = [*summaries[:listed]]
        if len(summaries) > listed:
            self.rows.append(More(summaries[listed:]))
        self.change_rows: list[int] = []  # Positions in `rows`.
        self.first_changes: dict[str | None, int] = {}  # By source, a position in `change_rows`.
        self._add_entries()

    def _summaries(self) -> list[LineSummary]:
        """The edited lines come first. Otherwise an early change usually causes the later ones."""
        diff, found = self.diff, []
        changed = (number for number, entry in enumerate(diff.entries) if entry.kind != "same")
        by_source = grouped(changed, lambda number: diff.source(diff.entries[number]))
        shared = _texts(diff.old) & _texts(diff.new) if by_source else set()
        for source, numbers in by_source.items():
            entries = list(map(diff.entries.__getitem__, numbers))
            telling = next((it for it in entries if it.new is not None), entries[0])
            lens, equation = diff.side(telling)
            code = code_of(lens.flat, lens.flat.stacks[equation])
            kinds, place = Counter[str](it.kind for it in entries), self._place(telling)
            is_edited = bool(code and shared) and code not in shared
            found.append(LineSummary(source, kinds, numbers, place, code, is_edited))
        return sorted(found, key=lambda summary: not summary.is_edited)

    def _add_entries(self) -> None:
        diff, holders, position = self.diff, self._holders_of_changes(), 0
        for is_quiet, run in groupby(
            diff.entries, lambda e: e.kind == "same" and e.new not in holders
        ):
            if is_quiet:
                length = sum(1 for _ in run)
                self.rows.append(range(position, position + length) if length > 1 else position)
                position += length
                continue
            for entry in run:
                if entry.kind != "same":
                    self.first_changes.setdefault(diff.source(entry), len(self.change_rows))
                    self.change_rows.append(len(self.rows))
                self.rows.append(position)
                position += 1

    def _holders_of_changes(self) -> set[Equation | None]:
        diff = self.diff
        old_holders = diff.old.flat.bodies_of
        paired = {entry.old: entry.new for entry in diff.entries if entry.old in old_holders}
        holders: set[Equation | None] = set()
        sides = map(diff.side, diff.changes)
        for lens, site in {(lens, lens.flat.site_of(equation)) for lens, equation in sides}:
            around = [outer.holder for outer in lens.flat.enclosing(site)]
            holders.update(around if lens is diff.new else map(paired.get, around))
        return holders

    def lines(self, row: DiffRow, width: int = UNLIMITED) -> list[Line]:
        if isinstance(row, LineSummary):
            counts = ([Span(f"{n:,} {kind}", kind)] for kind, n in row.kinds.items())
            source = Span(f"{row.place or '(no source)'}  ", "heading")
            code = Span(f"  {row.code}", "" if row.is_edited else "dim")
            return [[source, *joined(counts, Span(", ", "dim")), code]]
        if isinstance(row, More):
            return [[Span(f"▸ {counted(len(row.summaries), 'more source line')}", "dim")]]
        if isinstance(row, range):
            return [[Span(f"▸ {counted(len(row), 'unchanged equation')}", "dim")]]
        return self._entry_lines(self.diff.entries[row], width)

    def _place(self, entry: DiffEntry) -> str:
        source, flat = self.diff.source(entry), self.diff.side(entry)[0].flat
        return (source or "") if self.has_full_paths else short_source(flat, source)

    def nearest_equation(self, position: int) -> Equation | None:
        """In the new program. A removed equation leads to the place where it was."""
        entries = self.diff.entries
        nearby = chain(range(position, len(entries)), range(position, -1, -1))
        return next((new for it in nearby if (new := entries[it].new) is not None), None)

    def _entry_lines(self, entry: DiffEntry, width: int) -> list[Line]:
        lens, equation = self.diff.side(entry)
        depth = sum(1 for _ in lens.flat.enclosing(lens.flat.site_of(equation)))
        guides = Span("│ " * min(depth, 12), "rule")
        right = [Span(self._place(entry), "dim")]
        if entry.aspects:
            right.insert(0, Span(f"{', '.join(entry.aspects)}  ", "changed"))
        room = UNLIMITED if self._is_printed else width - width_of([guides, *right]) - 7
        sign = Span(f"{_SIGNS[entry.kind]} ", "" if entry.kind == "same" else entry.kind)
        left = [sign, guides, *Notation(lens).item(equation, room)]
        lines = [[*left, Span("  "), *right] if self._is_printed else spread(left, right, width)]
        if entry.kind == "changed" and entry.old is not None:
            was = Notation(self.diff.old).item(entry.old, room)
            lines.append([Span("  "), guides, Span("was ", "removed"), *was])
            for change in self.diff.details(entry):
                lines.append([Span("  "), guides, Span(f"    {change}", "param")])
        return [[span._replace(click=None) for span in line] for line in lines]


def _texts(lens: Lens) -> set[str]:
    """Of the lines that have made equations."""
    flat = lens.flat
    frames = {flat.provenance.frame(stack) for stack in set(paced(flat.stacks))}
    return {code_of(flat, None, frame) for frame in frames if frame} - {""}


def _verdict(diff: Diff) -> str:
    if diff.is_narrowed and not diff.is_different:
        return "no difference in what the filter keeps"
    if not diff.is_different:
        return "no difference in what was compared" if diff.not_compared else "no difference"
    if not diff.changes:
        return f"the same equations, and {counted(len(diff.interface), 'other change')}"
    kinds = Counter(entry.kind for entry in diff.changes)
    return ", ".join(f"{kinds[kind]:,} {kind}" for kind in ("added", "removed", "changed"))
