"""The optimized HLO as a list of kernels, which follows the tree and leads it in turn."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from functools import partial
from typing import Any, NamedTuple

from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Equation
from jaxpr_tui.features.compiler.analysis import targets
from jaxpr_tui.features.compiler.analysis.compiled import CompiledProgram, Dataflow, compiled
from jaxpr_tui.features.compiler.render import hlo_lines
from jaxpr_tui.features.compiler.view.hlo_rows import HloRows
from jaxpr_tui.program.errors import user_error
from jaxpr_tui.program.text import counted
from jaxpr_tui.render.code import with_margin
from jaxpr_tui.render.rows import MARKS, MATCH
from jaxpr_tui.render.selection import DEFINITION, USE
from jaxpr_tui.render.spans import SPACE, Click, Line, Span, fit, paragraphs, spread, width_of
from jaxpr_tui.view.panes.base import Pane, Viewport
from jaxpr_tui.view.surface import Handler, Hint, SurfaceContext
from jaxpr_tui.view.tasks import Work
from jaxpr_tui.view.tree.explorer import Explorer
from jaxpr_tui.xla import linking

_MOST_LINES = 5  # Of the cursor's row. The others take one.


class _Ready(NamedTuple):
    found: CompiledProgram
    flow: Dataflow
    rows: HloRows
    kernels: int
    target: str
    caveats: list[str]


def _prepared(lens: Lens) -> _Ready:
    found, kinds = compiled(lens), compiled(lens).record.kinds
    kernels = kinds.count(linking.KERNEL) + kinds.count(linking.LIBRARY)
    where, *caveats = targets.caveats(lens)
    caveats = [where, *caveats] if lens.flat.program.described else caveats
    return _Ready(found, Dataflow(found), HloRows(found), kernels, targets.name(lens), caveats)


class HloPane(Pane):
    def __init__(self) -> None:
        super().__init__()
        self._ready: _Ready | None = None
        self._chosen: tuple[int, str] | None = None  # A parent row, and a name among its rows.
        self._followed: tuple[Equation | None] | None = None
        self._led_to: Equation | None = None  # The pane need not follow the tree there.
        self._own_rows: set[int] = set()  # Of the tree's equation.
        self._unfolded: int | None = None  # For the tree's equation, and only while it is there.
        self._written: dict[object, list[Line]] = {}  # By all that a row's lines depend on.
        self._shown: list[list[Line]] = []

    @property
    def size(self) -> int:
        return len(self._ready.rows.visible) if self._ready else 0

    @property
    def _row(self) -> int | None:
        return (
            self._ready.rows.visible[self.cursor]
            if self._ready and self.cursor < self.size
            else None
        )

    @property
    def position(self) -> object:
        return self._row

    def hints(self) -> list[Hint]:
        moves = [Hint("w", "%value"), Hint("d"), Hint("u"), Hint("enter", "equation"), Hint("tab")]
        return [Hint("space", "unfold"), *moves, Hint("E", "every instruction")]

    def handlers(self) -> dict[str, Handler]:
        if self._ready is None:
            return {}
        ready = self._ready
        return {
            "space": lambda _: self._fold(ready, None),
            "h": lambda _: self._fold(ready, False),
            "l": lambda _: self._fold(ready, True),
            "E": lambda _: self._start_over(ready, shows_all=True),
            "C": lambda _: self._start_over(ready, shows_all=False),
            "w": lambda context: self._step_selection(ready, context.times),
            "b": lambda context: self._step_selection(ready, -context.times),
            "d": lambda _: self._go_to_definition(ready),
            "u": lambda context: self._go_to_use(ready, context.times),
            "U": lambda context: self._go_to_use(ready, -context.times),
            "enter": self._go_to_equation,
        }

    def click(self, context: SurfaceContext, line: int, click: Click | None) -> None:
        self.point(line)
        if self._ready and self._row is not None and click and click[0] == "fold":
            self._fold(self._ready, None)
        elif self._ready and self._row is not None and click and click[0] == "select":
            self._chosen = self._ready.found.record.parents[self._row], str(click[1])

    def cancel(self) -> bool:
        had_selection, self._chosen = self._chosen is not None, None
        return had_selection

    def missing(self, explorer: Explorer) -> Work[Any] | None:
        def keep(ready: _Ready) -> None:
            self._ready = ready

        return (
            None
            if self._ready
            else Work("Linking the HLO", partial(_prepared, explorer.lens), keep)
        )

    # The tree

    def follow(self, explorer: Explorer) -> None:
        equation = None if explorer.item is None else explorer.flat.equation_at(explorer.item)
        if self._ready is None or (equation,) == self._followed:
            return
        found, rows = self._ready.found, self._ready.rows
        own = [] if equation is None else found.rows_of.get(equation, [])
        was_led, self._led_to = equation == self._led_to, None
        self._followed, self._own_rows = (equation,), set(own)
        if equation is None or was_led or not own:
            return
        if self._unfolded is not None:
            rows.set_open(self._unfolded, False)
        loops = [row for row in own if found.record.kinds[row] == linking.CONTROL]
        row = (loops or found.kernels_of(equation) or own)[0]
        position = rows.reveal(row)
        self._unfolded = None if rows.is_open(row) else row
        rows.set_open(row, True)
        # Its members go below it, so it is put near the top.
        is_in_view = self.top <= position < self.top + self.height // 2
        self.top = self.top if is_in_view else max(0, position - 1)
        self.move_to(position)

    def _equation(self, explorer: Explorer) -> Equation | None:
        found = (
            self._ready.found.equations_of(self._row)
            if self._ready and self._row is not None
            else []
        )
        present = [equation for equation in found if explorer.lens.present[equation]]
        return explorer.equation if explorer.equation in present else next(iter(present), None)

    def lead(self, context: SurfaceContext) -> None:
        if (equation := self._equation(context.explorer)) is not None:
            self._led_to = equation
            context.explore(lambda explorer: explorer.go_to(equation), "Following", tag="lead")

    def _go_to_equation(self, context: SurfaceContext) -> None:
        if (equation := self._equation(context.explorer)) is None:
            raise user_error("This instruction is linked to no equation that is shown.")
        self._led_to = equation
        context.jump(lambda explorer: explorer.go_to(equation), "Going there")

    # Folds

    def _fold(self, ready: _Ready, is_open: bool | None) -> None:
        """None turns it. To fold a row that is not open is to go to the one around it."""
        if (row := self._row) is None:
            return
        self._unfolded, was_open = None, ready.rows.can_fold(row) and ready.rows.is_open(row)
        if is_open is False and not was_open:
            self.move_to(ready.rows.position([row, *ready.rows.ancestors(row)][-1]))
        else:
            ready.rows.set_open(row, not was_open if is_open is None else is_open)

    def _start_over(self, ready: _Ready, shows_all: bool) -> None:
        row, rows = self._row, HloRows(ready.found, shows_all)
        self._ready, self._unfolded = ready._replace(rows=rows), None
        self.jump_to(max(0, rows.position((row or 0) + 1) - 1))

    # Values

    def _step_selection(self, ready: _Ready, step: int) -> tuple[int, str]:
        if (row := self._row) is None:
            raise user_error("There is no instruction.")
        parent = ready.found.record.parents[row]
        names = dict.fromkeys([ready.found.name(row), *ready.found.operands(row)])
        here = [(parent, name) for name in names]
        index = here.index(self._chosen) if self._chosen in here else -1 if step > 0 else 0
        self._chosen = here[(index + step) % len(here)]
        return self._chosen

    def _go_to_definition(self, ready: _Ready) -> None:
        row = ready.flow.definitions.get(self._chosen or self._step_selection(ready, 1))
        if row is not None:
            self.jump_to(ready.rows.reveal(row))

    def _go_to_use(self, ready: _Ready, step: int) -> None:
        if not (uses := ready.flow.uses.get(self._chosen or self._step_selection(ready, 1))):
            raise user_error("Nothing reads it: it is the result of its computation.")
        row = self._row or 0
        index = bisect_right(uses, row) + step - 1 if step > 0 else bisect_left(uses, row) + step
        self.jump_to(ready.rows.reveal(uses[index % len(uses)]))

    # Drawing

    def fit(self, explorer: Explorer, viewport: Viewport) -> None:
        """Only a row that has changed, or has come into view, is written anew."""
        known = self._written
        written: dict[object, list[Line]] = {}

        def lines(index: int) -> list[Line]:
            state = self._state(viewport, index)
            written[state] = known.get(state) or self._lines(explorer, viewport, index)
            return written[state]

        def measured(index: int) -> list[Line]:
            return lines(index) if index == self.cursor else [[]]

        self.fit_entries(len(self._head(viewport)), measured, viewport.height)
        self._shown, self._written = list(map(lines, self.window)), written

    def _state(self, viewport: Viewport, index: int) -> object:
        assert self._ready is not None
        row, is_cursor = (
            self._ready.rows.visible[index],
            viewport.has_focus and index == self.cursor,
        )
        is_open = self._ready.rows.is_open(row)
        return row, viewport.width, is_cursor, is_open, row in self._own_rows, self._chosen

    def draw(self, explorer: Explorer, viewport: Viewport) -> list[Line]:
        lines = [*self._head(viewport), *(line for entry in self._shown for line in entry)]
        return lines[: viewport.height]

    def _head(self, viewport: Viewport) -> list[Line]:
        if self._ready is None:
            return [viewport.title([Span("HLO", "heading")])]
        facts = [Span(f" · {counted(self._ready.kernels, 'kernel')}", "dim")]
        if self._chosen:
            uses = counted(len(self._ready.flow.uses.get(self._chosen, ())), "use")
            facts = [Span(" · ", "dim"), Span(self._chosen[1], "definition"), Span(f" · {uses}")]
        title = viewport.title([Span(f"HLO for {self._ready.target}", "heading"), *facts])
        notes = self._ready.caveats
        return [title, *paragraphs(notes, viewport.width, "dim")[: viewport.height // 4]]

    def _lines(self, explorer: Explorer, viewport: Viewport, index: int) -> list[Line]:
        assert self._ready is not None
        found, rows = self._ready.found, self._ready.rows
        row, is_cursor = rows.visible[index], viewport.has_focus and index == self.cursor
        is_near = self._chosen is not None and self._chosen[0] == found.record.parents[row]
        chosen = self._chosen[1] if self._chosen and is_near else ""
        mark = MATCH if row in self._own_rows else SPACE
        if chosen and chosen in (found.name(row), *found.operands(row)):
            mark = MARKS[DEFINITION if chosen == found.name(row) else USE]
        arrow = Span("▾ " if rows.is_open(row) else "▸ ", "keyword", ("fold", row))
        margin = [
            Span("›", "pointer") if is_cursor else SPACE,
            mark,
            Span("│ " * min(len(rows.ancestors(row)), viewport.width // 12), "rule"),
            arrow if rows.can_fold(row) else Span("  "),
        ]
        if is_cursor:
            code = hlo_lines.whole(found, row, chosen)
            return with_margin([*margin, Span("")], code, viewport.width, "cursor", _MOST_LINES)
        room = viewport.width - width_of(margin) - 1
        line = spread(
            hlo_lines.short(found, row, chosen), hlo_lines.source(explorer.flat, found, row), room
        )
        return [fit([*margin, *line], viewport.width, "found" if row in self._own_rows else "")]
