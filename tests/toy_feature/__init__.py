"""A toy feature: it runs the program, and counts how often each equation was applied."""

from jaxpr_tui.extension.declarations import (
    Feature,
    Option,
    PaneKind,
    QuestionKind,
    ReportKind,
    Terms,
)
from jaxpr_tui.extension.parts import parts_of

part = parts_of(__name__)

_TALLY = QuestionKind(
    "tallies",
    record=part("record:Tally"),
    answer=part("child:answer"),
    validate=part("record:validate"),
    shareable=None,
    self_check=part("child:counts_a_loop"),
    saved_by="--tally",
    runs=True,
    overlay=part("render:OVERLAY"),
    terms=Terms(("repeated",), part("analysis:repeated"), "repeated"),
)
FEATURE = Feature(
    questions={"tally": _TALLY},
    reports={"tally": ReportKind(part("analysis:report"), "How often does each run?", "tally")},
    panes={"tally": PaneKind(part("view:TallyPane"), "tally", "A", "Show the tally", 40, "tally")},
    options=(Option("--tally", "count how often each equation runs", asks="tally"),),
    program_json=part("analysis:json_fields"),
)
