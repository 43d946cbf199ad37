"""The rows of a listing, as lines."""

from __future__ import annotations

from itertools import chain, islice, repeat

from jaxpr_tui.analysis.checks.checking import already_checked
from jaxpr_tui.analysis.checks.records import Finding
from jaxpr_tui.analysis.numbers import Equation, Item, Row, Value
from jaxpr_tui.program.model import Program
from jaxpr_tui.program.text import counted
from jaxpr_tui.render import group_columns, group_rows, overlays, shardings
from jaxpr_tui.render.listing import Listing
from jaxpr_tui.render.notation import UNLIMITED, Notation, path_end
from jaxpr_tui.render.outline import Fold
from jaxpr_tui.render.places import short_source
from jaxpr_tui.render.selection import DEFINITION, ECHO, USE
from jaxpr_tui.render.spans import (
    SPACE,
    Highlighter,
    Line,
    Span,
    cut,
    fit,
    joined,
    uncoloured,
    width_of,
)

MARKS = {DEFINITION: Span("●", "defines"), USE: Span("○", "uses"), ECHO: Span("·", "uses")}
MATCH = Span("•", "match")
_DEAD = Span("dead", "warning")
_KEYWORDS = {"const": "const ", "input": "in  ", "output": "out "}
_LOUD = ("definition", "use", "tracer")
_GAP = Span("  ")
_WIDE_GUIDES, MOST_GUIDES = 4, 8  # On the screen, deeper ones take one cell, and then none.
_LONGEST_SOURCE = 28
_ROOM_FOR_OVERLAYS = 100  # In a narrower tree, their notes take the place of the file's name.


def input_notes(program: Program, position: int) -> list[str]:
    """What the jit, or the argument itself, says about an input of the top level."""
    notes = ["donated"] if position in program.donated else []
    placement = program.input_placements[position] if program.input_placements else None
    return [*notes, shardings.shown(placement).text] if placement else notes


