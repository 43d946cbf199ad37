"""Finding where two computations that should agree part: a program and its port, its copy in 64
bits or its compiled form, and a custom rule and its function."""

from jaxpr_tui.extension.declarations import (
    Feature,
    LegendMark,
    Option,
    QuestionKind,
    ReportKind,
)
from jaxpr_tui.extension.parts import parts_of

part = parts_of(__name__)

_PRECISION = QuestionKind(
    "run in 64 bits",
    record=part("record.precision:Precision"),
    answer=part("child.precision.answer:for_report"),
    validate=part("record.precision:validate"),
    shareable=part("record.precision:shareable"),
    self_check=part("child.self_check:finds_a_cancellation"),
    saved_by="--report precision",
    runs=True,
    overlay=part("render.digits:OVERLAY"),
)
# The check's is a kind of its own, so that it adds nothing to the rows of the tree.
_LOSSES = _PRECISION._replace(
    title="check in 64 bits",
    answer=part("child.precision.answer:for_check"),
    saved_by="--report findings",
    overlay=None,
)
_DERIVATIVES = QuestionKind(
    "tests of custom rules",
    record=part("record.derivatives:Derivatives"),
    answer=part("child.derivatives.answer:answer"),
    validate=part("record.derivatives:validate"),
    shareable=part("record.derivatives:shareable"),
    self_check=part("child.self_check:finds_a_wrong_rule"),
    saved_by="--report derivatives",
    runs=True,
)
_JIT = QuestionKind(
    "comparison with the compiled program",
    record=part("record.jit:JitDifference"),
    answer=part("child.jit_answer:answer"),
    validate=part("record.jit:validate"),
    shareable=part("record.jit:shareable"),
    self_check=part("child.self_check:sees_compiled_values"),
    saved_by="--report jit",
    runs=True,
)
_NUMBERS = QuestionKind(
    "comparison of numbers",
    record=part("record.comparison:Comparison"),
    answer=part("child.comparing.answer:answer"),
    validate=part("record.comparison:validate"),
    shareable=part("record.comparison:shareable"),
    self_check=part("child.self_check:finds_a_cancellation"),
    request=part("record.comparison:ComparisonRequest"),
    saved_by="diff OLD NEW --values",
    runs=True,
    key="v",
    next_round=part("record.comparison:next_round"),
)


def _report(name: str, question: str, caveat: str = "") -> ReportKind:
    return ReportKind(
        part(f"analysis.{name}:report"),
        question,
        needs=name,
        caveat=caveat,
        topic="Is it right?",
        measure="count" if name == "derivatives" else "error",
        before="memory",
        is_always_whole=True,
    )


FEATURE = Feature(
    questions={
        "precision": _PRECISION,
        "losses": _LOSSES,
        "derivatives": _DERIVATIVES,
        "jit": _JIT,
        "numbers": _NUMBERS,
    },
    reports={
        "precision": _report("precision", "Where does rounding spoil the result?"),
        "derivatives": _report("derivatives", "Is each custom_vjp and custom_jvp right?"),
        "jit": _report("jit", "Where does the compiled program differ?"),
        "numbers": _report("numbers", "Where do its numbers part from the other trace's?"),
    },
    checks={
        "precision": part("rules.precision:CHECK"),
        "derivative": part("rules.derivative:CHECK"),
    },
    marks=(LegendMark("2.1 digits", "value", "After the precision report: how many are right"),),
    options=(
        Option(
            "--values",
            "run both on the same inputs, and find where their numbers part",
            asks="numbers",
        ),
        Option(
            "--rtol",
            "the relative error up to which outputs agree; by default it follows the dtypes",
            asks="numbers",
            sets="rtol",
        ),
    ),
)
