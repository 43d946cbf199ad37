"""A report as a table with bars, and for memory a plot to move along."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence

from jaxpr_tui.analysis import masks
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.reports import CAVEAT, REPORTS
from jaxpr_tui.analysis.reports.table import Row
from jaxpr_tui.program.source_text import traced_line
from jaxpr_tui.program.text import counted, size_text
from jaxpr_tui.render.spans import SPACE, Line, Span, cells, joined, paragraphs
from jaxpr_tui.view.pages.base import Hints, Page
from jaxpr_tui.view.tree.explorer import Explorer, Matches
from jaxpr_tui.view.tree.rows import place

_BAR = 8
_WIDEST_SOURCE = 40
_LEVELS = " ▁▂▃▄▅▆▇█"


class ReportTable:
    """The rows of a report in aligned columns."""

    def __init__(self, kind: str, lens: Lens, full_paths: bool = False) -> None:
        self.kind, self.lens, self._full_paths = kind, lens, full_paths
        self.report = REPORTS[kind].build(lens)
        self.show(self.report.rows)

    def show(self, rows: list[Row]) -> None:
        self.rows = rows
        self._largest = max((row.weight or 0 for row in rows), default=0)
        self._widths = [
            max(map(cells, texts)) for texts in zip(*map(self._cells, rows), strict=True)
        ]

    @property
    def title(self) -> str:
        peak = "peak " if self.report.timeline else ""
        parts = [self.kind, f"{peak}{self.report.total_text}"]
        if uncounted := sum(row.count for row in self.uncounted_rows()):
            parts.append(f"{counted(uncounted, 'equation')} not counted")
        if self.lens.flat.program.failure:
            parts.append("partial: the trace failed")
        return " · ".join(parts)

    def uncounted_rows(self) -> list[Row]:
        return self.report.not_counted or []

    def uncounted_line(self, row: Row) -> Line:
        count = f"×{row.count:,}" if row.count > 1 else ""
        columns = [
            Span(row.note, "warning"),
            Span(count, "dim"),
            Span(self._cells(row)[2], "heading"),
        ]
        return joined(([span] for span in (*columns, self._code(row)) if span.text), Span("  "))

    def _code(self, row: Row) -> Span:
        flat = self.lens.flat
        frame = None if row.stack is None else flat.provenance.frame(row.stack)
        code = traced_line(flat.program.files[frame.file], frame.line) if frame else None
        return Span((code or "").strip()[:200], "dim")

    def explanation(self) -> list[str]:
        return [f"{self.report.meaning}.", f"{self.report.remark} {CAVEAT}".lstrip()]

    def _cells(self, row: Row) -> tuple[str, str, str]:
        source = row.source or ("" if row.stack is None else "(no source)")
        count = f"×{row.count:,}" if row.count != row.weight else ""
        return (
            self.report.unit(row.weight),
            count,
            source if self._full_paths else os.path.basename(source),
        )

    def line(self, row: Row) -> Line:
        halves = -(-2 * _BAR * row.weight // self._largest) if row.weight else 0
        bar = "━" * (halves // 2) + "╸" * (halves % 2)
        (figure, count, source), widths = self._cells(row), self._widths
        columns = [
            [Span(f"{bar:<{_BAR}} ", "bar"), Span(f"{figure:>{widths[0]}}", "literal")],
            [Span(f"{count:>{widths[1]}}", "dim")] * bool(widths[1]),
            [Span(source + " " * (min(widths[2], _WIDEST_SOURCE) - cells(source)), "heading")],
            [Span(row.note)] * bool(row.note),
            [self._code(row)],
        ]
        return joined(columns, Span("  "))


class ReportPage(Page):
    def __init__(self, kind: str, explorer: Explorer, go: Callable[[Matches, int], None]) -> None:
        super().__init__()
        self.kind, self.explorer, self._go = kind, explorer, go
        self._build()

    def _build(self) -> None:
        self.table = ReportTable(self.kind, self.explorer.lens)
        self.title, timeline = self.table.title, self.table.report.timeline
        self._actions = 2 * bool(timeline and self.explorer.flat.equation_count)
        self._time = self._peak = timeline.index(max(timeline)) if timeline else 0
        self._lists_live = False
        self._columns: list[int] = []  # The fullest moment in each column of the plot.

    @property
    def size(self) -> int:
        return self._actions + len(self.table.rows) + len(self.table.uncounted_rows())

    def hints(self) -> Hints:
        plot = [("h l", "along the plot")] * bool(self._actions)
        return [("Enter", "to the equations"), *plot, ("R", "reports"), ("Esc", "back")]

    def follow(self) -> None:
        if self.table.lens is not self.explorer.lens:
            self._build()

    def head(self, width: int, height: int) -> list[Line]:
        meaning, remarks = self.table.explanation()
        lines = paragraphs([meaning], width, "dim")
        lines += paragraphs([remarks], width, "" if self.table.report.remark else "dim")
        if self._actions and height > 12:
            lines += self._plot(width - 4, min(6, (height - len(lines)) // 4))
        return [*lines, [], *paragraphs(["Nothing to list."] * (not self.size), width)]

    def _plot(self, width: int, height: int) -> list[Line]:
        timeline = self.table.report.timeline
        if len(self._columns) != width:
            edges = [len(timeline) * column // width for column in range(width + 1)]
            self._columns = [_fullest(timeline, edges[c], edges[c + 1]) for c in range(width)]
        peak = max(timeline[self._peak], 1)
        levels = [-(-8 * height * timeline[time] // peak) for time in self._columns]
        return [
            [SPACE, SPACE]
            + [
                Span(
                    _LEVELS[max(0, min(8, level - 8 * row))],
                    "match" if time == self._time else "bar",
                    ("point", time),
                )
                for level, time in zip(levels, self._columns, strict=True)
            ]
            for row in reversed(range(height))
        ]

    def sideways(self, step: int) -> None:
        times = self._columns or range(len(self.table.report.timeline))
        beyond = [time for time in times if (time - self._time) * step > 0]
        if beyond:
            self.set_time(beyond[0 if step > 0 else -1])

    def set_time(self, time: int) -> None:
        self._time, report = time, self.table.report
        self.table.show(
            report.live_at(time) if self._lists_live and report.live_at else report.rows
        )

    @property
    def _equation(self) -> int:
        return min(self._time, self.explorer.flat.equation_count - 1)

    def entry(self, index: int, width: int) -> list[Line]:
        if (beyond := index - self._actions - len(self.table.rows)) >= 0:
            row = self.table.uncounted_rows()[beyond]
            return [[Span("not counted  ", "dim"), *self.table.uncounted_line(row)]]
        if index >= self._actions:
            return [self.table.line(self.table.rows[index - self._actions])]
        if index == 1:
            other = "the largest values" if self._lists_live else "what is live there"
            now = "what is live there" if self._lists_live else "the largest values"
            return [[Span(f"List {other}", "keyword"), Span(f"  below: {now}", "dim")]]
        size = size_text(self.table.report.timeline[self._time])
        where = "the peak" if self._time == self._peak else "the mark"
        source = place(self.explorer.flat, self.explorer.flat.stacks[self._equation])
        facts = f"  {size} live at equation {self._equation:,}  {source}"
        return [[Span(f"Go to {where}", "keyword"), Span(facts, "dim")]]

    def enter(self) -> None:
        items: Sequence[int] = [self._equation]
        if self.cursor >= self.size:
            return
        if self.cursor >= self._actions:
            row = [*self.table.rows, *self.table.uncounted_rows()][self.cursor - self._actions]
            items, label = (
                row.items,
                f"{self.kind}: {os.path.basename(row.source or '') or row.note}",
            )
        elif self.cursor == 1:
            self._lists_live = not self._lists_live
            self.set_time(self._time)
            return
        else:
            label = f"{size_text(self.table.report.timeline[self._time])} live"
            items = [max(self.table.lens.shown.rfind(1, 0, self._equation + 1), 0)]
        self._go(Matches(label, masks.of(items, self.explorer.flat.item_count)), items[0])


def _fullest(timeline: Sequence[int], start: int, end: int) -> int:
    part = timeline[start : max(end, start + 1)]
    return start + part.index(max(part))
