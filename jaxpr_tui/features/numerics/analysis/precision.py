"""The error of each output against a run in 64 bits, and the lines that make or amplify it."""

from __future__ import annotations

from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.reports.table import Report, ReportRow
from jaxpr_tui.features.numerics.analysis import common
from jaxpr_tui.features.numerics.record.precision import KIND, MADE, Cause, Precision


def report(lens: Lens) -> Report:
    record: Precision = lens.attachments[KIND]
    verdict = "" if record.run.gaps else "Nothing of note: no error is beyond ordinary rounding."
    if any(output.is_notable for output in record.outputs):
        verdict = "" if record.causes else "The error is spread thinly over many lines."
    return common.of_errors(
        "The relative error of each output, against a run in 64 bits",
        [_row(lens, record, cause) for cause in record.causes],
        record.outputs,
        record.run,
        verdict,
    )


def _row(lens: Lens, record: Precision, cause: Cause) -> ReportRow:
    output, is_made = record.outputs[cause.output].name, cause.spot.role == MADE
    lead = "From" if is_made else "In"
    row = common.row_of(lens, record.paths, cause.spot, lead, share=cause.share, output=output)
    verb = "is made" if is_made else "comes through"
    row.count, row.advice = (
        cause.equations,
        f"{cause.share:.0%} of the error of {output} {verb} here.",
    )
    return row
