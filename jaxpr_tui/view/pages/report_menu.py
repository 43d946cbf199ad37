"""The reports, under the questions that they answer."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from jaxpr_tui.analysis.reports import REPORTS
from jaxpr_tui.extension.installed import QUESTIONS
from jaxpr_tui.render.spans import Line, Span, fit, spread
from jaxpr_tui.view.pages.base import Page
from jaxpr_tui.view.surface import SurfaceContext

_WIDEST = 76


class ReportMenu(Page):
    title = "reports"

    def __init__(self, kinds: Iterable[str], choose: Callable[[str], None], is_live: bool) -> None:
        """Unless it `is_live`, no report compiles or runs anything."""
        super().__init__()
        self._kinds, self._choose = list(kinds), choose
        self._is_live = is_live

    @property
    def size(self) -> int:
        return len(self._kinds)

    def entry(self, index: int, width: int) -> list[Line]:
        name = self._kinds[index]
        kind, cost = REPORTS[name], []
        if kind.needs and self._is_live:
            cost = [Span("runs" if QUESTIONS[kind.needs].runs else "compiles", "warning")]
        line = spread(
            [Span(f"{name:<12}", "heading"), Span(kind.question)], cost, min(width, _WIDEST)
        )
        is_first = index == 0 or REPORTS[self._kinds[index - 1]].topic != kind.topic
        return [[Span(kind.topic, "dim")], line] if is_first else [line]

    def drawn_entry(self, width: int, index: int) -> list[Line]:
        """The cursor is on the report, and not on the topic above it."""
        *topic, line = self.entry(index, width - 3)
        is_cursor = index == self.cursor
        pointer = Span("› ", "pointer") if is_cursor else Span("  ")
        return [
            *([Span(" "), *each] for each in topic),
            fit([pointer, *line], width, "cursor" if is_cursor else ""),
        ]

    def enter(self, context: SurfaceContext) -> None:
        self._choose(self._kinds[self.cursor])
