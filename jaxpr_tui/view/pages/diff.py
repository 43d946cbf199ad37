"""A diff: a summary by source line, then the changes, with unchanged runs folded."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable
from itertools import groupby
from typing import NamedTuple

from jaxpr_tui.analysis.diff import Diff, Entry
from jaxpr_tui.program.text import counted
from jaxpr_tui.render.notation import UNLIMITED, Notation
from jaxpr_tui.render.spans import Line, Span, joined, paragraphs, spread, width_of
from jaxpr_tui.view.pages.base import Hints, Page

_SIGNS = {"added": "+", "removed": "-", "changed": "~", "same": " "}
_LISTED = 6


class _Summary(NamedTuple):
    source: str | None
    kinds: Counter[str]


class _More(NamedTuple):
    summaries: list[_Summary]


_Row = _Summary | _More | range | int  # A folded run of entries, or one entry.


class DiffPage(Page):
    def __init__(
        self, title: str, diff: Diff, go: Callable[[int], None], is_printed: bool = False
    ) -> None:
        super().__init__()
        self.diff, self._go, self._is_printed = diff, go, is_printed
        kinds = Counter(entry.kind for entry in diff.changes)
        counts = ", ".join(f"{kinds[kind]:,} {kind}" for kind in ("added", "removed", "changed"))
        if not diff.is_different:
            counts = "no difference in what was compared" if diff.not_compared else "no difference"
        elif not diff.changes:
            counts = f"the same equations, and {counted(len(diff.interface), 'other change')}"
        self.title = f"{title} · {counts}"
        summaries = [_Summary(*pair) for pair in diff.by_source().items()]
        listed = len(summaries) if is_printed else _LISTED
        self.rows: list[_Row] = [*summaries[:listed]]
        self.rows += [_More(summaries[listed:])] * (len(summaries) > listed)
        holders = self._holders_of_changes()
        position = 0
        for is_quiet, run in groupby(
            diff.entries, lambda e: e.kind == "same" and e.new not in holders
        ):
            entries = range(position, position := position + len(list(run)))
            self.rows += [entries] if is_quiet and len(entries) > 1 else entries

    def _holders_of_changes(self) -> set[int | None]:
        paired = {entry.old: entry.new for entry in self.diff.entries}
        holders: set[int | None] = set()
        sides = map(self.diff.side, self.diff.changes)
        for lens, site in {(lens, lens.flat.site_of(equation)) for lens, equation in sides}:
            around = [outer.holder for outer in lens.flat.enclosing(site)]
            holders.update(around if lens is self.diff.new else map(paired.get, around))
        return holders

    @property
    def size(self) -> int:
        return len(self.rows)

    def hints(self) -> Hints:
        return [("n N", "next, previous change"), ("Enter", "go to it or unfold"), ("Esc", "back")]

    def head(self, width: int, height: int) -> list[Line]:
        lines = []
        for notes, role in ((self.diff.interface, "changed"), (self.left_out(), "dim")):
            most = max(1, height // (6 if role == "changed" else 12))
            if len(notes) > most:
                notes = [*notes[:most], f"… and {len(notes) - most:,} more; --print lists them"]
            lines += paragraphs(notes, width, role)
        return lines

    def left_out(self) -> list[str]:
        return [f"Not compared: {note}." for note in self.diff.not_compared]

    def entry(self, index: int, width: int) -> list[Line]:
        row = self.rows[index]
        if isinstance(row, _Summary):
            counts = ([Span(f"{n:,} {kind}", kind)] for kind, n in row.kinds.items())
            source = Span(f"{self._place(row.source) or '(no source)'}  ", "heading")
            return [[source, *joined(counts, Span(", ", "dim"))]]
        if isinstance(row, _More):
            return [[Span(f"▸ {counted(len(row.summaries), 'more source line')}", "dim")]]
        if isinstance(row, range):
            return [[Span(f"▸ {counted(len(row), 'unchanged equation')}", "dim")]]
        return self._lines(self.diff.entries[row], width)

    def _place(self, source: str | None) -> str:
        return source or "" if self._is_printed else os.path.basename(source or "")

    def _lines(self, entry: Entry, width: int) -> list[Line]:
        lens, equation = self.diff.side(entry)
        guides = Span(
            "│ " * min(len(list(lens.flat.enclosing(lens.flat.site_of(equation)))), 12), "rule"
        )
        right = [Span(self._place(self.diff.source(entry)), "dim")]
        right[:0] = [Span(f"{', '.join(entry.aspects)}  ", "changed")] * bool(entry.aspects)
        room = UNLIMITED if self._is_printed else width - width_of([guides, *right]) - 7
        left = [Span(f"{_SIGNS[entry.kind]} ", entry.kind.replace("same", "")), guides]
        left += Notation(lens).item(equation, room)
        lines = [[*left, Span("  "), *right] if self._is_printed else spread(left, right, width)]
        if entry.kind == "changed" and entry.old is not None:
            was = Notation(self.diff.old).item(entry.old, room)
            lines.append([Span("  "), guides, Span("was ", "removed"), *was])
            for change in self.diff.details(entry):
                lines.append([Span("  "), guides, Span(f"    {change}", "param")])
        return [[span._replace(click=None) for span in line] for line in lines]

    def _change(self, index: int) -> Entry | None:
        row = self.rows[index]
        entry = self.diff.entries[row] if isinstance(row, int) else None
        return entry if entry and entry.kind != "same" else None

    def step(self, step: int) -> None:
        order = ((self.cursor + step * n) % self.size for n in range(1, self.size + 1))
        self.jump_to(next(filter(self._change, order), self.cursor))

    def enter(self) -> None:
        if not self.rows:
            return
        row, here = self.rows[self.cursor], slice(self.cursor, self.cursor + 1)
        if isinstance(row, _Summary):
            changes = ((index, self._change(index)) for index in range(self.size))
            self.jump_to(next(i for i, e in changes if e and self.diff.source(e) == row.source))
        elif isinstance(row, _More):
            self.rows[here] = row.summaries
        elif isinstance(row, range):
            self.rows[here] = row
        else:  # A removed equation leads to the place where it was.
            entries = self.diff.entries
            nearest = (entry.new for entry in (*entries[row:], *reversed(entries[:row])))
            if (equation := next((new for new in nearest if new is not None), None)) is not None:
                self._go(equation)
