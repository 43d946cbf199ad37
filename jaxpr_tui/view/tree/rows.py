"""The rows of the tree, as lines."""

from __future__ import annotations

import os
from itertools import chain, repeat

from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.program.text import counted, size_text
from jaxpr_tui.render.notation import UNLIMITED, path_end
from jaxpr_tui.render.outline import Fold
from jaxpr_tui.render.selection import DEFINITION, ECHO, USE
from jaxpr_tui.render.spans import SPACE, Line, Span, cut, fit, joined, spread, width_of
from jaxpr_tui.view.tree.explorer import Explorer

MARKS = {DEFINITION: Span("●", "defines"), USE: Span("○", "uses"), ECHO: Span("·", "uses")}
MATCH = Span("•", "match")
_KEYWORDS = {"const": "const ", "input": "in  ", "output": "out "}
_LOUD = ("definition", "use", "tracer")
_GAP = Span("  ")


def place(flat: Flat, stack: int) -> str:
    """A file's name and a line, without the directory."""
    return os.path.basename(flat.provenance.source(stack) or "")


class Rows:
    """Good for one drawing."""

    def __init__(self, explorer: Explorer) -> None:
        self.explorer, self.tree = explorer, explorer.tree
        self.flat, self.lens, self.outline = explorer.flat, explorer.lens, explorer.outline
        self._notation = explorer.notation
        self._marks = explorer.selection.marks if explorer.selection else b""
        self._found = explorer.found_rows
        self._digits = len(str(max(self.flat.equation_count - 1, 0)))
        zooms = self.tree.zooms
        self._hidden_depth = self.outline.depth(zooms[-1]) + 1 if zooms else 0

    def draw(self, width: int, height: int, has_focus: bool, has_edge: bool) -> list[Line]:
        tree = self.tree
        window = tree.window(height)
        if not window:
            empty = "Nothing matches. Esc shows everything." if self.lens.is_narrowed else "Empty."
            return [[Span(f" {empty}", "dim")]]
        # A body that is nested deeper than the screen is wide loses its outer guides.
        deepest = self.outline.depth(tree.visible[tree.cursor]) - width // 8
        self._hidden_depth = max(self._hidden_depth, deepest)
        lines, edge = [], Span("│", "rule") if has_edge else SPACE
        bars = self._scrollbar(window) if len(window) < tree.size else [edge] * len(window)
        for index, bar in zip(window, bars, strict=True):
            row, is_cursor = tree.visible[index], index == tree.cursor
            role = "found" if self._found and self._found[row] else ""
            if is_cursor:
                role = "cursor" if has_focus else "resting"
            line = [Span("›", "pointer") if is_cursor else SPACE, *self._line(row, width - 3)]
            lines.append([*fit(line, width - 1, role), bar])
        return lines + [[Span(" " * (width - 1)), edge]] * (height - len(lines))

    def text(self, row: int) -> Line:
        """With nothing left out, for printing."""
        parts = [self._content(row, UNLIMITED), self._note(row, False, False), self._source(row)]
        return [*self._margin(row, True, UNLIMITED), *joined(parts, _GAP)]

    def _equation(self, row: int) -> int | None:
        item = self.outline.item(row)
        return item if item is not None and item < self.flat.equation_count else None

    def _line(self, row: int, width: int) -> Line:
        item, is_open = self.outline.item(row), row in self.outline.folds and self.tree.is_open(row)
        margin = self._margin(row, is_open, width // 6)
        room, is_narrow = width - width_of(margin), width < 60
        note = self._note(row, row in self.outline.folds and not is_open, is_narrow)
        for source in (
            self._source(row, width),
            self._source(row, 0),
        ):  # The file's name goes first.
            right = cut(joined([note, source], SPACE if is_narrow else _GAP), room * 2 // 3)
            content = self._content(row, spare := room - width_of(right) - 1)
            if width_of(content) <= spare:
                break
        if item is not None and not self.lens.dead.live[item]:
            # Only the start is struck out, so that the rest stays legible.
            roles = chain(["dim struck"] * 2, repeat("dim"))
            content = [
                s._replace(role=f"{r} {s.role}" if s.role in _LOUD else r)
                for s, r in zip(content, roles, strict=False)
            ]
        return [*margin, *spread(content, right, room)]

    def _margin(self, row: int, is_open: bool, most_guides: int) -> Line:
        number = "" if (equation := self._equation(row)) is None else str(equation)
        mark = MARKS.get(self._marks[row]) if self._marks else None
        mark = mark or (MATCH if self._found and self._found[row] else SPACE)
        depth = min(max(0, self.outline.depth(row) - self._hidden_depth), most_guides)
        arrow = Span("▾ " if is_open else "▸ ", "keyword", ("fold", row))
        return [
            Span(f"{number:>{self._digits}} ", "dim"),
            mark,
            Span(" " + "│ " * depth, "rule"),
            arrow if row in self.outline.folds else _GAP,
        ]

    def _content(self, row: int, room: int) -> Line:
        if (item := self.outline.item(row)) is not None:
            return self._notation.item(item, room)
        fold = self.outline.folds[row]
        if fold.kind == "list":
            ends = (self._notation.variables(fold.contents[end])[:1] for end in (0, -1))
            names = " … ".join("".join(map(self.flat.name, end)) for end in ends)
            label = path_end(fold.label, room - 6) if fold.label else Span(names, "variable")
            return [Span(_KEYWORDS[fold.noun], "keyword"), label]
        return [Span(fold.label, "keyword" if fold.noun == "pass" else "heading")]

    def _source(self, row: int, width: int = UNLIMITED) -> Line:
        if (equation := self._equation(row)) is None:
            return []
        where = self.flat.source(equation) or ""
        if width < UNLIMITED:
            where = where[where.rfind(":") :] if width < 48 else os.path.basename(where)
            where = where if len(where) <= 24 else f"…{where[-23:]}"
        parts = [Span("bwd ", "backward")] if self.flat.is_backward(equation) else []
        return [*parts, Span(where, "dim")] if where else parts

    def _note(self, row: int, is_closed: bool, is_brief: bool) -> Line:
        fold, item = self.outline.folds.get(row), self.outline.item(row)
        parts = [self._hidden_marks(row, fold)] if fold and is_closed else []
        if fold and (is_closed or fold.kind != "holder"):
            parts.append([Span(self._contents(fold, is_brief or fold.kind == "holder"), "dim")])
        if (
            fold
            and fold.kind == "holder"
            and fold.label not in self.lens.operation(fold.key.item).summary
        ):
            parts.append([Span(fold.label, "heading")] * (not is_closed))
        if item is not None:
            parts.append(self._remarks(item))
        return joined(parts, SPACE)

    def _remarks(self, item: int) -> Line:
        flat, value = self.flat, item - self.flat.equation_count
        if item in flat.suspects:
            return [Span(f"✗ {flat.suspects[item]}", "error")]
        if not self.lens.dead.live[item]:
            return [Span("dead", "warning")]
        if value not in flat.top.binders:
            return []
        notes = flat.program.input_notes
        words = [notes[value - flat.top.inputs.start]] if notes and value in flat.top.inputs else []
        is_unused = not (flat.program.failure or self.lens.is_used(value))
        is_assumed = flat.path(value) in flat.program.assumed
        words += ["assumed"] * is_assumed + ["unused"] * is_unused
        return [Span(" · ".join(filter(None, words)), "warning")] if any(words) else []

    def _contents(self, fold: Fold, is_brief: bool) -> str:
        start, stop = fold.contents.start, fold.contents.stop
        shown = self.lens.count(start, stop)
        noun = fold.noun if fold.kind == "list" else "eqn" if is_brief else "equation"
        text = counted(shown, noun)
        if self.lens.is_narrowed and shown < (present := self.lens.present.count(1, start, stop)):
            text = f"{shown:,} of {counted(present, noun)}"
        if fold.kind == "group":
            size, is_known = self.lens.result_bytes(start, stop)
            text += f" {size_text(size if is_known else None):>10}"
        return text

    def _hidden_marks(self, row: int, fold: Fold) -> Line:
        counts = [(self._marks.count(mark, row + 1, fold.end), s) for mark, s in MARKS.items()]
        counts.append((self._found.count(1, row + 1, fold.end), MATCH))
        return joined(([s._replace(text=f"{s.text}{n:,}")] for n, s in counts if n), SPACE)

    def _scrollbar(self, window: range) -> list[Span]:
        visible, height = self.tree.visible, len(window)
        starts = [len(visible) * cell // height for cell in range(height + 1)]
        edges = [*(visible[index] for index in starts[:-1]), self.outline.end(visible[-1])]
        kinds = [(self._marks, *pair) for pair in MARKS.items()] + [(self._found, 1, MATCH)]
        cells = []
        for cell in range(height):
            is_thumb = starts[cell] < window.stop and starts[cell + 1] > window.start
            bar = Span("┃", "dim") if is_thumb else Span("│", "rule")
            for rows, mark, span in kinds:
                if rows and rows.find(mark, edges[cell], edges[cell + 1]) >= 0:
                    bar = span._replace(role=f"{span.role} thumb") if is_thumb else span
                    break
            cells.append(bar._replace(click=("point", starts[cell])))
        return cells
