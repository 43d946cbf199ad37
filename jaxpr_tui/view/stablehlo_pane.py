"""The StableHLO pane, which follows the tree and leads it in turn."""

from __future__ import annotations

from jaxpr_tui.analysis.stablehlo import Mention, definition_and_uses, mentions
from jaxpr_tui.program.errors import failed
from jaxpr_tui.program.model import Lowering
from jaxpr_tui.program.text import counted
from jaxpr_tui.view.explorer import Explorer
from jaxpr_tui.view.rows import MARKS, MATCH
from jaxpr_tui.view.scroller import Scroller
from jaxpr_tui.view.selection import DEFINITION, USE
from jaxpr_tui.view.spans import SPACE, Highlighter, Line, Span, fit, marked, rule

_SIDEWAYS = 20


class StableHloPane(Scroller):
    def __init__(self, explorer: Explorer, lowering: Lowering) -> None:
        super().__init__()
        self.explorer, self.lowering = explorer, lowering
        self.lines = lowering.text.split("\n")
        self.chosen: Mention | None = None
        self.definition: Mention | None = None
        self.uses: list[Mention] = []
        self._marked: dict[int, list[Mention]] = {}
        self._shift, self._room = 0, 60
        self._item: int | None = -1
        self._operations: list[int] = []
        self._by_equation: dict[tuple[int, int], list[int]] = {}
        for line, owner in enumerate(zip(lowering.bodies, lowering.equations, strict=True)):
            self._by_equation.setdefault(owner, []).append(line)

    @property
    def size(self) -> int:
        return len(self.lines)

    def point(self, line: int) -> None:
        super().point(line - 1)

    def follow(self, may_move: bool = True) -> None:
        item, flat = self.explorer.item, self.explorer.flat
        if item == self._item:
            return
        self._item, self._operations = item, []
        if item is not None and item < flat.size:
            owner = flat.site_of(item).body_number, flat.local(item)
            self._operations = self._by_equation.get(owner, [])
        if self._operations and may_move:
            self._shift = 0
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
        self._shift = max(0, min(self._shift + step * _SIDEWAYS, len(self.lines[self.cursor])))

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
            raise failed("This line has no %value.")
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
            raise failed("That value is never used.")
        self._show(next((use for use in uses if (use.line - self.cursor) * step > 0), uses[0]))

    def _show(self, mention: Mention) -> None:
        self.jump_to(mention.line)
        if not self._shift <= mention.start < mention.end < self._shift + self._room:
            self._shift = 0 if mention.end < self._room else mention.start - self._room // 2

    def _title(self) -> Line:
        title = [Span("StableHLO", "heading")]
        if self.chosen and self.definition:
            is_result = self.definition.role == "result"
            kind = "an operation's result" if is_result else "a block argument"
            facts = f" is {kind} · {counted(len(self.uses), 'use')}"
            return [*title, Span(" · ", "dim"), Span(self.chosen.name, "definition"), Span(facts)]
        if self._item is not None and self._item < self.explorer.flat.size:
            lines = counted(len(self._operations), "line") if self._operations else "no operation"
            title.append(Span(f" · {lines} for equation {self._item}", "dim"))
        return title

    def draw(self, highlight: Highlighter, width: int, height: int, has_focus: bool) -> list[Line]:
        lines = [[SPACE, *rule(self._title(), width - 2, "focus" if has_focus else "rule")]]
        self._room, shift, operations = width - 3, self._shift, set(self._operations)
        for index in self.window(height - 1):
            text = self.lines[index][shift : shift + width]
            line, mark = highlight(text, "mlir")[0], MATCH if index in operations else SPACE
            for found in mentions([text], 0):
                line = marked(line, found.start, found.end, "", ("select", found.start + shift))
            for found in reversed(self._marked.get(index, ())):
                is_use = found.role == "use"
                mark = MARKS[USE if is_use else DEFINITION]
                if found.end > shift and found.start < shift + width:
                    role = "use" if is_use else "definition"
                    line = marked(line, found.start - shift, found.end - shift, role)
            is_cursor = has_focus and index == self.cursor
            role = "cursor" if is_cursor else "found" * (index in operations)
            margin = [
                Span("›" if is_cursor else " ", "pointer"),
                mark,
                Span("…" if shift else " ", "dim"),
            ]
            lines.append(fit(margin + line, width, role))
        return lines
