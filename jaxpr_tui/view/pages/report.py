"""A report as a table with bars, and for some a plot to move along."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import chain
from typing import Any

from jaxpr_tui.analysis import masks
from jaxpr_tui.analysis.checks import checking
from jaxpr_tui.analysis.flat import CHARGES, Charge
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Equation, Item
from jaxpr_tui.analysis.reports import REPORTS
from jaxpr_tui.analysis.reports.table import ReportRow
from jaxpr_tui.extension.installed import QUESTIONS
from jaxpr_tui.program.errors import user_error
from jaxpr_tui.render import facts
from jaxpr_tui.render.listing import Matches
from jaxpr_tui.render.places import place, short_source
from jaxpr_tui.render.report_table import ReportTable
from jaxpr_tui.render.spans import SPACE, Click, Line, Span, paragraphs, plain
from jaxpr_tui.view.pages.base import Page
from jaxpr_tui.view.surface import Handler, Hint, SurfaceContext
from jaxpr_tui.view.tasks import Work
from jaxpr_tui.view.tree.explorer import Explorer

_LEVELS = " ▁▂▃▄▅▆▇█"
_GO, _LIST = 0, 1  # The entries above the rows, in a report that has a plot.
_LOWEST_PLOT, _ROOM_FOR_WORDS = 13, 26
_BLOCK = 128
_BACKWARD = "backward pass"
_SCALE = 11  # Cells to the left of the plot.


class _Peaks:
    """Finds the fullest moment of any stretch of a timeline, without reading all of the stretch."""

    def __init__(self, timeline: Sequence[int]) -> None:
        self._timeline = timeline
        starts = range(0, len(timeline), _BLOCK)
        self._of_blocks = [self._among(range(s, min(s + _BLOCK, len(timeline)))) for s in starts]

    def _among(self, times: Iterable[int]) -> int:
        return max(times, key=self._timeline.__getitem__)

    def fullest(self, start: int, end: int) -> int:
        """The earliest, if several are as full."""
        first, last = math.ceil(start / _BLOCK), end // _BLOCK
        if first >= last:
            return self._among(range(start, max(end, start + 1)))
        before, after = range(start, first * _BLOCK), range(last * _BLOCK, end)
        return self._among(chain(before, self._of_blocks[first:last], after))


def go_to_row(context: SurfaceContext, kind: str, row: ReportRow) -> None:
    if not row.items:
        raise user_error("This row belongs to no equation.")
    _mark(
        context, f"{kind}: {short_source(context.explorer.flat, row.source) or row.note}", row.items
    )
    if kind in REPORTS and (on_row := REPORTS[kind].on_row):
        on_row(context, row)


def _mark(context: SurfaceContext, label: str, items: Sequence[Item]) -> None:
    def go(explorer: Explorer) -> None:
        present = (item for item in items if explorer.lens.present[item])
        explorer.go_to(next(present, items[0]))
        explorer.highlight(Matches(label, masks.of(items, explorer.flat.item_count)))

    context.jump(go, "Marking the equations")


def _build(kind: str, lens: Lens, charge: Charge) -> tuple[ReportTable, _Peaks]:
    table = ReportTable.build(kind, lens.charged_by(charge))
    return table, _Peaks(table.report.timeline)


class ReportPage(Page):
    """A *time* is an equation's number, or one more than the last for the end."""

    outlives_retrace = True

    def __init__(self, kind: str, charge: Charge = "line") -> None:
        super().__init__()
        self.kind, self.title, self.charge = kind, kind, charge
        self._basis: tuple[Lens, Charge] | None = None  # Of the table.
        self.needs, self._plotted = REPORTS[kind].needs, REPORTS[kind].plot
        self._table: ReportTable | None = None
        self._peaks = _Peaks(())
        self._time = self._peak = 0
        self._lists_live = False
        self._listed_time: int | None = None  # None for the report's own rows.
        self._columns: list[int] = []  # The fullest moment in each column of the plot.

    @property
    def _timeline(self) -> Sequence[int]:
        has_plot = self._plotted and self._table and self._table.lens.flat.equation_count
        return self._table.report.timeline if has_plot and self._table else ()

    @property
    def _first_row(self) -> int:
        return _LIST + 1 if self._timeline else 0

    @property
    def size(self) -> int:
        table = self._table
        return self._first_row + len(table.rows) + len(table.uncounted) if table else 0

    def hints(self) -> list[Hint]:
        plot = [Hint("h l", "along the plot")] if self._timeline else []
        by = Hint("m", f"by {self._next_charge(1)}")
        if REPORTS[self.kind].is_of_checks:
            return [
                Hint("enter", "to the equations"),
                *self._to_run(),
                Hint("escape", "back"),
                Hint("R"),
            ]
        return [Hint("enter", "to the equations"), *plot, Hint("escape", "back"), by, Hint("R")]

    def _to_run(self) -> list[Hint]:
        if self._table is None:
            return []
        lens = self._table.lens
        lacking = set(checking.runs(lens.flat.program, may_make_up=False)) - set(lens.attachments)
        return [
            Hint(QUESTIONS[kind].key, "run the other checks")
            for kind in lacking
            if QUESTIONS[kind].key
        ]

    def handlers(self) -> dict[str, Handler]:
        return super().handlers() | {
            "h": lambda context: self._along(-context.times),
            "l": lambda context: self._along(context.times),
            "m": self._regroup,
        }

    def _next_charge(self, steps: int) -> Charge:
        return CHARGES[(CHARGES.index(self.charge) + steps) % len(CHARGES)]

    def _regroup(self, context: SurfaceContext) -> None:
        self.charge = self._next_charge(context.times)
        self.move_to(0)

    def click(self, context: SurfaceContext, line: int, click: Click | None) -> None:
        if click:
            self._time = int(click[1])
        else:
            super().click(context, line, click)

    def missing(self, explorer: Explorer) -> Work[Any] | None:
        table, time = self._table, self._time if self._lists_live else None
        if table is None or self._basis != (explorer.lens, self.charge):
            label, basis = f"Working out the {self.kind} report", (explorer.lens, self.charge)
            return Work(label, partial(_build, self.kind, *basis), partial(self._show, basis))
        if time == self._listed_time:
            return None

        def list_rows() -> ReportTable:
            live_at = table.report.live_at
            return table.with_rows(
                live_at(time) if live_at and time is not None else table.report.rows
            )

        def keep(listed: ReportTable) -> None:
            self._table, self._listed_time = listed, time

        return Work(f"Listing what is {self._plotted}", list_rows, keep)

    def _show(self, basis: tuple[Lens, Charge], built: tuple[ReportTable, _Peaks]) -> None:
        self._basis, (self._table, self._peaks) = basis, built
        self._peak = self._peaks.fullest(0, len(self._timeline)) if self._timeline else 0
        self.title, self._time = self._table.title, self._peak
        self._lists_live, self._listed_time, self._columns = False, None, []

    def _along(self, steps: int) -> None:
        times = self._columns or range(len(self._timeline))
        beyond = sorted(
            {time for time in times if (time - self._time) * steps > 0}, reverse=steps < 0
        )
        if beyond:
            self._time = beyond[min(abs(steps), len(beyond)) - 1]

    def _equation(self, lens: Lens) -> Equation:
        return Equation(Item(min(self._time, lens.flat.equation_count - 1)))

    def enter(self, context: SurfaceContext) -> None:
        table = self._table
        if table is None and self.needs:
            context.ask_again(self.needs)
        if table is None or self.cursor >= self.size:
            return
        if table.lens.dead is not context.explorer.dead:
            return  # After a retrace, it is being built again.
        if self.cursor >= self._first_row:
            rows = [*table.rows, *table.uncounted]
            go_to_row(context, self.kind, rows[self.cursor - self._first_row])
        elif self.cursor == _LIST:
            self._lists_live = not self._lists_live
        else:
            label = f"{table.report.unit(self._timeline[self._time])} {self._plotted}"
            last = table.lens.shown.rfind(1, 0, self._equation(table.lens) + 1)
            _mark(context, label, [Item(max(last, 0))])

    # Drawing

    def foot_height(self, width: int, height: int) -> int:
        footnote = self._table.explanation(width - 2).footnote if self._table else ""
        return min(len(paragraphs([footnote], width)) + 1, height // 4) if footnote else 0

    def fit(self, width: int, height: int) -> None:
        timeline, count = self._timeline, width - 4 - _SCALE
        if timeline and height >= _LOWEST_PLOT and len(self._columns) != count:
            edges = [len(timeline) * column // count for column in range(count + 1)]
            self._columns = [self._peaks.fullest(edges[c], edges[c + 1]) for c in range(count)]
        super().fit(width, height)

    def head(self, width: int, height: int) -> list[Line]:
        if self._table is None:
            return []
        meaning, summary, caveat, _ = self._table.explanation(width - 2)
        has_plot = self._timeline and height >= _LOWEST_PLOT
        lead = self._table.lead_lines(height // 7, width - 3) if has_plot else []
        lines = [[SPACE, *line] for line in lead]
        if not lead or height >= _ROOM_FOR_WORDS:
            lines += [[]] if lead else []
            lines += paragraphs([meaning], width, "dim")
        lines += paragraphs(filter(None, [summary]), width)
        lines += paragraphs(
            filter(None, [caveat]), width, "" if self._table.report.remark else "dim"
        )
        if known := self._table.report.facts:
            lines += [[], *([SPACE, SPACE, *it] for it in facts.as_table(known, width - 4))]
        if has_plot:
            lines += self._plot(self._table, max(2, min(6, (height - len(lines)) // 4)))
        return [*lines, [], *paragraphs([] if self.size else ["Nothing to list."], width)]

    def draw(self, width: int, height: int) -> list[Line]:
        """The other caveats stand below the last row, once that is in view."""
        lines = super().draw(width, height)
        if self._table is None or self.top + self.height < self.size:
            return lines
        while lines and not plain(lines[-1]):
            lines.pop()
        footnote = paragraphs([self._table.explanation(width - 2).footnote], width, "dim")
        return [*lines, [], *footnote][:height]

    def _plot(self, table: ReportTable, height: int) -> list[Line]:
        timeline, lines = self._timeline, []
        peak = max(timeline[self._peak], 1)
        eighths = [math.ceil(8 * height * timeline[time] / peak) for time in self._columns]
        for row in reversed(range(height)):
            scale = {0: "0", height - 1: table.report.unit(timeline[self._peak])}.get(row, "")
            line = [Span(f"{scale:>{_SCALE}} {'┤' if scale else '│'}", "dim")]
            for level, time in zip(eighths, self._columns, strict=True):
                block = _LEVELS[max(0, min(8, level - 8 * row))]
                line.append(Span(block, "match" if time == self._time else "bar", ("point", time)))
            lines.append(line)
        if (start := table.report.backward_start) is not None:
            before = _SCALE + 2 + start * len(self._columns) // len(timeline)
            is_late = before + len(_BACKWARD) + 2 > _SCALE + len(self._columns)
            mark = f"{_BACKWARD} ↑".rjust(before + 1) if is_late else f"{' ' * before}↑ {_BACKWARD}"
            lines.append([Span(mark, "backward")])
        return lines

    def entry(self, index: int, width: int) -> list[Line]:
        table, position = self._table, index - self._first_row
        assert table is not None
        if position >= len(table.rows):
            row = table.uncounted[position - len(table.rows)]
            return [[Span("not counted  ", "dim"), *table.uncounted_line(row)]]
        if position >= 0:
            return table.lines(table.rows[position], width)
        if index == _LIST:
            lists = ["the largest values", f"what is {self._plotted} there"]
            now, other = reversed(lists) if self._lists_live else lists
            return [[Span(f"List {other}", "keyword"), Span(f"  below: {now}", "dim")]]
        flat, equation = table.lens.flat, self._equation(table.lens)
        figure = f"{table.report.unit(self._timeline[self._time])} {self._plotted}"
        where_it_is = f"  {figure} at equation {equation:,}  {place(flat, flat.stacks[equation])}"
        where = "the peak" if self._time == self._peak else "the mark"
        return [[Span(f"Go to {where}", "keyword"), Span(where_it_is, "dim")]]
