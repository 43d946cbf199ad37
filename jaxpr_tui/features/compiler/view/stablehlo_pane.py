"""The StableHLO pane, which follows the tree and leads it in turn."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from jaxpr_tui.analysis.numbers import Equation
from jaxpr_tui.features.compiler.analysis.stablehlo_links import LineLinks, within_call
from jaxpr_tui.features.compiler.analysis.stablehlo_values import (
    Mention,
    definition_and_uses,
    mentions,
)
from jaxpr_tui.features.compiler.record.stablehlo import KIND
from jaxpr_tui.program.errors import user_error
from jaxpr_tui.program.text import counted
from jaxpr_tui.render.code import with_margin
from jaxpr_tui.render.rows import MARKS, MATCH
from jaxpr_tui.render.selection import DEFINITION, USE
from jaxpr_tui.render.spans import SPACE, Click, Line, Span, marked
from jaxpr_tui.view.pages.call_sites import call_sites
from jaxpr_tui.view.panes.base import Pane, Viewport
from jaxpr_tui.view.surface import Handler, Hint, SurfaceContext
from jaxpr_tui.view.tasks import Work
from jaxpr_tui.view.tree.explorer import Explorer

_MOST_LINES = 5  # A signature with thousands of arguments is shown a stretch at a time.


class StableHloPane(Pane):
    """Its entries are the lines of the text. One `%value` in them can be selected."""

    def __init__(self) -> None:
        super().__init__()
        self._links: LineLinks | None = None
        self.lines: list[str] = []
        self._chosen: Mention | None = None
        self._definition: Mention | None = None
        self._uses: list[Mention] = []
        self._marked: dict[int, list[Mention]] = {}
        self._shifts: dict[int, int] = {}  # By line, the characters that are scrolled away.
        self._stretch = 200
        self._followed: tuple[Equation | None] | None = None
        self._led_to: Equation | None = None  # The pane need not follow the tree there.
        self._own_lines: list[int] = []  # Of the tree's equation.
        self._shared_by = 0  # The calls that the cursor's line may be meant for, if not just one.

    @property
    def size(self) -> int:
        return len(self.lines)

    def hints(self) -> list[Hint]:
        return [Hint("w", "%value"), Hint("d"), Hint("u"), Hint("enter", "equation"), Hint("tab")]

    def handlers(self) -> dict[str, Handler]:
        return {
            "h": lambda _: self._sideways(-1),
            "l": lambda _: self._sideways(1),
            "w": lambda context: self._step_selection(context, context.times),
            "b": lambda context: self._step_selection(context, -context.times),
            "d": lambda context: self._with_selection(context, self._go_to_definition),
            "u": lambda c: self._with_selection(c, partial(self._go_to_use, c.times)),
            "U": lambda c: self._with_selection(c, partial(self._go_to_use, -c.times)),
            "enter": self._go_to_equation,
        }

    def click(self, context: SurfaceContext, line: int, click: Click | None) -> None:
        self.point(line)
        if click and click[0] == "select":
            here = mentions(self.lines, self.cursor)
            if mention := next((it for it in here if it.start == click[1]), None):
                self._select(context, mention)

    def cancel(self) -> bool:
        had_selection = self._chosen is not None
        self._chosen, self._definition, self._uses, self._marked = None, None, [], {}
        return had_selection

    def missing(self, explorer: Explorer) -> Work[Any] | None:
        if self._links:
            return None

        def keep(links: LineLinks) -> None:
            self._links, self.lines = links, links.lines

        record = explorer.lens.attachments[KIND]
        return Work("Linking the StableHLO", partial(LineLinks, explorer.flat, record), keep)

    # The tree

    def follow(self, explorer: Explorer) -> None:
        equation = None if explorer.item is None else explorer.flat.equation_at(explorer.item)
        if self._links is None or (equation,) == self._followed:
            return
        self._followed, self._shared_by = (equation,), 0
        self._own_lines = [] if equation is None else self._links.lines_of(equation)
        if self._own_lines and equation != self._led_to:
            self.jump_to(self._own_lines[0])
        self._led_to = None

    def _equations(self, explorer: Explorer) -> list[Equation]:
        found = self._links.equations_of(self.cursor) if self._links else []
        present = [equation for equation in found if explorer.lens.present[equation]]
        return within_call(explorer.flat, present, explorer.equation)

    def lead(self, context: SurfaceContext) -> None:
        equations = self._equations(context.explorer)
        self._shared_by = len(equations) if len(equations) > 1 else 0
        if len(equations) == 1:
            self._led_to = equations[0]
            context.explore(lambda explorer: explorer.go_to(equations[0]), "Following", tag="lead")

    def _go_to_equation(self, context: SurfaceContext) -> None:
        equations = self._equations(context.explorer)
        if not equations:
            raise user_error("This line belongs to no equation that is shown.")
        if len(equations) > 1:
            context.offer(call_sites(context.explorer.lens, equations))
            return
        self._led_to = equations[0]
        context.jump(lambda explorer: explorer.go_to(equations[0]), "Going there")

    # Values

    def _sideways(self, step: int) -> None:
        shift = max(0, self._shifts.get(self.cursor, 0) + step * self._stretch)
        if self.lines and shift < len(self.lines[self.cursor]):
            self._shifts[self.cursor] = shift

    def _select(
        self, context: SurfaceContext, mention: Mention, then: Callable[[], None] | None = None
    ) -> None:
        def keep(found: tuple[Mention | None, list[Mention]]) -> None:
            (self._definition, self._uses), self._marked = found, {}
            for each in filter(None, [self._definition, *self._uses]):
                self._marked.setdefault(each.line, []).append(each)
            if then:
                then()
                self.lead(context)

        self.cancel()
        self._chosen = mention
        self._show(mention)
        find = partial(definition_and_uses, self.lines, mention)
        context.compute("%value", Work(f"Finding the uses of {mention.name}", find, keep))

    def _step_selection(
        self, context: SurfaceContext, step: int, then: Callable[[], None] | None = None
    ) -> None:
        if not (here := mentions(self.lines, self.cursor) if self.lines else []):
            raise user_error("This line has no %value.")
        index = -1 if step > 0 else 0
        if self._chosen and self._chosen in here:
            index = here.index(self._chosen)
        self._select(context, here[(index + step) % len(here)], then)

    def _with_selection(self, context: SurfaceContext, then: Callable[[], None]) -> None:
        if self._chosen:
            then()
        else:
            self._step_selection(context, 1, then)

    def _go_to_definition(self) -> None:
        if self._definition:
            self._show(self._definition)

    def _go_to_use(self, step: int) -> None:
        if not self._uses:
            raise user_error("That value is never used.")
        direction = 1 if step > 0 else -1
        firsts: dict[int, Mention] = {}  # A line is one stop, however often it reads the value.
        for use in self._uses[::direction]:
            firsts.setdefault(use.line, use)
        uses = list(firsts.values())
        ahead = (i for i, use in enumerate(uses) if (use.line - self.cursor) * direction > 0)
        self._show(uses[(next(ahead, 0) + abs(step) - 1) % len(uses)])

    def _show(self, mention: Mention) -> None:
        self.jump_to(mention.line)
        if not 0 <= mention.start - self._shifts.get(mention.line, 0) < self._stretch:
            self._shifts[mention.line] = 0 if mention.start < self._stretch else mention.start

    # Drawing

    def fit(self, explorer: Explorer, viewport: Viewport) -> None:
        self._stretch = max(10, viewport.width * _MOST_LINES // 2)
        self.fit_entries(1, partial(self._line, viewport), viewport.height)

    def draw(self, explorer: Explorer, viewport: Viewport) -> list[Line]:
        head = [viewport.title(self._title())]
        return self.stacked(head, partial(self._line, viewport), viewport.height)

    def _title(self) -> Line:
        title = [Span("StableHLO", "heading")]
        if self._chosen and self._definition:
            is_result = self._definition.role == "result"
            kind = "an operation's result" if is_result else "a block argument"
            facts = f" is {kind} · {counted(len(self._uses), 'use')}"
            return [*title, Span(" · ", "dim"), Span(self._chosen.name, "definition"), Span(facts)]
        if self._shared_by:
            title.append(Span(f" · {self._shared_by:,} calls share it: Enter lists them", "dim"))
        elif self._followed and (equation := self._followed[0]) is not None:
            lines = counted(len(self._own_lines), "line") if self._own_lines else "no operation"
            title.append(Span(f" · {lines} for equation {equation}", "dim"))
        return title

    def _line(self, viewport: Viewport, index: int) -> list[Line]:
        shift, is_own = self._shifts.get(index, 0), index in self._own_lines
        text = self.lines[index][shift : shift + viewport.width * (_MOST_LINES + 1)]
        line, mark = viewport.highlight(text, "mlir")[0], MATCH if is_own else SPACE
        for found in mentions([text], 0):
            line = marked(line, found.start, found.end, "", ("select", found.start + shift))
        for found in reversed(self._marked.get(index, ())):
            mark = MARKS[USE if found.role == "use" else DEFINITION]
            if found.end > shift and found.start < shift + len(text):
                role = "use" if found.role == "use" else "definition"
                line = marked(line, found.start - shift, found.end - shift, role)
        is_cursor = viewport.has_focus and index == self.cursor
        margin = [Span("›", "pointer") if is_cursor else SPACE, mark, SPACE]
        background = "found" if is_own else ""
        code = [Span("…", "dim"), *line] if shift else line
        role = "cursor" if is_cursor else background
        return with_margin(margin, code, viewport.width, role, _MOST_LINES)
