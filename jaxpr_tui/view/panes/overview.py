"""What the detail pane shows until the user moves, of a program that is large or has findings."""

from __future__ import annotations

from functools import partial
from typing import Any

from jaxpr_tui.analysis.checks.checking import already_checked
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.program.limits import SMALL_PROGRAM
from jaxpr_tui.render import facts, overlays
from jaxpr_tui.render.report_table import ReportTable
from jaxpr_tui.render.spans import SPACE, Click, Line, Span, fit
from jaxpr_tui.view.pages.report import go_to_row
from jaxpr_tui.view.panes.base import Pane, Viewport
from jaxpr_tui.view.panes.detail import DetailPane
from jaxpr_tui.view.surface import Handler, Hint, SurfaceContext
from jaxpr_tui.view.tasks import Work
from jaxpr_tui.view.tree.explorer import Explorer

_KIND = "overview"
_LINES_FOR_FINDINGS = 5


class OverviewPane(Pane):
    def __init__(self) -> None:
        super().__init__()
        self._table: ReportTable | None = None
        self._head: list[Line] = []

    @property
    def size(self) -> int:
        return len(self._table.rows) if self._table else 0

    def successor(self, explorer: Explorer) -> Pane | None:
        if _has_left_the_start(explorer):
            return DetailPane()
        return None if _is_worth_showing(explorer) else _DetailAtTheStart()

    def missing(self, explorer: Explorer) -> Work[Any] | None:
        if self._table and self._table.lens is explorer.lens:
            return None
        return Work("", partial(_build, explorer.lens), self._show, is_quiet=True)

    def _show(self, table: ReportTable) -> None:
        self._table = table

    def hints(self) -> list[Hint]:
        findings = [Hint("j k", "move"), Hint("enter", "to the equations")] if self.size else []
        return [*findings, Hint("tab")]

    def handlers(self) -> dict[str, Handler]:
        return {"enter": self._enter}

    def _enter(self, context: SurfaceContext) -> None:
        if self._table and self.size:
            go_to_row(context, _KIND, self._table.rows[self.cursor])

    def click(self, context: SurfaceContext, line: int, click: Click | None) -> None:
        if self.entry_at(line) is not None:
            self.point(line)
            self._enter(context)

    def fit(self, explorer: Explorer, viewport: Viewport) -> None:
        table, width = self._table, viewport.width - 2
        title = [Span(table.title if table else _KIND, "heading")]
        lines = facts.as_table(table.report.facts, width) if table else [[Span("…", "dim")]]
        room = viewport.height - 1 - min(_LINES_FOR_FINDINGS * self.size, viewport.height // 2)
        if table and len(lines) > room:
            lines = facts.as_paragraph(table.report.facts, width)
        lines = lines[:room] + ([[]] if self.size and len(lines) < room else [])
        self._head = [viewport.title(title), *([SPACE, *line] for line in lines)]
        self.fit_entries(len(self._head), partial(self._entry, viewport), viewport.height)

    def _entry(self, viewport: Viewport, index: int) -> list[Line]:
        assert self._table is not None
        role = "cursor" if viewport.has_focus and index == self.cursor else ""
        lines = self._table.lines(self._table.rows[index], viewport.width - 2)
        return [fit([SPACE, *line], viewport.width, role) for line in lines]

    def draw(self, explorer: Explorer, viewport: Viewport) -> list[Line]:
        return self.stacked(self._head, partial(self._entry, viewport), viewport.height)


class _DetailAtTheStart(DetailPane):
    """It gives way to the overview if a finding comes before the user has moved."""

    def successor(self, explorer: Explorer) -> Pane | None:
        if _has_left_the_start(explorer):
            return DetailPane()
        return OverviewPane() if _is_worth_showing(explorer) else None


def _has_left_the_start(explorer: Explorer) -> bool:
    row, tree = explorer.tree.row, explorer.tree
    is_elsewhere = row is not None and explorer.outline.key(row) != explorer.start and tree.cursor
    has_moved = is_elsewhere or tree.zooms or explorer.selection
    is_busy = explorer.program.failure or explorer.matches or explorer.lens.is_narrowed
    return bool(has_moved or is_busy)


def _is_worth_showing(explorer: Explorer) -> bool:
    if (found := already_checked(explorer.lens)) and found.findings:
        return True
    is_replaced = any(it.replaces_overview for it in overlays.active(explorer.lens))
    has_answers = is_replaced and explorer.item is not None
    return explorer.flat.equation_count > SMALL_PROGRAM and not has_answers


def _build(lens: Lens) -> ReportTable:
    return ReportTable.build(_KIND, lens)
