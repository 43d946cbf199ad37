"""Text for people: what the screen would show, with nothing folded or cut."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from jaxpr_tui.analysis import masks
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Equation, Row
from jaxpr_tui.output.sections import Section
from jaxpr_tui.program import read_files
from jaxpr_tui.program.model import Program
from jaxpr_tui.program.text import counted, escape_controls
from jaxpr_tui.render import runs
from jaxpr_tui.render.found import lines as found_lines
from jaxpr_tui.render.listing import Listing, counts, state
from jaxpr_tui.render.rows import Rows
from jaxpr_tui.render.spans import plain


def program(listing: Listing, label: str, latest: Program | None = None) -> Iterator[str]:
    traced = latest or listing.lens.flat.program
    parts = [label, plain(counts(listing.lens)), plain(state(listing))]
    parts += [runs.call_text(traced), traced.call_site, traced.test, read_files.origin(traced)]
    notes = filter(None, [*runs.history(traced), runs.usage_text(traced)])
    yield from map(escape_controls, [" · ".join(filter(None, parts)), *notes])
    rows = Rows(listing)
    for row in masks.members(listing.shown):
        yield plain(rows.text(Row(row)))


def section(written: Section) -> Iterator[str]:
    yield escape_controls(written.title)
    for entry in written.entries:
        yield from map(plain, entry.lines)


def found(name: str, lens: Lens, equations: Sequence[Equation], most: int = 3) -> Iterator[str]:
    if equations:
        yield escape_controls(f"{name} · {counted(len(equations), 'equation')}")
        yield from map(plain, found_lines(lens, equations, most))