class Rows:
    """`least_depth` is the number of outer levels whose guides are left out."""

    def __init__(
        self, listing: Listing, least_depth: int = 0, highlight: Highlighter = uncoloured
    ) -> None:
        self._highlight = highlight
        self._lens, self._flat, self._outline = listing.lens, listing.lens.flat, listing.outline
        self._notation = Notation(listing.lens, listing.selection, listing.unwrapped)
        self._marks = listing.selection.marks if listing.selection else b""
        self._matched = listing.matched_rows
        self._overlays = [overlay for overlay in overlays.active(listing.lens) if overlay.note]
        found = already_checked(listing.lens)
        self._findings = found.marks if found else {}
        self._digits = len(str(max(self._flat.equation_count - 1, 0)))
        zoom_depth = 0 if listing.zoom is None else self._outline.depth(listing.zoom) + 1
        self._hidden_depth = max(zoom_depth, least_depth)

    def text(self, row: Row) -> Line:
        """With nothing left out, for printing."""
        content = self._content(row, UNLIMITED) + self._names(row, UNLIMITED)
        parts = [content, self._note(row, False, False), self._source(row)]
        if fold := self._group(row):
            figures = [self._contents(fold, False), *group_columns.sentences(self._lens, fold)]
            parts.append([Span(" · ".join(figures), "dim")])
        return [*self._margin(row, True, "│ " * self._depth(row)), *joined(parts, _GAP)]

    def halves(self, row: Row, room: int) -> tuple[Line, Line]:
        """What stands on the left and on the right, for a page that lays them out itself."""
        content, fold = self._content(row, room) + self._names(row, UNLIMITED), self._group(row)
        if (item := self._outline.item(row)) is not None and not self._lens.dead.live[item]:
            content = _struck_out(content)
        parts = [self._note(row, row in self._outline.folds, False), self._source(row, room)]
        if fold:
            sentences = group_columns.sentences(self._lens, fold)
            figures = sentences[:1] if fold.frame else [*sentences[:3], self._contents(fold, True)]
            parts.append([Span(" · ".join(figures), "dim")])
        return content, joined(parts, _GAP)

    def line(self, row: Row, width: int, is_open: bool) -> Line:
        depth = min(self._depth(row), MOST_GUIDES)
        guides = "│ " * min(depth, _WIDE_GUIDES) + "│" * (depth - _WIDE_GUIDES)
        margin = self._margin(row, is_open, guides)
        note = self._note(row, row in self._outline.folds and not is_open, width < 60)
        if fold := self._group(row):
            room, columns = width - width_of(margin), group_columns.fitting(self._lens, width)
            name = self._content(row, room - sum(it.width + 1 for it in columns))
            if self._lens.dead.live.find(1, *fold.equations) < 0:
                name, note = [it._replace(role="dim") for it in name], [*note, _DEAD]
            return [*margin, *group_rows.beside_figures(name, note, columns, fold, room)]
        # The indent goes before the primitive's name is cut.
        lacking = self._least_width(row) + width_of(margin) - width
        if lacking > 0:
            margin = self._margin(row, is_open, guides[: max(len(guides) - lacking, 0)])
        return [*margin, *self._item_line(row, note, width - width_of(margin), width)]

    def _least_width(self, row: Row) -> int:
        equation = self._equation(row)
        return 0 if equation is None else self._notation.least_width(equation)

    def _item_line(self, row: Row, note: Line, room: int, width: int) -> Line:
        """Where the row does not fit, the file's name is the first thing to go."""
        is_crowded = self._overlays and width < _ROOM_FOR_OVERLAYS
        names, free = self._names(row, UNLIMITED), room - self._least_width(row) - 1
        for source in (self._source(row, 0 if is_crowded else width), self._source(row, 0)):
            if self._overlays:
                note = _within(note, room // 2 - width_of(source))
            right = joined([note, source], SPACE if width < 60 else _GAP)
            if width_of(right) > free:
                right = _within(note, free)
            right = cut(right, min(room * 2 // 3, free))
            spare = room - width_of(right) - bool(right)
            content = self._content(row, spare)
            if width_of(content + names) <= spare:
                break
        content += self._names(row, spare - width_of(content))
        item = self._outline.item(row)
        if item is not None and not self._lens.dead.live[item]:
            content = _struck_out(content)
        return [*fit(cut(content, spare), room - width_of(right)), *right]

    def _group(self, row: Row) -> Fold | None:
        fold = self._outline.folds.get(row)
        return fold if fold and fold.kind == "group" else None

    def _names(self, row: Row, room: int) -> Line:
        item = self._outline.item(row)
        return [] if item is None else self._notation.names(item, room)

    def _equation(self, row: Row) -> Equation | None:
        item = self._outline.item(row)
        return None if item is None else self._flat.equation_at(item)

    def _depth(self, row: Row) -> int:
        return max(0, self._outline.depth(row) - self._hidden_depth)

    def _margin(self, row: Row, is_open: bool, guides: str) -> Line:
        equation = self._equation(row)
        number = "" if equation is None else str(equation)
        fold = self._outline.folds.get(row)
        marked = self._marks[row : fold.end if fold and fold.frame and not is_open else row + 1]
        mark = next((span for kind, span in MARKS.items() if kind in marked), None)
        mark = mark or (MATCH if self._matched and self._matched[row] else SPACE)
        arrow = Span("▾ " if is_open else "▸ ", "keyword", ("fold", row))
        return [
            Span(f"{number:>{self._digits}} ", "dim"),
            mark,
            Span(f" {guides}", "rule"),
            arrow if row in self._outline.folds else _GAP,
        ]

    def _content(self, row: Row, room: int) -> Line:
        if (item := self._outline.item(row)) is not None:
            return self._notation.item(item, room)
        fold = self._outline.folds[row]
        if fold.kind == "list":
            ends = (self._notation.variables(Item(fold.contents[end]))[:1] for end in (0, -1))
            names = " … ".join("".join(map(self._flat.name, end)) for end in ends)
            label = path_end(fold.label, room - 6) if fold.label else Span(names, "variable")
            return [Span(_KEYWORDS[fold.noun], "keyword"), label]
        if fold.kind == "group":
            return group_rows.label(self._flat, fold, self._highlight, room)
        return [Span(fold.label, "heading")]

    def _source(self, row: Row, width: int = UNLIMITED) -> Line:
        if (equation := self._equation(row)) is None:
            return []
        where = self._flat.source(equation) or ""
        if width < UNLIMITED:
            name, _, number = short_source(self._flat, where).rpartition(":")
            if width < 48 and name == self._flat.provenance.file_names.main:
                name = ""
            where = where and f"{_shortened(name, _LONGEST_SOURCE - len(number))}:{number}"
        parts = [Span("bwd ", "backward")] if self._flat.is_backward(equation) else []
        return [*parts, Span(where, "dim")] if where else parts

    def _note(self, row: Row, is_closed: bool, is_brief: bool) -> Line:
        fold, equation, parts = self._outline.folds.get(row), self._equation(row), []
        if fold and is_closed:
            parts += [self._hidden_marks(row, fold), self._hidden_finding(fold)]
        if fold and fold.kind != "group" and (is_closed or fold.kind != "holder"):
            parts.append([Span(self._contents(fold, is_brief or fold.kind == "holder"), "dim")])
        elif fold and equation is not None and not self._summary_names(equation, fold):
            parts.append([Span(fold.label, "heading")])
        if (item := self._outline.item(row)) is not None:
            parts.append(self._remarks(item))
        for overlay in self._overlays:
            parts.append(overlay.fold_note(self._lens, fold, is_closed) if fold else [])
            parts.append(
                overlay.note(self._lens, item) if overlay.note and item is not None else []
            )
        return joined(parts, SPACE)

    def _remarks(self, item: Item) -> Line:
        flat, value = self._flat, self._flat.value_at(item)
        if item in flat.suspects:
            return [Span(f"✗ {flat.suspects[item]}", "error")]
        if finding := self._findings.get(item):
            return [_finding_mark(finding)]
        if not self._lens.dead.live[item]:
            return [_DEAD]
        words = self._binder_words(value) if value is not None and value in flat.top.binders else []
        return [Span(" · ".join(words), "warning")] if words else []

    def _hidden_finding(self, fold: Fold) -> Line:
        """The marks are in the order of their findings, last first, so that a wrong one wins."""
        inside = (self._findings[it] for it in reversed(self._findings) if it in fold.contents)
        return [_finding_mark(finding) for finding in islice(inside, 1)]

    def _binder_words(self, value: Value) -> list[str]:
        flat, inputs = self._flat, self._flat.top.inputs
        words = input_notes(flat.program, inputs.index(value)) if value in inputs else []
        if flat.path(value) in flat.program.assumed:
            words.append("assumed")
        if not (flat.program.failure or self._lens.is_used(value)):
            words.append("unused")
        return words

    def _contents(self, fold: Fold, is_brief: bool) -> str:
        lens, start, stop = self._lens, fold.contents.start, fold.contents.stop
        noun = "eqn" if is_brief else "equation"
        noun = fold.noun if fold.kind == "list" else noun
        shown = lens.count(Item(start), Item(stop))
        text = counted(shown, noun)
        if lens.is_narrowed and shown < (present := lens.present.count(1, start, stop)):
            text = f"{shown:,} of {counted(present, noun)}"
        return text

    def _summary_names(self, equation: Equation, fold: Fold) -> bool:
        return fold.label in self._lens.operation(equation).summary

    def _hidden_marks(self, row: Row, fold: Fold) -> Line:
        marks = b"" if fold.frame else self._marks  # A line has its mark in the margin.
        counts = [(marks.count(mark, row + 1, fold.end), s) for mark, s in MARKS.items()]
        counts.append((self._matched.count(1, row + 1, fold.end), MATCH))
        return joined(([s._replace(text=f"{s.text}{n:,}")] for n, s in counts if n), SPACE)


def _shortened(name: str, room: int) -> str:
    """Its middle goes, since it may begin with a package."""
    return name if len(name) <= room else f"{name[: room // 2]}…{name[1 - (room + 1) // 2 :]}"


def _finding_mark(finding: Finding) -> Span:
    return Span(f"▲ {finding.check}", "error" if finding.kind == "wrong" else "warning")


def _within(note: Line, room: int) -> Line:
    """What the pane repeats gives way to what calls for attention."""
    for role in ("dim", "value"):
        kept = [[span] for span in note if span.role != role and span is not SPACE]
        if kept and width_of(note) > room:
            note = joined(kept, SPACE)
    return note


def _struck_out(content: Line) -> Line:
    """Only the start is struck out, so that the rest stays legible."""
    roles = chain(["dim struck"] * 2, repeat("dim"))
    return [
        span._replace(role=f"{role} {span.role}" if span.role in _LOUD else role)
        for span, role in zip(content, roles, strict=False)
    ]
