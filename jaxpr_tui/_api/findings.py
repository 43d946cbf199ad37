"""What `Trace.check` answers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, overload

from jaxpr_tui._api import answers, display
from jaxpr_tui.analysis.checks import checking
from jaxpr_tui.analysis.checks.checking import Checked
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.reports import findings
from jaxpr_tui.output import sections
from jaxpr_tui.render import finding_text
from jaxpr_tui.render.report_table import ReportTable


@dataclass(frozen=True)
class Finding:
    """Its fields are the keys of the JSON."""

    check: str
    kind: str
    source: str | None
    related: list[str]
    message: str
    remedy: str
    count: int
    program: str


class Findings(Sequence[Finding]):
    """It is false if none is of the kind `wrong`."""

    def __init__(self, lens: Lens, found: Checked) -> None:
        self._lens, self._found = lens, found
        fields: list[Any] = [findings.fields_of(lens.flat.program, it) for it in found.findings]
        self._members = [Finding(**each) for each in fields]

    @property
    def skipped(self) -> list[dict[str, str]]:
        """The checks that were not made, or only in part, as in the JSON."""
        return [skipped._asdict() for skipped in self._found.skipped]

    def __len__(self) -> int:
        return len(self._members)

    @overload
    def __getitem__(self, position: int) -> Finding: ...
    @overload
    def __getitem__(self, position: slice) -> list[Finding]: ...
    def __getitem__(self, position: int | slice) -> Finding | list[Finding]:
        return self._members[position]

    def __bool__(self) -> bool:
        return self._found.count_of("wrong") > 0

    def __eq__(self, other: object) -> bool:
        return list(self) == list(other) if isinstance(other, Findings | list) else NotImplemented

    def _shareable(self) -> ReportTable:
        return ReportTable.build(findings.KIND, self._lens.shareable(has_source=True))

    def __repr__(self) -> str:
        table = self._shareable()
        places = [
            display.place(table.lens.flat, row.source, table.code(row).text, row.label)
            for row in table.rows
        ]
        return display.brief(table.report.total_text, places)

    def __str__(self) -> str:
        program, found = self._lens.flat.program, self._found
        lines = [line for it in found.findings for line in finding_text.lines(program, it, None)]
        lines += [] if lines else [f"{findings.none_text(found).capitalize()}."]
        return "\n".join([*lines, checking.skipped_text(found.skipped)]).strip()

    def _repr_html_(self) -> str:
        table = self._shareable()
        return answers.as_page(table.lens, sections.report(table))
