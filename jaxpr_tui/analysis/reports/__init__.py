"""The reports, by the KIND that `--report` takes."""

from __future__ import annotations

from collections.abc import Mapping

from jaxpr_tui.analysis.devices import devices
from jaxpr_tui.analysis.doubts import Doubt, of_abilities
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.reports import (
    casts,
    consts,
    counts,
    findings,
    flops,
    gradients,
    memory,
    overview,
    residuals,
)
from jaxpr_tui.analysis.reports.table import Report
from jaxpr_tui.extension.declarations import JAXPR_CAVEAT, ReportKind
from jaxpr_tui.extension.installed import QUESTIONS, Extended, features
from jaxpr_tui.program import attachments, read_files
from jaxpr_tui.program.errors import suggestion, usage_error, user_error
from jaxpr_tui.program.model import Program
from jaxpr_tui.program.read_files import CALLS, JAXPR


def _under(topic: str, **kinds: ReportKind) -> dict[str, ReportKind]:
    return {name: kind._replace(topic=topic) for name, kind in kinds.items()}


_OF_THE_JAXPR = {
    **_under(
        "Where do I start?",
        findings=ReportKind(
            findings.findings, "What do the checks find?", caveat="", is_of_checks=True
        ),
        overview=ReportKind(
            overview.overview,
            "How large is it, and what looks wrong?",
            is_always_whole=True,
            relies_on=("gradients", "names", "lines"),
        ),
    ),
    **_under(
        "Is it right?",
        gradients=ReportKind(
            gradients.gradients,
            "Which input gets no gradient?",
            caveat=gradients.CAVEAT,
            relies_on=("gradients",),
            needs_of_a_file=("gradients",),
        ),
        casts=ReportKind(
            casts.casts, "Where does a dtype change, and why?", needs_of_a_file=(JAXPR, CALLS)
        ),
    ),
    **_under(
        "Will it fit?",
        memory=ReportKind(
            memory.memory,
            "What takes the memory, by an estimate?",
            plot="live",
            needs_of_a_file=(JAXPR,),
            measure="bytes",
        ),
        residuals=ReportKind(
            residuals.residuals,
            "What is kept for the backward pass?",
            measure="bytes",
            relies_on=("scopes",),
            needs_of_a_file=(JAXPR, "scopes"),
        ),
    ),
    # The page of `memory` leads with this one, so the menu leaves it out.
    "peak": ReportKind(
        memory.peak,
        "Which lines hold the estimated peak?",
        measure="bytes",
        is_in_menu=False,
        needs_of_a_file=(JAXPR,),
    ),
    **_under(
        "Why is it slow?",
        flops=ReportKind(flops.flops, "Where is the arithmetic?", measure="FLOPs"),
    ),
    **_under(
        "What is it made of?",
        lines=ReportKind(
            counts.lines, "Which lines make the program so long?", needs_of_a_file=("lines",)
        ),
        primitives=ReportKind(counts.primitives, "Which primitives is it made of?"),
        consts=ReportKind(
            consts.consts,
            "Which arrays were captured by closure?",
            measure="bytes",
            needs_of_a_file=(JAXPR,),
        ),
        dead=ReportKind(
            counts.dead,
            "What is computed for nothing?",
            relies_on=("dead code",),
            needs_of_a_file=("dead code",),
        ),
        ssa=ReportKind(counts.ssa, "Is every variable bound exactly once?"),
    ),
}
REPORTS: Mapping[str, ReportKind] = Extended(_OF_THE_JAXPR, lambda feature: feature.reports)


def caveat_of(kind: str, program: Program) -> str:
    if REPORTS[kind].caveat == JAXPR_CAVEAT and read_files.JAXPR in program.failed_abilities:
        return "This describes the HLO as the file has it, which is one device's part once sharded."
    added = (feature.caveats.get(kind) for feature in features())
    return " ".join(filter(None, [REPORTS[kind].caveat, *added]))


def nan_report() -> str | None:
    """The one that explains a NaN at which a script has been stopped."""
    return next((name for name, kind in REPORTS.items() if kind.explain_nan), None)


def comparing_report() -> str | None:
    """The one that runs two programs on the same inputs."""
    needing = ((name, kind.needs) for name, kind in REPORTS.items() if kind.needs)
    return next((name for name, needs in needing if QUESTIONS[needs].next_round), None)


def sums_devices(kind: str) -> bool:
    """XLA's bytes are those of one device, and a jaxpr's those of whole arrays."""
    return REPORTS[kind].measure == "bytes" and not REPORTS[kind].needs


def extent(kind: str, lens: Lens) -> list[str]:
    """What a total is of, where that is not the whole program on one device."""
    words = [devices(lens).words] if sums_devices(kind) else []
    if lens.is_narrowed and not REPORTS[kind].is_always_whole:
        words.append("of what the filter keeps")
    return list(filter(None, words))


def doubts_of(kind: str, lens: Lens, report: Report) -> list[Doubt]:
    """Why a guard cannot go by the total of this report."""
    doubts = [*of_abilities(lens.flat.program, REPORTS[kind].relies_on), *report.doubts]
    if (remark := lens.flat.program.remark) and REPORTS[kind].measure not in ("count", "error"):
        doubts.append(Doubt(f"It was {remark}.", "Put a jit around the transform.", True))
    return doubts


def opening_report(program: Program) -> str | None:
    """The one that a file of its kind is opened for."""
    for name, kind in REPORTS.items() if program.read_from else ():
        answer = attachments.find(program, kind.needs)
        if kind.opens == program.read_from and answer and not answer.error:
            return name
    return None


def lacking_for(kind: str, program: Program) -> str:
    """What a file does not hold, of all that this report needs."""
    needs = REPORTS[kind].needs_of_a_file if program.read_from else ()
    return read_files.first_missing(program, needs)


def check_held(kind: str, program: Program) -> None:
    if lacking := lacking_for(kind, program):
        cause, step = read_files.why_missing(program, lacking)
        if lacking == JAXPR and REPORTS[kind].measure == "bytes":
            step = " ".join(filter(None, (it.caveats.get(kind) for it in features()))) or step
        raise user_error(f"{cause} So there is no {kind} report.", step)


def check_kind(kind: str) -> None:
    if kind not in REPORTS:
        message = f"There is no report {kind}.{suggestion(kind, REPORTS)}"
        raise usage_error(message, f"The reports are: {' '.join(REPORTS)}.")
