"""A report or a diff, short enough for a comment on a pull request.

Whatever comes from the user's program stands in a code span, where nothing is a link or a mention.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from jaxpr_tui.analysis.checks.records import source_of
from jaxpr_tui.analysis.comparison import Comparison
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Equation
from jaxpr_tui.analysis.reports.table import Fact, ReportRow
from jaxpr_tui.program.text import counted, escape_controls
from jaxpr_tui.render import comparison_table, found
from jaxpr_tui.render.comparison_table import Cells
from jaxpr_tui.render.diff_table import DiffTable
from jaxpr_tui.render.report_table import ReportTable

MOST_PROGRAMS = 4
_MOST_ROWS, _MOST_NOTES = 15, 5
_LONGEST_CODE = 100


def _code(text: str, longest: int = _LONGEST_CODE) -> str:
    if not (text := escape_controls(text).strip()):
        return ""
    if len(text) > longest:
        text = f"{text[: longest - 1]}…"
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def _words(text: str) -> str:
    """Of our own."""
    return re.sub(r"([\\`*_\[\]<>~&#@!$])", r"\\\1", escape_controls(text))


def _table(
    headings: Sequence[str], rows: Sequence[Sequence[str]], count: int | None = None
) -> Iterator[str]:
    """A heading that ends in a colon is of figures. `count` includes rows that are not given."""
    shown = rows[:_MOST_ROWS]
    used = [column for column in range(len(headings)) if any(row[column] for row in shown)]
    names = [heading.removesuffix(":") for heading in headings]
    rule = ["--:" if heading.endswith(":") else "---" for heading in headings]
    for row in (names, rule, *shown) if used else ():
        cells = (row[column].replace("|", "\\|") for column in used)
        yield f"| {' | '.join(cells)} |"
    yield from [""] if used else []
    yield from _left_out((len(rows) if count is None else count) - len(shown), "more row")


def _left_out(count: int, noun: str) -> list[str]:
    return [f"{counted(count, noun)} left out.", ""] if count > 0 else []


def _heading(name: str, words: str) -> list[str]:
    return [f"### {_code(name)} · {_words(words)}", ""]


def _notes(lead: str, notes: Sequence[str]) -> Iterator[str]:
    if notes:
        yield from (lead, "", *(f"- {_code(note)}" for note in notes[:_MOST_NOTES]), "")
        yield from _left_out(len(notes) - _MOST_NOTES, "more note")


def notices(texts: Sequence[str]) -> Iterator[str]:
    for text in texts:
        yield from (_words(text), "")


def report(name: str, table: ReportTable) -> Iterator[str]:
    yield from _heading(name, table.title)
    *lead, footnote = table.explanation()
    yield from (_words(" ".join(filter(None, lead))), "")
    yield from _notes("Assumed to be f32\\[3\\]:", table.lens.flat.program.assumed)
    yield from _facts(table.report.facts)
    if table.report.lead:
        yield from ("Live at the peak:", "")
        yield from _report_rows(table.with_rows(list(table.report.lead)))
        yield from ("The largest values:", "")
    yield from _report_rows(table)
    uncounted = [f"{row.note} at {row.source or 'no source'}" for row in table.uncounted]
    yield from _notes("Not counted:", uncounted)
    yield from notices([footnote] if footnote else [])


def _report_rows(table: ReportTable) -> Iterator[str]:
    rows = []
    for row in table.rows[:_MOST_ROWS]:
        figure, count, source = table.cells(row)
        what = _code(row.note) + (f" {_code(row.advice)}" if row.advice and not row.label else "")
        if "remedy" in row.fields:
            what = _finding(table, row)
        rows.append([_words(figure), count, _code(source), what, _code(table.code(row).text)])
    is_finding = any(row.label for row in table.rows)
    headings = ["Finding" if is_finding else "Amount:", "Count:", "Source", "What", "Code"]
    return _table(headings, rows, len(table.rows))


def _finding(table: ReportTable, row: ReportRow) -> str:
    """Whole, since its end may hold the figures."""
    program, parts = table.lens.flat.program, [_code(row.note, longest=len(row.note))]
    for frame, words in row.related:
        parts.append(f"{_code(source_of(program, frame) or '')}: {_words(words)}.")
    return " ".join([*parts, _words(row.advice)])


def _facts(facts: Sequence[Fact]) -> Iterator[str]:
    if figures := [fact for fact in facts if fact.kind == "figure"]:
        yield from (f"- {fact.label}: {_code(fact.text)}" for fact in figures)
        yield ""
    starts = [position for position, fact in enumerate(facts) if fact.kind == "heading"]
    for start, end in zip(starts, [*starts[1:], len(facts)], strict=False):
        heading, *rows = facts[start:end]
        cells = [[_code(row.label), *map(_code, row.cells)] for row in rows]
        yield from _table([heading.label, *(f"{cell}:" for cell in heading.cells)], cells)


def _cost_table(first: str, rows: Sequence[Cells], count: int | None = None) -> Iterator[str]:
    cells = [[*map(_words, row[:4]), _code(row.place), _code(row.code)] for row in rows]
    return _table([first, "Before:", "After:", "Change:", "Source", "Code"], cells, count)


def diffs(tables: Sequence[DiffTable]) -> Iterator[str]:
    """The programs that differ come first."""
    for table in sorted(tables, key=lambda it: not it.diff.is_different)[:MOST_PROGRAMS]:
        yield from _diff(table)
    yield from programs_left_out(len(tables))


def programs_left_out(count: int) -> list[str]:
    return _left_out(count - MOST_PROGRAMS, "more program")


def _diff(table: DiffTable) -> Iterator[str]:
    yield from _heading(table.name, table.verdict)
    yield from _cost_table("Cost", comparison_table.cost_rows(table.costs))
    yield from _cost_table("Of", comparison_table.accounts(table.costs))
    rows = [
        [
            _code(source or "(no source)"),
            *(f"{kinds[kind]:,}" for kind in ("added", "removed", "changed")),
        ]
        for source, kinds, *_ in table.summaries
    ]
    yield from _table(["Equations of", "Added:", "Removed:", "Changed:"], rows)
    yield from _notes("Other changes:", table.diff.interface)
    yield from _notes("Not compared:", table.diff.not_compared)


def comparison(name: str, compared: Comparison) -> Iterator[str]:
    totals, changes = comparison_table.totals("", compared), compared.changes
    parts = [compared.kind, f"{totals.old} → {totals.new}", totals.growth]
    yield from _heading(name, " · ".join([*parts, *comparison_table.qualifiers(compared)]))
    yield from (_words(f"{compared.new.meaning}."), "")
    rows = [comparison_table.of_change("", compared, it) for it in changes[:_MOST_ROWS]]
    yield from _cost_table("", rows, len(changes))
    yield from _left_out(len(compared.rows) - len(changes), "unchanged row")


def matches(name: str, query: str, lens: Lens, equations: Sequence[Equation]) -> Iterator[str]:
    yield from (f"### {_code(name)} · {counted(len(equations), 'match')} of {_code(query)}", "")
    rows = []
    for source, code, group in found.by_line(lens, equations):
        primitives = ", ".join(dict.fromkeys(lens.operation(it).primitive for it in group))
        rows.append([f"{len(group):,}", _code(source), _code(primitives), _code(code)])
    yield from _table(["Equations:", "Source", "Primitives", "Code"], rows)
