"""What an edit cost, and one report before and after it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from jaxpr_tui.analysis.comparison import Comparison, RowChange, signed
from jaxpr_tui.analysis.numbers import Item
from jaxpr_tui.analysis.reports import REPORTS, extent
from jaxpr_tui.analysis.reports.table import Report
from jaxpr_tui.render.places import code_of, short_source
from jaxpr_tui.render.spans import Line, Span, cells, joined

_GAP = Span("  ")


class Cells(NamedTuple):
    """A row of either table, as text."""

    label: str
    old: str
    new: str
    growth: str
    place: str = ""
    code: str = ""
    items: Sequence[Item] = ()  # Where it leads in the new program.


HEADINGS = Cells("", "before", "after", "change")


def unit_of(comparison: Comparison) -> Callable[[int | None], str]:
    return bare_unit(comparison.kind, comparison.new)


def bare_unit(kind: str, report: Report) -> Callable[[int | None], str]:
    """A count goes without the words of its total."""
    if REPORTS[kind].measure == "count":
        return lambda count: "unknown" if count is None else f"{count:,}"
    return report.unit


def totals(label: str, comparison: Comparison) -> Cells:
    unit, growth, base = unit_of(comparison), comparison.growth, comparison.old.known_total

    def figure(report: Report) -> str:
        return unit(report.known_total if report.is_complete else None)

    share = f" ({abs(growth) / base:.0%})" if growth and abs(growth) * 100 >= base > 0 else ""
    return Cells(
        label, figure(comparison.old), figure(comparison.new), signed(growth, unit) + share
    )


def of_change(
    label: str, comparison: Comparison, change: RowChange, full_paths: bool = True
) -> Cells:
    lens, row = comparison.old_lens if change.is_gone else comparison.new_lens, change.row
    is_short = not full_paths and lens.flat.charge != "scope"
    source = short_source(lens.flat, change.source) if is_short else change.source
    place = " ".join(filter(None, [source, change.subject and change.subject[1]]))
    has_code = change.source and row.stack is not None and lens.flat.charge != "scope"
    code = code_of(lens.flat, row.stack, row.frame) if has_code else ""
    if has_code and change.stack is not None:  # The line's number is the new side's.
        code = code_of(comparison.new_lens.flat, change.stack)
    unit = unit_of(comparison)
    figures = unit(change.old), unit(change.new), signed(change.growth, unit)
    return Cells(label, *figures, place or "(no source)", code, () if change.is_gone else row.items)


def title(name: str, comparison: Comparison) -> str:
    found = totals("", comparison)
    parts = [name, comparison.kind, f"{found.old} → {found.new}", found.growth]
    return " · ".join([*parts, *qualifiers(comparison)])


def qualifiers(comparison: Comparison) -> list[str]:
    sides = (comparison.new_lens, comparison.old_lens)
    return list(dict.fromkeys(it for lens in sides for it in extent(comparison.kind, lens)))


def cost_rows(costs: Mapping[str, Comparison]) -> list[Cells]:
    return [totals(", ".join([label, *qualifiers(it)]), it) for label, it in costs.items()]


def accounts(
    costs: Mapping[str, Comparison], full_paths: bool = True, most: int = 3
) -> list[Cells]:
    """The lines with the most to do with each total that has changed, the memory first."""
    return [
        of_change(label, costs[label], change, full_paths)
        for label in ("peak", "residuals", "FLOPs", "equations")
        if label in costs and costs[label].growth != 0
        for change in costs[label].changes[:most]
    ]


def aligned(rows: Sequence[Cells], has_sides: bool = True) -> list[Line]:
    """Without `has_sides`, a row has only its growth."""
    widths = [max(map(cells, column)) for column in zip(*(it[:4] for it in rows), strict=True)]

    def line(row: Cells) -> Line:
        is_heading = row is HEADINGS
        role = {"+": "warning", "−": "added"}.get(row.growth[:1], "dim")
        sides = [
            Span(f"{text:>{width}}", "dim" if is_heading else "")
            for text, width in zip(row[1:3], widths[1:3], strict=True)
        ]
        spans = [
            Span(row.label.ljust(widths[0]), "dim"),
            *(sides if has_sides else ()),
            Span(row.growth.ljust(widths[3]), role),
            Span(row.place, "heading"),
            Span(row.code, "dim"),
        ]
        return joined(([span] for span in spans if span.text), _GAP)

    return list(map(line, rows))
