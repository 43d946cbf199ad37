"""Whether the outputs agree with those of an earlier program, and where the two first part."""

from __future__ import annotations

from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.reports.table import Report, ReportRow
from jaxpr_tui.features.numerics.analysis import common
from jaxpr_tui.features.numerics.record.comparison import KIND, Comparison, Parting


def report(lens: Lens) -> Report:
    record: Comparison = lens.attachments[KIND]
    rows = [_row(lens, record, parting) for parting in record.partings]
    unplaced = "" if rows or record.agrees else "No equation of NEW is to blame for that."
    found = common.of_errors(
        "The relative difference of each output of NEW from that of OLD",
        rows,
        record.outputs,
        record.run,
        *(*record.inputs, record.why, unplaced),
    )
    found.fields = {"agree": record.agrees, "inputs": record.inputs, **found.fields}
    found.verdict = "the outputs agree" if record.agrees else "the outputs differ"
    if record.inputs:
        found.verdict = f"the inputs differ · {found.verdict}"
    found.is_positive = not record.agrees
    return found


def _row(lens: Lens, record: Comparison, parting: Parting) -> ReportRow:
    row = common.row_of(lens, record.paths, parting.spot, old_source=parting.old_source)
    if parting.old_source:
        row.advice = f"OLD {parting.old_source}  {parting.old_code}".strip()
    return row
