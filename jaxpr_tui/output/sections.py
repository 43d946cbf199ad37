"""A report or a diff as lines of spans, which become text or a part of a page."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from jaxpr_tui.analysis.comparison import Comparison
from jaxpr_tui.analysis.numbers import Item
from jaxpr_tui.program.text import counted
from jaxpr_tui.render import comparison_table, facts, runs
from jaxpr_tui.render.comparison_table import HEADINGS
from jaxpr_tui.render.diff_table import DiffTable
from jaxpr_tui.render.notation import UNLIMITED
from jaxpr_tui.render.report_table import ReportTable
from jaxpr_tui.render.spans import Line, Span

_LEAD_ROWS = 5


class Paragraph(NamedTuple):
    lines: list[Line]
    item: Item | None = None  # Where it leads in the tree.
    is_prose: bool = False  # Whether it may wrap.
    has_columns: bool = False  # Whether the parts between its empty lines may stand side by side.


class Section(NamedTuple):
    title: str
    entries: Iterable[Paragraph]


def _prose(texts: Iterable[str], role: str = "dim") -> Paragraph:
    return Paragraph([[Span(text, role)] for text in texts], is_prose=True)


def notices(texts: Iterable[str]) -> Section:
    return Section("Notices", [_prose(texts, "")])


def report(table: ReportTable) -> Section:
    program = table.lens.flat.program
    call = f"{program.name}: {runs.call_text(program)}" if program.call else ""
    return Section(" · ".join(filter(None, [table.title, call])), _report_entries(table))


def _report_entries(table: ReportTable) -> Iterator[Paragraph]:
    yield _prose([*table.explanation(), ""])
    if table.report.facts:
        yield Paragraph([*facts.as_table(table.report.facts, UNLIMITED), []], has_columns=True)
    if lead := table.lead_lines(_LEAD_ROWS, UNLIMITED):
        yield Paragraph([*lead, [], [Span("The largest values:", "heading")]])
    for row in table.rows:
        yield Paragraph(table.lines(row, UNLIMITED), next(iter(row.items), None))
    if table.uncounted:
        yield Paragraph([[], [Span("Not counted:", "heading")]])
    for row in table.uncounted:
        yield Paragraph([table.uncounted_line(row)], row.items[0])


def diff(table: DiffTable) -> Section:
    return Section(table.title, _diff_entries(table))


def _diff_entries(table: DiffTable) -> Iterator[Paragraph]:
    costs = comparison_table.aligned([HEADINGS, *comparison_table.cost_rows(table.costs)])
    yield Paragraph([*costs, []])
    if accounts := comparison_table.accounts(table.costs, table.has_full_paths):
        yield Paragraph([*comparison_table.aligned(accounts, has_sides=False), []])
    yield _prose(table.diff.interface, "changed")
    for row in table.rows:
        yield Paragraph(
            table.lines(row), table.diff.entries[row].new if isinstance(row, int) else None
        )
    yield _prose(table.not_compared)


def comparison(name: str, found: Comparison, full_paths: bool = True) -> Section:
    changes = found.changes
    rows = [comparison_table.of_change("", found, change, full_paths) for change in changes]
    heading, *lines = comparison_table.aligned([HEADINGS, *rows])
    entries = [_prose([f"{found.new.meaning}.", ""]), Paragraph([heading] if lines else [])]
    for line, change in zip(lines, changes, strict=True):
        entries.append(
            Paragraph([line], None if change.is_gone else next(iter(change.row.items), None))
        )
    if unchanged := len(found.rows) - len(changes):
        entries.append(_prose([f"{counted(unchanged, 'row')} without a change."]))
    return Section(comparison_table.title(name, found), entries)
