"""How far the compiled program's outputs are from the stepped ones, and where they part."""

from __future__ import annotations

from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.reports.table import Report
from jaxpr_tui.features.numerics.analysis import common
from jaxpr_tui.features.numerics.record.jit import KIND, JitDifference


def report(lens: Lens) -> Report:
    record: JitDifference = lens.attachments[KIND]
    verdict = ""
    if not (any(output.is_notable for output in record.outputs) or record.run.gaps):
        differs = any(output.error for output in record.outputs)
        verdict = "They differ by no more than rounding." if differs else "They are the same."
    return common.of_errors(
        "The relative difference of each output, compiled against one equation at a time",
        [common.row_of(lens, record.paths, spot) for spot in record.spots],
        record.outputs,
        record.run,
        verdict,
        record.example,
    )
