"""What JAX lowers a program to, and what XLA makes of that: kernels, buffers and collectives."""

from jaxpr_tui.extension.declarations import (
    Feature,
    FooterHint,
    LegendMark,
    Option,
    PaneKind,
    QuestionKind,
    ReportKind,
)
from jaxpr_tui.extension.parts import parts_of

part = parts_of(__name__)

_STABLEHLO = QuestionKind(
    "StableHLO",
    record=part("record.stablehlo:StableHlo"),
    answer=part("child.stablehlo_answer:answer"),
    validate=part("record.stablehlo:validate"),
    shareable=part("record.sharing:shareable"),
    self_check=part("child.self_check:links_stablehlo"),
    saved_by="--stablehlo",
    is_quick=True,
    from_old_program=part("record.stablehlo:from_old_program"),
)
_HLO = QuestionKind(
    "compiled program",
    record=part("record.hlo:Hlo"),
    answer=part("child.hlo_answer:answer"),
    validate=part("record.hlo:validate"),
    shareable=part("record.sharing:shareable"),
    self_check=part("child.self_check:links_hlo"),
    saved_by="--hlo",
    from_file=part("record.from_file:record"),
    overlay=part("render.notes:OVERLAY"),
)
_ESTIMATE = "The buffers report has XLA's own figure."


def _report(name: str, question: str, topic: str, before: str) -> ReportKind:
    build = part(f"analysis.reports:{name}")
    return ReportKind(build, question, "hlo", "", topic=topic, measure="bytes", before=before)


_BUFFERS = _report("buffers", "What does XLA need on each device?", "Will it fit?", "residuals")
# fmt: off
_PANES = {
    "hlo": PaneKind(part("view.hlo_pane:HloPane"), "HLO", "X",
                    "Compile it, and show or hide XLA's kernels", 50,
                    needs="hlo", tallness=120, before="detail"),
    "stablehlo": PaneKind(part("view.stablehlo_pane:StableHloPane"), "StableHLO", "L",
                          "Show or hide the StableHLO", 50, needs="stablehlo", is_alone=True),
}
_OPTIONS = (
    Option("--stablehlo", "write StableHLO to stdout, or with -o into the snapshot",
           asks="stablehlo", prints=True),
    Option("--hlo", "write XLA's optimized HLO to stdout, or with -o into the snapshot",
           asks="hlo", prints=True),
)
# fmt: on
_FUSED = "After X: XLA has fused it into one kernel with the cursor's equation"

FEATURE = Feature(
    questions={"stablehlo": _STABLEHLO, "hlo": _HLO},
    reports={
        "buffers": _BUFFERS._replace(is_always_whole=True),
        "donation": _report("donation", "Which donated inputs are reused?", "Will it fit?", "peak"),
        "collectives": _report(
            "collectives", "What moves between devices?", "Why is it slow?", "lines"
        ),
    },
    checks={
        "unused-donation": part("rules.unused_donation:CHECK"),
        "copy-in-loop": part("rules.copy_in_loop:CHECK"),
    },
    panes=_PANES,
    hints=(FooterHint("X", before="f"),),
    marks=(LegendMark("≡", "keyword", _FUSED),),
    options=_OPTIONS,
    caveats={"memory": _ESTIMATE, "peak": _ESTIMATE},
)
