"""What a `Trace` answers. Each has source lines in its `repr`, and all of itself in its `str`."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, overload

from jaxpr_tui._api import display
from jaxpr_tui.analysis import doubts, numbers
from jaxpr_tui.analysis.doubts import Doubt
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.reports.table import ReportRow
from jaxpr_tui.output import as_json, as_text, page, sections
from jaxpr_tui.output.sections import Paragraph, Section
from jaxpr_tui.program.errors import UserError
from jaxpr_tui.program.lazy import lazy
from jaxpr_tui.program.text import counted
from jaxpr_tui.render import comparison_table, found
from jaxpr_tui.render.diff_table import DiffTable
from jaxpr_tui.render.listing import Listing, counts
from jaxpr_tui.render.notation import Notation
from jaxpr_tui.render.places import code_of
from jaxpr_tui.render.report_table import ReportTable
from jaxpr_tui.render.spans import Span, plain


def check_shown(unsure: Sequence[Doubt], is_positive: bool) -> None:
    """Raise where `--max 0` would refuse. That something was found needs only a lower bound."""
    if unsure and not (is_positive and all(doubt.is_lower_bound for doubt in unsure)):
        raise RuntimeError(str(doubts.refusal(unsure, "a test")))


def as_page(lens: Lens, section: Section) -> str:
    """A program that is too large for a page still shows the answer."""
    name, listing = lens.flat.program.name, Listing.of(lens, grouping=None)
    summary = f"{name} · {plain(counts(lens))} · {section.title}"
    try:
        page.check_size(listing)
    except UserError as error:
        words = f"{error.failure.message} Save it, and open that in a terminal."
        entries = [Paragraph([[Span(words, "warning")]], is_prose=True), *section.entries]
        return page.framed(page.document(name, section._replace(entries=entries), None), summary)
    return page.framed(page.document(name, section, listing), summary)


@dataclass(frozen=True)
class Equation:
    primitive: str
    params: dict[str, str]
    source: str | None  # As in "model.py:12".
    code: str  # The text of that line.
    text: str  # As the tree shows it.


class Equations(Sequence[Equation]):
    """Those that match a query, in the program's order."""

    def __init__(self, lens: Lens, members: Sequence[numbers.Equation]) -> None:
        self._lens, self._members = lens, members

    def __len__(self) -> int:
        return len(self._members)

    @overload
    def __getitem__(self, position: int) -> Equation: ...
    @overload
    def __getitem__(self, position: slice) -> Equations: ...
    def __getitem__(self, position: int | slice) -> Equation | Equations:
        if isinstance(position, slice):
            return Equations(self._lens, self._members[position])
        flat, number = self._lens.flat, self._members[position]
        operation, text = flat.operation(number), plain(Notation(self._lens).item(number))
        params = {param.name: param.text for param in operation.params}
        code = code_of(flat, flat.stacks[number])
        return Equation(operation.primitive, params, flat.source(number), code, text)

    def __eq__(self, other: object) -> bool:
        return list(self) == list(other) if isinstance(other, Equations | list) else NotImplemented

    def __repr__(self) -> str:
        places = [
            display.place(self._lens.flat, *line[:2])
            for line in found.by_line(self._lens, self._members)
        ]
        return display.brief(counted(len(self), "equation"), places)

    def __str__(self) -> str:
        lines = as_text.found(self._lens.flat.program.name, self._lens, self._members, len(self))
        return "\n".join(lines) or repr(self)


class ReportAnswer:
    """It is true unless its total is zero. One that would prove nothing can only be looked at."""

    def __init__(self, table: ReportTable, unsure: Sequence[Doubt]) -> None:
        self._unsure = unsure
        self._table, self._json = table, json.loads(as_json.of_table(table))

    @property
    def total(self) -> float | Any:
        """As in the JSON. It is None if it is not known, and then no bound can be put on it."""
        if self._json["total"] is not None:
            check_shown(self._unsure, is_positive=False)
        return self._json["total"]

    @property
    def rows(self) -> list[dict[str, Any]]:
        """As in the JSON."""
        if not self._json["rows"]:  # That there are none would be a verdict.
            check_shown(self._unsure, is_positive=False)
        return list(self._json["rows"])

    def __bool__(self) -> bool:
        is_positive = self._table.report.is_positive
        is_positive = bool(self._json["total"] != 0) if is_positive is None else is_positive
        check_shown(self._unsure, is_positive)
        return is_positive

    @lazy
    def _shareable(self) -> ReportTable:
        return ReportTable.build(self._table.kind, self._table.lens.shareable(has_source=True))

    def __repr__(self) -> str:
        table = self._shareable
        table = table.with_rows(list(table.report.lead or table.rows))
        places = [
            display.place(
                table.lens.flat,
                row.source,
                table.code(row).text,
                f"{table.cells(row)[0]}{_subject(row)}",
            )
            for row in table.rows
        ]
        return display.brief(table.title, places)

    def __str__(self) -> str:
        return "\n".join(as_text.section(sections.report(self._table)))

    def _repr_html_(self) -> str:
        return as_page(self._shareable.lens, sections.report(self._shareable))


def _subject(row: ReportRow) -> str:
    subject = row.fields.get("input") or ("" if row.source else row.note)
    return f" {subject}" if subject else ""


class DiffAnswer:
    """It is true if anything has changed."""

    def __init__(self, name: str, old: Lens, new: Lens, unsure: Sequence[Doubt]) -> None:
        self._sides, self._table = (old, new), DiffTable(name, old, new, is_printed=True)

        self._unsure = [*unsure, *doubts.of_diff(self._table.diff.unknowns)]

    def __bool__(self) -> bool:
        if not self._table.diff.is_different:
            check_shown(self._unsure, is_positive=False)
        return self._table.diff.is_different

    @lazy
    def _shareable(self) -> DiffTable:
        old, new = (side.shareable(has_source=True) for side in self._sides)
        return DiffTable(self._table.name, old, new, is_printed=True, has_full_paths=False)

    def __repr__(self) -> str:
        diff, places = self._shareable.diff, {}
        for entry in diff.changes:
            if (source := diff.source(entry)) not in places:
                lens, equation = diff.side(entry)
                places[source] = display.place(
                    lens.flat, source, code_of(lens.flat, lens.flat.stacks[equation])
                )
        peak = self._table.costs.get("peak")
        cost = f", peak {comparison_table.totals('', peak).growth}" if peak and peak.growth else ""
        return display.brief(
            self._table.verdict + cost, [*filter(None, places.values()), *diff.interface]
        )

    def __str__(self) -> str:
        return "\n".join(as_text.section(sections.diff(self._table)))

    def _repr_html_(self) -> str:
        return as_page(self._shareable.diff.new, sections.diff_by_line(self._shareable))
