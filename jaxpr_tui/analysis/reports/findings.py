"""The findings of the checks, as a report."""

from __future__ import annotations

from jaxpr_tui.analysis.checks import checking
from jaxpr_tui.analysis.checks.checking import Checked
from jaxpr_tui.analysis.checks.records import Finding, source_of
from jaxpr_tui.analysis.doubts import Doubt
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.reports.table import Figure, Report, ReportRow
from jaxpr_tui.program.model import Program
from jaxpr_tui.program.text import counted

KIND = "findings"
_INSTEAD = "The command check judges what could be checked."


def findings(lens: Lens) -> Report:
    found, program = checking.checked(lens), lens.flat.program
    shown = [it for it in found.findings if not it.items or any(lens.shown[i] for i in it.items)]
    left_out = checking.skipped_text(found.skipped)
    none = none_text(found) if len(shown) == len(found.findings) else "none shown"
    return Report(
        "What is wrong in it, and what makes it slow",
        [row_of(program, finding) for finding in shown],
        len(shown),
        lambda number: counted(number, "finding") if number else none,
        fields={"skipped": [skipped._asdict() for skipped in found.skipped]},
        remark=left_out,
        doubts=[Doubt(left_out or none, _INSTEAD, True)] if left_out or not found.made else [],
    )


def none_text(found: Checked) -> str:
    if not found.made:
        return "not checked"
    return "nothing found so far" if found.skipped else "no findings"


def fields_of(program: Program, finding: Finding) -> dict[str, Figure]:
    """Its keys in JSON."""
    return {
        "check": finding.check,
        "kind": finding.kind,
        "source": source_of(program, finding.frame),
        "related": [source_of(program, it.frame) for it in finding.related],
        "message": finding.message,
        "remedy": checking.remedy_of(finding),
        "count": finding.count,
        "program": program.name,
    }


def row_of(program: Program, finding: Finding) -> ReportRow:
    return ReportRow(
        source_of(program, finding.frame),
        finding.items,
        finding.count,
        None,
        fields_of(program, finding),
        finding.message,
        label=finding.check,
        advice=checking.remedy_of(finding),
        frame=finding.frame,
        related=finding.related,
    )
