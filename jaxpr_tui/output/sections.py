"""A report or a diff as lines of spans, which become text or a part of a page."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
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
_CHANGES_OF_A_LINE = 25


class Paragraph(NamedTuple):
    lines: list[Line]
    items: Sequence[Item] = ()  # Where it leads in the tree.
    is_prose: bool = False  # Whether it may wrap.
    # For each of its lines, where that leads. The parts between empty ones may stand side by side.
    items_by_line: Sequence[Sequence[Item]] = ()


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
    *above, footnote = table.explanation()
    yield _prose([*filter(None, above), ""])
    if known := table.report.facts:
        lines = [(line, it.items) for it in known for line in facts.as_table([it], UNLIMITED)]
        leads = [*(items for _, items in lines), ()]
        yield Paragraph([*(line for line, _ in lines), []], items_by_line=leads)
    if lead := table.lead_lines(_LEAD_ROWS, UNLIMITED):
        yield Paragraph([*lead, [], [Span("The largest values:", "heading")]])
    for row in table.rows:
        yield Paragraph(table.lines(row, UNLIMITED), row.items)
    if table.uncounted:
        yield Paragraph([[], [Span("Not counted:", "heading")]])
    for row in table.uncounted:
        yield Paragraph([table.uncounted_line(row)], row.items)
    if footnote:
        yield _prose(["", footnote])


def diff(table: DiffTable) -> Section:
    return Section(table.title, _diff_entries(table))


def diff_by_line(table: DiffTable) -> Section:
    """For a page, which has no room for every change: each line, and then a few of each."""
    return Section(table.title, _entries_by_line(table))


def _costs(table: DiffTable) -> Iterator[Paragraph]:
    costs = comparison_table.aligned([HEADINGS, *comparison_table.cost_rows(table.costs)])
    yield Paragraph([*costs, []])
    if accounts := comparison_table.accounts(table.costs, table.has_full_paths):
        lines = comparison_table.aligned(accounts, has_sides=False)
        yield from (Paragraph([line], it.items) for line, it in zip(lines, accounts, strict=True))
        yield Paragraph([[]])


def _diff_entries(table: DiffTable) -> Iterator[Paragraph]:
    yield from _costs(table)
    yield _prose(table.diff.interface, "changed")
    yield from (Paragraph(table.lines(row)) for row in table.rows)
    yield _prose(table.not_compared)


def _entries_by_line(table: DiffTable) -> Iterator[Paragraph]:
    def leads(positions: Sequence[int]) -> list[Item]:
        kept = [new for it in positions if (new := table.diff.entries[it].new) is not None]
        nearest = [] if kept else [table.nearest_equation(positions[0])]
        return [it for it in (*kept, *nearest) if it is not None]

    old, new = (side.flat.program for side in (table.diff.old, table.diff.new))
    yield _prose([f"Before: {old.title or old.name}", f"After:  {new.title or new.name}"], "")
    yield _prose([*table.not_compared, ""])
    yield from (Paragraph(table.lines(it), leads(it.entries)) for it in table.summaries)
    yield _prose([*table.diff.interface, ""], "changed")
    yield from _costs(table)
    for summary in table.summaries:
        listed = summary.entries[:_CHANGES_OF_A_LINE]
        yield from (Paragraph(table.lines(it), leads([it])) for it in listed)
        if rest := summary.entries[len(listed) :]:
            words = f"  and {len(rest):,} more of {summary.place}"
            yield Paragraph([[Span(words, "dim")]], leads(rest))


def comparison(name: str, found: Comparison, full_paths: bool = True) -> Section:
    changes = found.changes
    rows = [comparison_table.of_change("", found, change, full_paths) for change in changes]
    heading, *lines = comparison_table.aligned([HEADINGS, *rows])
    entries = [_prose([f"{found.new.meaning}.", ""]), Paragraph([heading] if lines else [])]
    for line, change in zip(lines, changes, strict=True):
        entries.append(Paragraph([line], () if change.is_gone else change.row.items))
    if unchanged := len(found.rows) - len(changes):
        entries.append(_prose([f"{counted(unchanged, 'row')} without a change."]))
    return Section(comparison_table.title(name, found), entries)
