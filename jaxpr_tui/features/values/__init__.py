"""Running a program to show its values, and finding where each NaN was made."""

from jaxpr_tui.extension.declarations import (
    Feature,
    FooterHint,
    Key,
    LegendMark,
    Option,
    QuestionKind,
    ReportKind,
    Terms,
)
from jaxpr_tui.extension.parts import parts_of

part = parts_of(__name__)

_VALUES = QuestionKind(
    "values",
    record=part("record.values:Values"),
    answer=part("child.values_answer:answer"),
    validate=part("record.values:validate"),
    shareable=part("record.sharing:shareable"),
    self_check=part("child.self_check:finds_a_nan"),
    request=part("record.values:ValuesRequest"),
    saved_by="--values",
    runs=True,
    key="v",
    overlay=part("render.overlay:OVERLAY"),
    terms=Terms(
        ("nan", "inf", "zero"),
        part("analysis.terms:find"),
        "nan  inf  zero  max>1e4",
        measures=("min", "max", "mean"),
        check=part("analysis.terms:check"),
        doubts=part("analysis.doubts:of_query"),
    ),
    doubts=part("analysis.doubts:of_run"),
    remarks=part("record.values:remarks"),
)
_ARRAY = QuestionKind(
    "arrays",
    record=part("record.array_view:ArrayView"),
    answer=part("child.array_answer:answer"),
    validate=None,
    shareable=None,
    self_check=part("child.self_check:finds_a_nan"),
    request=part("record.array_view:ArrayRequest"),
    runs=True,
)
_NANS = ReportKind(
    part("analysis.nans:nans"),
    "Which line made the NaN?",
    needs="values",
    caveat=(
        "Each equation was run on its own, so its rounding can differ from the compiled program's."
    ),
    topic="Is it right?",
    before="gradients",
    asks={"checks_compiled": True},
    on_row=part("view.iterations:show_those_of_row"),
    explain_nan=part("view.origins:go_to_next"),
)
# fmt: off
_KEYS = (
    Key("v", "values", "Run the program and show its values, or hide them",
        part("view.actions:toggle"), "program"),
    Key("V", "array", "Look inside the selected array", part("view.actions:look_inside"), "tree"),
    Key("!", "to the NaN", "Go to where a NaN or an infinity came from, or to a finding",
        part("view.actions:go_to_origin"), "tree"),
    Key("}", "next iteration", "Show the next iteration of this loop; 7} shows iteration 7",
        part("view.actions:next_iteration"), "tree"),
    Key("{", "iteration before", "Show the previous iteration",
        part("view.actions:previous_iteration"), "tree"),
)
_HINTS = (
    FooterHint("!", "tab", answer="values", applies=part("view.actions:has_harmful_nan")),
    FooterHint("!", "tab", "to a finding", applies=part("view.actions:has_only_findings")),
    FooterHint("{ }", "n", "iteration", answer="values", needs_process=True,
               applies=part("view.actions:is_in_loop")),
    FooterHint("V", "n", answer="values", needs_process=True),
    FooterHint("v", "j k", without_answer="values", needs_process=True),
    FooterHint("v", "j k", "hide values", answer="values"),
)
_MARKS = (
    LegendMark("−1 … 2", "value", "After v: the smallest and the largest element of the result"),
    LegendMark("!3 NaN", "error",
               "It holds NaNs, whose origin reaches an output. Harmless without !"),
)
# fmt: on

FEATURE = Feature(
    questions={"values": _VALUES, "array": _ARRAY},
    reports={"nans": _NANS},
    checks={"nan": part("rules.nan:CHECK")},
    keys={"Values": _KEYS},
    hints=_HINTS,
    marks=_MARKS,
    options=(Option("--values", "run the program, and show its values", asks="values"),),
    program_json=part("analysis.json_fields:of_program"),
    value_json=part("analysis.json_fields:of_value"),
)
