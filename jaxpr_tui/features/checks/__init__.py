"""The checks for bugs that raise no error: of the structure, of a run, and of a script."""

from jaxpr_tui.extension.declarations import Feature, QuestionKind
from jaxpr_tui.extension.parts import parts_of

part = parts_of(__name__)

_FAULTS = QuestionKind(
    "checks of a run",
    record=part("record.faults:Faults"),
    answer=part("child.faults_answer:answer"),
    validate=part("record.faults:validate"),
    shareable=part("record.faults:shareable"),
    self_check=part("child.self_check:finds_an_index"),
    saved_by="--report findings",
    runs=True,
    ends_script=part("record.faults:why_it_never_returns"),
)
_CAPTURES = QuestionKind(
    "checks of a script's names",
    record=part("record.captures:Captures"),
    answer=part("child.captures_answer:answer"),
    validate=part("record.captures:validate"),
    shareable=part("record.captures:shareable"),
    self_check=part("child.self_check:sees_a_global"),
    call_watcher=part("child.captures_answer:CaptureWatcher"),
)
_REPEATS = QuestionKind(
    "checks of a script's keys",
    record=part("record.repeats:Repeats"),
    answer=part("child.repeats_answer:answer"),
    validate=part("record.repeats:validate"),
    shareable=None,
    self_check=part("child.self_check:tells_keys_apart"),
    call_watcher=part("child.repeats_answer:RepeatWatcher"),
)
_TRIAL = QuestionKind(
    "trial of a repeated draw",
    record=part("record.repeats:Verdict"),
    answer=part("child.repeats_answer:try_draws"),
    validate=None,
    shareable=None,
    self_check=part("child.self_check:finds_an_index"),
    request=part("record.repeats:Trial"),
    runs=True,
)
_NAMES = (
    *("key-reuse", "broadcast", "rounded-constant", "discarded-update", "no-gradient"),
    *("collective-gradient", "lossy-cast", "index-range", "integer-overflow", "lost-update"),
    *("endless-loop", "stale-capture", "retrace", "promotion", "callback-in-loop", "large-const"),
    *("constant-work", "unrolled-loop", "blow-up", "replicated"),
)

FEATURE = Feature(
    questions={"faults": _FAULTS, "captures": _CAPTURES, "repeats": _REPEATS, "trial": _TRIAL},
    checks={name: part(f"rules.{name.replace('-', '_')}:CHECK") for name in _NAMES},
)
