"""A program's rows as they stand at one moment, and the words that sum them up."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from jaxpr_tui.analysis import masks
from jaxpr_tui.analysis.groups import Grouping, first_grouping
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.masks import Mask
from jaxpr_tui.analysis.numbers import Row, Value
from jaxpr_tui.program import read_files
from jaxpr_tui.program.text import counted
from jaxpr_tui.render import overlays
from jaxpr_tui.render.outline import Outline
from jaxpr_tui.render.selection import Selection
from jaxpr_tui.render.spans import DOT, Line, Span, cut, joined


class Matches(NamedTuple):
    """A set of items, with what to call it and the query that gives it, if there is one."""

    label: str
    items: Mask
    query: str = ""
    typos: tuple[str, ...] = ()  # A sentence about each term that cannot match.


class Listing(NamedTuple):
    """All that it takes to write rows, on the screen or for --print."""

    lens: Lens
    outline: Outline
    shown: Mask  # By row, whether or not it is folded away.
    filter: str = ""  # The label of each reason why the lens is narrowed.
    slice: str = ""
    selection: Selection | None = None
    unwrapped: Mapping[Value, int] = MappingProxyType({})  # Tracers that have come off a value.
    matches: str | None = None
    matched_rows: Mask = b""
    cursor: Row | None = None
    zoom: Row | None = None

    @classmethod
    def of(cls, lens: Lens, filter: str = "", grouping: Grouping | None = "tree") -> Listing:
        """A `grouping` of None is the one that the program opens on."""
        flat = lens.flat
        outline = Outline(flat, grouping or first_grouping(flat.program, flat.equation_count))
        return cls(lens, outline, shown_rows(outline, lens), filter)

    def through(self, lens: Lens) -> Listing:
        """The same outline, with nothing selected."""
        return Listing(lens, self.outline, shown_rows(self.outline, lens), self.filter, self.slice)

    def of_twin(self, lens: Lens) -> Listing:
        """For a program with the same numbers and other texts."""
        twin = self._replace(outline=Outline(lens.flat, self.outline.grouping)).through(lens)
        key = None if self.cursor is None else self.outline.key(self.cursor)
        return twin._replace(cursor=key and twin.outline.row_at(key))


def shown_rows(outline: Outline, lens: Lens) -> bytearray:
    if not (lens.dce or lens.is_narrowed):
        return bytearray(b"\1") * outline.size
    shown = masks.looked_up(lens.shown, outline.items)
    for row in reversed(outline.headings):
        fold = outline.folds[row]
        if fold.kind != "body" or lens.is_narrowed:
            shown[row] = shown.find(1, row + 1, fold.end) >= 0
    return shown


def counts(lens: Lens) -> Line:
    size, dead = lens.flat.equation_count, lens.dead.count
    noun = read_files.row_noun(lens.flat.program)
    if lens.flat.program.failure:
        return [Span("partial", "error"), DOT, Span(f"{counted(size, noun)} so far")]
    if lens.dce:
        return [Span("DCE", "warning"), Span(f" {size:,} → {counted(size - dead, 'equation')}")]
    line = [Span(counted(size, noun))]
    return [*line, Span(f", {dead:,} dead", "warning")] if dead else line


def state(listing: Listing) -> Line:
    """What is hidden and why, and where the cursor is among the matches."""
    lens, parts = listing.lens, []
    if listing.matches is not None:
        rows, row = listing.matched_rows, listing.cursor
        where = counted(rows.count(1), "match")
        if row is not None and rows[row]:
            where = f"{rows.count(1, 0, row + 1):,} of {rows.count(1):,}"
        parts.append([Span(where, "match"), *cut([Span(f": {listing.matches}", "dim")], 32)])
    if lens.is_narrowed:
        reasons = filter(None, [listing.filter and f"filter {listing.filter}", listing.slice])
        hidden = lens.present.count(1, 0, lens.flat.equation_count) - lens.count()
        parts.append([Span(f"{hidden:,} hidden: {' and '.join(reasons)}", "warning")])
    if listing.zoom is not None:
        parts.append([Span("zoomed in", "warning")])
    if listing.outline.grouping != "tree":
        parts.append([Span(listing.outline.grouping, "dim")])
    cursor = None if listing.cursor is None else listing.outline.items[listing.cursor]
    parts += [overlay.header(lens, cursor) for overlay in overlays.active(lens)]
    return joined(parts, DOT)
