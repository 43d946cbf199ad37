"""The reports, by the KIND that `--report` takes."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from jaxpr_tui.analysis.devices import devices
from jaxpr_tui.analysis.doubts import Doubt
from jaxpr_tui.analysis.guards import Measure
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.reports import (
    casts,
    compiler,
    consts,
    counts,
    flops,
    gradients,
    memory,
    nans,
    overview,
    residuals,
    time,
)
from jaxpr_tui.analysis.reports.table import Report
from jaxpr_tui.program.errors import suggestion, usage_error
from jaxpr_tui.program.hlo import KIND as HLO
from jaxpr_tui.program.timing import KIND as TIME
from jaxpr_tui.program.values import KIND as VALUES

CAVEAT = "This describes the jaxpr, before XLA fuses anything."


class ReportKind(NamedTuple):
    """How to build a report, and what to say around it."""

    build: Callable[[Lens], Report]
    question: str
    needs: str = ""  # The kind of attachment that `build` reads from `lens.attachments`.
    caveat: str = CAVEAT
    plot: str = ""  # The word for what its timeline shows. Empty if it has none.
    topic: str = ""  # The wider question that the menu lists it under.
    measure: Measure = "count"  # Of its total.


def _under(topic: str, **kinds: ReportKind) -> dict[str, ReportKind]:
    return {name: kind._replace(topic=topic) for name, kind in kinds.items()}


_ALWAYS_WHOLE = ("overview", "buffers", "time")  # Their totals, whatever a filter hides.
_ESTIMATE = f"{CAVEAT} The buffers report has XLA's own figure."
# Keys that a deck has prepared count the rows of the menu, so the first nine stay where they are.
REPORTS = {
    **_under(
        "Where does the memory go?",
        memory=ReportKind(
            memory.memory,
            "What takes the memory, and where is the peak?",
            "",
            _ESTIMATE,
            "live",
            measure="bytes",
        ),
        residuals=ReportKind(
            residuals.residuals, "What is kept for the backward pass?", measure="bytes"
        ),
        casts=ReportKind(casts.casts, "Where does a dtype change, and why?"),
        consts=ReportKind(consts.consts, "Which arrays were captured by closure?", measure="bytes"),
    ),
    **_under(
        "What is it made of?",
        lines=ReportKind(counts.lines, "Which lines make the program so long?"),
        primitives=ReportKind(counts.primitives, "Which primitives is it made of?"),
        flops=ReportKind(flops.flops, "Where is the arithmetic?", measure="FLOPs"),
        dead=ReportKind(counts.dead, "What is computed for nothing?"),
    ),
    **_under(
        "Is it right?",
        ssa=ReportKind(counts.ssa, "Is every variable bound exactly once?"),
        nans=ReportKind(nans.nans, "Which line made the NaN?", VALUES, nans.CAVEAT),
        gradients=ReportKind(
            gradients.gradients, "Which input gets no gradient?", "", gradients.CAVEAT
        ),
    ),
    **_under(
        "Will it fit?",
        peak=ReportKind(
            memory.peak, "Which lines hold the estimated peak?", "", _ESTIMATE, measure="bytes"
        ),
        buffers=ReportKind(
            compiler.buffers, "What does XLA need on each device?", HLO, "", measure="bytes"
        ),
        donation=ReportKind(
            compiler.donation, "Which donated inputs are reused?", HLO, "", measure="bytes"
        ),
    ),
    **_under(
        "Why is it slow?",
        collectives=ReportKind(
            compiler.collectives, "What moves between devices?", HLO, "", measure="bytes"
        ),
        time=ReportKind(
            time.time, "Which lines take the time?", TIME, time.CAVEAT, measure="seconds"
        ),
    ),
    **_under(
        "Where do I start?",
        overview=ReportKind(overview.overview, "How large is it, and what looks wrong?"),
    ),
}


def sums_devices(kind: str) -> bool:
    """XLA's bytes are those of one device, and a jaxpr's those of whole arrays."""
    return REPORTS[kind].measure == "bytes" and not REPORTS[kind].needs


def extent(kind: str, lens: Lens) -> list[str]:
    """What a total is of, where that is not the whole program on one device."""
    words = [devices(lens).words] if sums_devices(kind) else []
    if lens.is_narrowed and kind not in _ALWAYS_WHOLE:
        words.append("of what the filter keeps")
    return list(filter(None, words))


def doubts_of(kind: str, lens: Lens, report: Report) -> list[Doubt]:
    """Why a guard cannot go by the total of this report."""
    doubts = list(report.doubts)
    if (remark := lens.flat.program.remark) and REPORTS[kind].measure != "count":
        doubts.append(Doubt(f"It was {remark}.", "Put a jit around the transform.", True))
    return doubts


def check_kind(kind: str) -> None:
    if kind not in REPORTS:
        message = f"There is no report {kind}.{suggestion(kind, REPORTS)}"
        raise usage_error(message, f"The reports are: {' '.join(REPORTS)}.")
