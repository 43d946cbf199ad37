"""A report in aligned columns, with bars."""

from __future__ import annotations

import math
import re
from typing import NamedTuple

from jaxpr_tui.analysis.devices import devices
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.reports import REPORTS, caveat_of, check_held, extent, sums_devices
from jaxpr_tui.analysis.reports.table import Report, ReportRow
from jaxpr_tui.extension.installed import QUESTIONS
from jaxpr_tui.program import read_files
from jaxpr_tui.program.text import counted
from jaxpr_tui.render import runs
from jaxpr_tui.render.notation import path_end
from jaxpr_tui.render.places import code_of, short_source
from jaxpr_tui.render.spans import Line, Span, cells, cut, joined, plain, width_of, wrap

_BAR, _INDENT = 8, 5
_CAVEAT_WIDTH = 78
_WIDEST_SOURCE = 40
_LEAST_CODE = 48
_NARROW, _ROOMY = 50, 100
_GAP = Span("  ")


class Explanation(NamedTuple):
    """The words around a report's rows. Only the first is never empty."""

    meaning: str
    summary: str
    caveat: str  # One line, above the rows.
    footnote: str  # The other caveats, below them.


class ReportTable:
    """`rows` are the report's own, or others of the same unit, such as what is live at a moment."""

    def __init__(
        self, kind: str, lens: Lens, report: Report, rows: list[ReportRow], full_paths: bool
    ) -> None:
        self.kind, self.lens, self.report, self.rows = kind, lens, report, rows
        self.uncounted = report.not_counted or []
        self._full_paths = full_paths
        self._largest = max((row.weight or 0 for row in rows), default=0)
        columns = zip(*map(self.cells, rows), strict=True)
        self._widths = [max(map(cells, texts)) for texts in columns]

    @classmethod
    def build(cls, kind: str, lens: Lens, full_paths: bool = False) -> ReportTable:
        check_held(kind, lens.flat.program)
        report = REPORTS[kind].build(lens)
        return cls(kind, lens, report, report.rows, full_paths)

    def with_rows(self, rows: list[ReportRow]) -> ReportTable:
        return ReportTable(self.kind, self.lens, self.report, rows, self._full_paths)

    @property
    def title(self) -> str:
        peak = "peak " if REPORTS[self.kind].plot else ""
        total = self.report.total_words or f"{peak}{self.report.total_text}"
        parts = [
            self.kind,
            *filter(None, [self.report.verdict]),
            total,
            *extent(self.kind, self.lens),
        ]
        if (each := self.report.per_device) is not None:
            parts.append(f"{self.report.unit(each)} a device")
        if self.lens.flat.charge != "line":
            parts.append(f"by {self.lens.flat.charge}")
        if uncounted := sum(row.count for row in self.uncounted):
            parts.append(f"{counted(uncounted, 'equation')} not counted")
        if self.lens.flat.program.failure:
            parts.append(f"partial: {read_files.why_partial(self.lens.flat.program)}")
        return " · ".join(parts)

    def explanation(self, width: int | None = None) -> Explanation:
        """Without a `width`, its caveat is never cut."""
        called = self.lens.flat.program.remark
        remarks = [called and f"It was {called}.", self.report.remark]
        program, needs = self.lens.flat.program, REPORTS[self.kind].needs
        if program.described and needs and QUESTIONS[needs].runs:
            remarks.insert(
                0, f"It ran on the CPU, and not on the described {program.described.title}."
            )
        remarks += runs.told_of_gpus(program)
        if sums_devices(self.kind) or self.kind == "overview":
            remarks.append(devices(self.lens).remark)
        remarks.append(caveat_of(self.kind, self.lens.flat.program))
        first, *rest = re.split(r"(?<=\.) (?=[A-Z\d])", " ".join(filter(None, remarks)))
        if width and cells(first) > width:
            first, rest = plain(cut([Span(first)], width)), [first, *rest]
        while rest and cells(longer := f"{first} {rest[0]}") <= (width or _CAVEAT_WIDTH):
            first, rest = longer, rest[1:]
        return Explanation(f"{self.report.meaning}.", self.report.summary, first, " ".join(rest))

    def cells(self, row: ReportRow) -> tuple[str, str, str]:
        is_scope = self.lens.flat.charge == "scope"
        missing = "(no scope)" if is_scope else "(no source)"
        source = row.source or ("" if row.stack is None else missing)
        is_single = row.label or REPORTS[self.kind].needs
        count = f"×{row.count:,}" if row.count != (1 if is_single else row.weight) else ""
        if not self._full_paths:
            short = short_source(self.lens.flat, source)
            source = path_end(source, _WIDEST_SOURCE).text if is_scope else short
        return row.label or self.report.unit(row.weight), count, source

    def code(self, row: ReportRow) -> Span:
        flat = self.lens.flat
        is_of_many_lines = flat.charge == "scope" and not row.label
        code = row.code or code_of(flat, row.stack, row.frame)
        return Span("" if is_of_many_lines else code, "dim")

    def lines(self, row: ReportRow, width: int) -> list[Line]:
        """A finding takes several: what happened, the line of code, and what to do about it."""
        if not row.label:
            indent = _BAR + 1
            notes = wrap([Span(row.advice, "dim")], width - indent) if row.advice else ()
            return [
                *self._figure_lines(row, width),
                *([Span(" " * indent), *line] for line in notes),
            ]
        label, count, source = self.cells(row)
        is_harmful = row.fields.get("reaches_output") or row.fields.get("kind") == "wrong"
        role = "alarm" if is_harmful else "warning"
        spans = [Span(label, role), Span(count, "dim"), Span(source, "heading"), Span(row.note)]
        indent = _INDENT if width >= _NARROW else 2
        margin, code = Span(" " * indent), self.code(row)
        note = spans.pop() if width < _NARROW else None
        lines = list(wrap(joined(([span] for span in spans if span.text), _GAP), width, indent))
        lines += wrap([margin, note], width, indent) if note else ()
        lines += [[margin, code._replace(role="dim" if note else "")]] if code.text else []
        for frame, words in row.related:
            place = f"{self.lens.flat.provenance.short_place(frame)}: "
            lines += wrap([margin, Span(place, "heading"), Span(words)], width, indent)
            if other := code_of(self.lens.flat, None, frame):
                lines.append([margin, Span(other, "dim" if note else "")])
        advice = wrap([Span(row.advice, "dim")], width - indent) if row.advice else ()
        return lines + [[margin, *line] for line in advice]

    def lead_lines(self, most: int, width: int) -> list[Line]:
        """The start of the `peak` report, a line for each row."""
        lead = self.report.lead
        table = self.with_rows(list(lead[:most]))
        rest = f" The peak report has the other {len(lead) - most:,}." if len(lead) > most else ""
        rows = (cut(table._figure_line(row, width >= _ROOMY), width) for row in table.rows)
        return [[Span("Live at the peak:", "heading"), Span(rest, "dim")], *rows] if lead else []

    def _figure_lines(self, row: ReportRow, width: int) -> list[Line]:
        """The code gets a line of its own where too little of it would show."""
        line, code = self._figure_line(row, True), self.code(row)
        if not code.text or width_of(line[:-1]) + min(cells(code.text), _LEAST_CODE) <= width:
            return [line]
        return [line[:-2], [Span(" " * (_BAR + 1)), code]]

    def _figure_line(self, row: ReportRow, has_bar: bool) -> Line:
        halves = (
            math.ceil(2 * _BAR * (row.weight or 0) / self._largest) if (row.weight or 0) > 0 else 0
        )
        bar = "━" * (halves // 2) + ("╸" if halves % 2 else "")
        (figure, count, source), widths = self.cells(row), self._widths
        columns = [
            [
                Span(f"{bar:<{_BAR}} " if has_bar else "", "bar"),
                Span(f"{figure:>{widths[0]}}", "literal"),
            ],
            [Span(f"{count:>{widths[1]}}", "dim")] if widths[1] else [],
            [Span(source + " " * (min(widths[2], _WIDEST_SOURCE) - cells(source)), "heading")],
            [Span(row.note)] if row.note else [],
            [self.code(row)],
        ]
        return joined(columns, _GAP)

    def uncounted_line(self, row: ReportRow) -> Line:
        spans = [
            Span(row.note, "warning"),
            Span(f"×{row.count:,}" if row.count > 1 else "", "dim"),
            Span(self.cells(row)[2], "heading"),
            self.code(row),
        ]
        return joined(([span] for span in spans if span.text), _GAP)
