"""Text for people: what the screen would show, with nothing folded or cut."""

from __future__ import annotations

from collections.abc import Iterator

from jaxpr_tui.analysis import masks
from jaxpr_tui.analysis.diff import Diff
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.program.text import escape_controls
from jaxpr_tui.render.notation import UNLIMITED
from jaxpr_tui.render.spans import plain
from jaxpr_tui.view.layout import chrome
from jaxpr_tui.view.pages.diff import DiffPage
from jaxpr_tui.view.pages.report import ReportTable
from jaxpr_tui.view.tree.explorer import Explorer
from jaxpr_tui.view.tree.rows import Rows


def program(explorer: Explorer, label: str) -> Iterator[str]:
    traced = explorer.program
    facts = [label, plain(chrome.counts(explorer)), plain(chrome.state(explorer))]
    yield escape_controls(
        " · ".join(filter(None, [*facts, traced.call_site, f"JAX {traced.jax_version}"]))
    )
    yield from map(
        escape_controls,
        filter(None, [traced.retrace and f"traced again: {traced.retrace}", traced.remark]),
    )
    rows = Rows(explorer)
    for row in masks.members(explorer.tree.shown):
        yield plain(rows.text(row))


def report(kind: str, lens: Lens) -> Iterator[str]:
    table = ReportTable(kind, lens, full_paths=True)
    yield from map(escape_controls, (table.title, *table.explanation(), ""))
    for row in table.rows:
        yield plain(table.line(row))
    if uncounted := table.uncounted_rows():
        yield from ("", "Not counted:")
        yield from (plain(table.uncounted_line(row)) for row in uncounted)


def diff(difference: Diff, label: str) -> Iterator[str]:
    page = DiffPage(label, difference, lambda _: None, is_printed=True)
    yield from map(escape_controls, (page.title, *difference.interface))
    for index in range(page.size):
        yield from map(plain, page.entry(index, UNLIMITED))
    yield from map(escape_controls, page.left_out())
