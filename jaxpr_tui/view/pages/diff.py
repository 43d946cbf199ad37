"""The page that steps through a diff."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import Any

from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.matching import filtered
from jaxpr_tui.analysis.reports import REPORTS, comparing_report
from jaxpr_tui.extension.installed import QUESTIONS
from jaxpr_tui.program import attachments
from jaxpr_tui.program.model import Program
from jaxpr_tui.render import comparison_table
from jaxpr_tui.render.comparison_table import HEADINGS
from jaxpr_tui.render.diff_table import DiffRow, DiffTable, LineSummary, More
from jaxpr_tui.render.spans import SPACE, Line, Span, paragraphs
from jaxpr_tui.view.pages.base import Page
from jaxpr_tui.view.surface import Handler, Hint, SurfaceContext
from jaxpr_tui.view.tasks import Work
from jaxpr_tui.view.tree.explorer import Explorer

_LOWEST_FOR_COSTS, _TALL = 16, 30


class DiffPage(Page):
    """It compares an earlier program with the open one, under that one's filter and DCE."""

    def __init__(self, name: str, earlier: Program, can_run: bool) -> None:
        super().__init__()
        self.title, self._earlier, self._can_run = name, earlier, can_run
        self._report = comparing_report()
        self._key = QUESTIONS[REPORTS[self._report].needs].key if self._report else ""
        self._table: DiffTable | None = None
        self._rows: list[DiffRow] = []
        self._change_rows: list[int] = []

    @property
    def size(self) -> int:
        return len(self._rows)

    def hints(self) -> list[Hint]:
        steps = Hint("n N", "next, previous change")
        run = [Hint(self._key, "compare the numbers")] if self._key and self._can_run else []
        return [steps, *run, Hint("enter", "go to it or unfold"), Hint("escape", "back")]

    def handlers(self) -> dict[str, Handler]:
        kind = self._report
        return super().handlers() | {
            **({self._key: lambda context: context.show_report(kind)} if kind else {}),
            "n": lambda context: self._step(context.times),
            "N": lambda context: self._step(-context.times),
        }

    def missing(self, explorer: Explorer) -> Work[Any] | None:
        if self._table:
            return None
        name, earlier, lens = self.title, self._earlier, explorer.lens
        query = explorer.filter.query if explorer.filter else ""

        def compare() -> DiffTable:
            old = Lens.of(earlier, lens.dce, attachments.records(earlier))
            new = Lens(lens.flat, lens.dead, lens.dce, None, lens.attachments)
            old, new = (filtered(side, query) for side in (old, new))
            return DiffTable(name, old, new)

        return Work("Comparing", compare, self._show)

    def _show(self, table: DiffTable) -> None:
        self._table, self.title = table, table.title
        self._rows, self._change_rows = table.rows, table.change_rows

    def head(self, width: int, height: int) -> list[Line]:
        if self._table is None:
            return []
        interface = _first(self._table.diff.interface, height // 6)
        not_compared = _first(self._table.not_compared, height // 12)
        notes = paragraphs(interface, width, "changed") + paragraphs(not_compared, width, "dim")
        return [[SPACE, SPACE, *line] for line in self._costs(self._table, height)] + notes

    def _costs(self, table: DiffTable, height: int) -> list[Line]:
        if height < _LOWEST_FOR_COSTS:
            return []
        if all(cost.growth == 0 for cost in table.costs.values()):
            return [[Span("Equations, FLOPs, the peak and residuals are as before.", "dim")]]
        costs = comparison_table.aligned([HEADINGS, *comparison_table.cost_rows(table.costs)])
        accounts = comparison_table.accounts(table.costs, False, 1 if height < _TALL else 2)
        return [*costs, *comparison_table.aligned(accounts, has_sides=False), []]

    def entry(self, index: int, width: int) -> list[Line]:
        assert self._table is not None
        return self._table.lines(self._rows[index], width)

    def _step(self, steps: int) -> None:
        if changes := self._change_rows:
            if steps > 0:
                position = bisect_right(changes, self.cursor) - 1
            else:
                position = bisect_left(changes, self.cursor)
            self.jump_to(changes[(position + steps) % len(changes)])

    def enter(self, context: SurfaceContext) -> None:
        if self._table is None or not self._rows:
            return
        row = self._rows[self.cursor]
        if isinstance(row, LineSummary):
            self.jump_to(self._change_rows[self._table.first_changes[row.source]])
        elif isinstance(row, (More, range)):
            self._unfold(row.summaries if isinstance(row, More) else row)
        else:
            table = self._table

            def go(explorer: Explorer) -> None:
                if (equation := table.nearest_equation(row)) is not None:
                    explorer.go_to(equation)

            context.jump(go, "Going there")

    def _unfold(self, inside: Sequence[DiffRow]) -> None:
        here, gained = self.cursor, len(inside) - 1
        self._rows = [*self._rows[:here], *inside, *self._rows[here + 1 :]]
        self._change_rows = [row + gained if row > here else row for row in self._change_rows]


def _first(notes: list[str], most: int) -> list[str]:
    most = max(1, most)
    if len(notes) <= most:
        return notes
    return [*notes[:most], f"… and {len(notes) - most:,} more; --print lists them"]
