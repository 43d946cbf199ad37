"""The StableHLO pane, which follows the tree and leads it in turn."""

from __future__ import annotations

from functools import partial

from jaxpr_tui.analysis.stablehlo import Mention, definition_and_uses, mentions
from jaxpr_tui.program.errors import user_error
from jaxpr_tui.program.model import Lowering
from jaxpr_tui.program.text import counted
from jaxpr_tui.render.code import with_margin
from jaxpr_tui.render.selection import DEFINITION, USE
from jaxpr_tui.render.spans import SPACE, Highlighter, Line, Span, marked, rule
from jaxpr_tui.view.scroller import UnevenScroller
from jaxpr_tui.view.tree.explorer import Explorer
from jaxpr_tui.view.tree.rows import MARKS, MATCH

_MOST_LINES = 5  # A signature with thousands of arguments is shown a stretch at a time.


class StableHloPane(UnevenScroller):
    def __init__(self, explorer: Explorer, lowering: Lowering) -> None:
        super().__init__()
        self.explorer, self.lowering = explorer, lowering
        self.lines = lowering.text.split("\n")
        self.chosen: Mention | None = None
        self.definition: Mention | None = None
        self.uses: list[Mention] = []
        self._marked: dict[int, list[Mention]] = {}
        self._shifts: dict[int, int] = {}
        self._stretch = 200
        self._item: int | None = -1
        self._operations: list[int] = []
        self._by_equation: dict[tuple[int, int], list[int]] = {}
        for line, owner in enumerate(zip(lowering.bodies, lowering.equations, strict=True)):
            self._by_equation.setdefault(owner, []).append(line)

    @property
    def size(self) -> int:
        return len(self.lines)

    def follow(self, may_move: bool = True) -> None:
        item, flat = self.explorer.item, self.explorer.flat
        if item == self._item:
            return
        self._item, self._operations = item, []
        if item is not None and item < flat.equation_count:
            owner = flat.site_of(item).body_number, flat.local(item)
            self._operations = self._by_equation.get(owner, [])
        if self._operations and may_move:
            self.jump_to(self._operations[0])

    def lead(self) -> bool:
        """Move the tree to the equation of the cursor's operation, if it has one."""
        explorer, flat = self.explorer, self.explorer.flat
        body, local = self.lowering.bodies[self.cursor], self.lowering.equations[self.cursor]
        sites = (site for site in flat.sites if site.body_number == body)
        candidates = [site.equations[local] for site in sites if local < len(site.equations)]
        here = explorer.equation or 0
        present = filter(explorer.lens.present.__getitem__, candidates)
        # A function is lowered once however often it is called, so the nearest call is meant.
        nearest = min(present, key=lambda equation: abs(equation - here), default=None)
        if nearest is not None:
            explorer.go_to(nearest)
            self.follow(may_move=False)
        return nearest is not None

    def sideways(self, step: int) -> None:
        shift = max(0, self._shifts.get(self.cursor, 0) + step * self._stretch)
        if shift < len(self.lines[self.cursor]):
            self._shifts[self.cursor] = shift

    def select(self, mention: Mention | None) -> None:
        self.chosen, self._marked = mention, {}
        self.definition, self.uses = (
            definition_and_uses(self.lines, mention) if mention else (None, [])
        )
        for found in filter(None, [self.definition, *self.uses]):
            self._marked.setdefault(found.line, []).append(found)
        if mention:
            self._show(mention)

    def select_at(self, start: int) -> None:
        self.select(next((m for m in mentions(self.lines, self.cursor) if m.start == start), None))

    def step_selection(self, step: int) -> None:
        if not (here := mentions(self.lines, self.cursor)):
            raise user_error("This line has no %value.")
        index = 0 if step > 0 else -1
        if self.chosen in here and self.chosen:
            index = (here.index(self.chosen) + step) % len(here)
        self.select(here[index])

    def go_to_definition(self) -> None:
        if self.chosen is None:
            self.step_selection(1)
        if self.definition:
            self._show(self.definition)

    def go_to_use(self, step: int) -> None:
        if self.chosen is None:
            self.step_selection(1)
        uses = self.uses[::step]
        if not uses:
            raise user_error("That value is never used.")
        self._show(next((use for use in uses if (use.line - self.cursor) * step > 0), uses[0]))

    def _show(self, mention: Mention) -> None:
        self.jump_to(mention.line)
        if not 0 <= mention.start - self._shifts.get(mention.line, 0) < self._stretch:
            self._shifts[mention.line] = 0 if mention.start < self._stretch else mention.start

    def _title(self) -> Line:
        title = [Span("StableHLO", "heading")]
        if self.chosen and self.definition:
            is_result = self.definition.role == "result"
            kind = "an operation's result" if is_result else "a block argument"
            facts = f" is {kind} · {counted(len(self.uses), 'use')}"
            return [*title, Span(" · ", "dim"), Span(self.chosen.name, "definition"), Span(facts)]
        if self._item is not None and self._item < self.explorer.flat.equation_count:
            lines = counted(len(self._operations), "line") if self._operations else "no operation"
            title.append(Span(f" · {lines} for equation {self._item}", "dim"))
        return title

    def draw(self, highlight: Highlighter, width: int, height: int, has_focus: bool) -> list[Line]:
        title = [SPACE, *rule(self._title(), width - 2, "focus" if has_focus else "rule")]
        self._stretch = max(10, width * _MOST_LINES // 2)
        return self.stack([title], partial(self._line, highlight, width, has_focus), height)

    def _line(self, highlight: Highlighter, width: int, has_focus: bool, index: int) -> list[Line]:
        shift, is_operation = self._shifts.get(index, 0), index in self._operations
        text = self.lines[index][shift : shift + width * (_MOST_LINES + 1)]
        line, mark = highlight(text, "mlir")[0], MATCH if is_operation else SPACE
        for found in mentions([text], 0):
            line = marked(line, found.start, found.end, "", ("select", found.start + shift))
        for found in reversed(self._marked.get(index, ())):
            mark = MARKS[USE if found.role == "use" else DEFINITION]
            if found.end > shift and found.start < shift + len(text):
                role = "use" if found.role == "use" else "definition"
                line = marked(line, found.start - shift, found.end - shift, role)
        is_cursor = has_focus and index == self.cursor
        margin = [Span("›", "pointer") if is_cursor else SPACE, mark, SPACE]
        role = "cursor" if is_cursor else "found" * is_operation
        code = [Span("…", "dim")] * bool(shift) + line
        return with_margin(margin, code, width, role, _MOST_LINES)
