"""The detail pane. Its place is an entry and a line in it, so a key costs the same anywhere."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from jaxpr_tui.analysis.numbers import Atom, Item, Value
from jaxpr_tui.render.detail import Detail, DetailLine, Style
from jaxpr_tui.render.spans import SPACE, Click, Line, Span, fit
from jaxpr_tui.view.panes.base import Pane, Viewport
from jaxpr_tui.view.surface import Hint, SurfaceContext
from jaxpr_tui.view.tree.explorer import Explorer

_TWO_COLUMNS = 76
_ROOMY = 16
_COUNTED_LINES = 500  # A longer move takes each further entry for one line.


class DetailPane(Pane):
    """It has no cursor. A move is only noted, and is made when the lines are next laid out."""

    def __init__(self) -> None:
        super().__init__()
        self._shown: object = None
        self._entry = self._line = self._move = 0
        self._lines: list[DetailLine] = []

    @property
    def size(self) -> int:
        return 1 << 40

    def hints(self) -> list[Hint]:
        return [Hint("j k", "scroll"), Hint("tab")]

    def move(self, by: int) -> None:
        self._move += by

    def scroll(self, by: int) -> None:
        self.move(by)

    def jump_to(self, index: int) -> None:
        self._entry, self._line, self._move = 0, 0, index

    def click(self, context: SurfaceContext, line: int, click: Click | None) -> None:
        kind, target = (click[0], int(click[1])) if click else ("", 0)
        if kind == "go":
            context.jump(lambda explorer: explorer.go_to(Item(target)), "Going there")
        elif kind == "select":
            context.explore(lambda explorer: explorer.select(Value(Atom(target))), "Selecting")

    def follow(self, explorer: Explorer) -> None:
        shown = explorer.tree.row, explorer.selection, explorer.is_unwrapping
        if shown != self._shown:
            self._shown = shown
            self.jump_to(0)

    def fit(self, explorer: Explorer, viewport: Viewport) -> None:
        columns, width = _columns(viewport)
        is_roomy = viewport.height >= _ROOMY
        style = Style(viewport.highlight, width, viewport.edge, is_roomy, viewport.has_focus)
        detail = Detail(explorer.listing, explorer.variable, explorer.is_unwrapping, style)
        self.height = viewport.height * columns
        self._walk(detail, self._move)
        self._move = 0
        lines = list(islice(self._from_here(detail), self.height + 1))
        if len(lines) < self.height and (self._entry or self._line):
            self._walk(detail, len(lines) - self.height)
            lines = list(self._from_here(detail))
        self._lines = lines

    def _walk(self, detail: Detail, by: int) -> None:
        skipped = max(0, abs(by) - _COUNTED_LINES) * (1 if by > 0 else -1)
        entry, line = max(0, min(self._entry + skipped, detail.size)), self._line + by - skipped
        while line < 0 and entry > 0:
            entry -= 1
            line += len(detail.entry(entry))
        while entry < detail.size and line >= (length := len(detail.entry(entry))):
            entry, line = entry + 1, line - length
        self._entry, self._line = entry, max(0, line) if entry < detail.size else 0

    def _from_here(self, detail: Detail) -> Iterator[DetailLine]:
        lines = (line for index in range(self._entry, detail.size) for line in detail.entry(index))
        return islice(lines, self._line, None)

    def draw(self, explorer: Explorer, viewport: Viewport) -> list[Line]:
        (columns, width), height = _columns(viewport), viewport.height
        found = self._lines
        if columns == 2 and not viewport.has_focus:
            found = _unbroken(found, height)
        lines = [line.spans for line in found]
        if len(lines) > self.height > 1:
            more = "↓ more" if viewport.has_focus else "↓ more: Tab comes here, j scrolls"
            lines[self.height - 1] = [Span(more, "dim")]
        lines += [[]] * self.height
        return [
            [
                span
                for line in lines[y : self.height : height]
                for span in (SPACE, *fit(line, width + 1))
            ]
            for y in range(height)
        ]


def _columns(viewport: Viewport) -> tuple[int, int]:
    """How many there are, and the width of each."""
    columns = 2 if viewport.width >= _TWO_COLUMNS and viewport.height < _ROOMY else 1
    return columns, (viewport.width - 2 * columns) // columns


def _unbroken(lines: list[DetailLine], height: int) -> list[DetailLine]:
    """Move a section to the second column, where the break would part a box or a title."""
    title = max((y for y, line in enumerate(lines[:height]) if line.kind == "title"), default=0)
    if title and height < len(lines) and (title == height - 1 or lines[height].kind == "box"):
        return [*lines[:title], *[DetailLine([])] * (height - title), *lines[title:]]
    return lines
