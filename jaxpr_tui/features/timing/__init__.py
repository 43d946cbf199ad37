"""Measuring the compiled program, and charging the time of each kernel to its lines."""

from jaxpr_tui.extension.declarations import Feature, LegendMark, QuestionKind, ReportKind
from jaxpr_tui.extension.parts import parts_of

part = parts_of(__name__)

_TIME = QuestionKind(
    "times",
    record=part("record.timing:Timing"),
    answer=part("child.answer:answer"),
    validate=part("record.timing:validate"),
    shareable=None,
    self_check=part("child.self_check:times_a_product"),
    saved_by="--report time",
    runs=True,
    from_file=part("record.from_file:record"),
    overlay=part("render.shares:OVERLAY"),
)
_REPORT = ReportKind(
    part("analysis.report:time"),
    "Which lines take the time?",
    needs="time",
    caveat=(
        "A fused kernel is not split. Kernels can overlap, so rows may add up to more than a call."
    ),
    topic="Why is it slow?",
    measure="seconds",
    before="flops",
    is_always_whole=True,
    opens="profile",
)
_SHARE = "After the time report: its share of the time, ≤ if its kernel is shared"

FEATURE = Feature(
    questions={"time": _TIME},
    reports={"time": _REPORT},
    marks=(LegendMark("≤12%", "value", _SHARE),),
)
