"""What a question's `call_watcher` is shown of each call that a script makes of a program."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from jaxpr_tui.program import attachments
from jaxpr_tui.program.errors import user_error

if TYPE_CHECKING:
    from jaxpr_tui.tracing.kept.kept_trace import KeptTrace


class WatchedCall(NamedTuple):
    """It has not been made yet. A watcher must not hold it."""

    number: int
    given: Sequence[Any]  # For each binder. Under a transform, a value may be a tracer.
    # From a kind of question and its request to the record for this call, or None if it fails.
    ask: Callable[[str, Any], Any]
    shared: dict[
        str, Any
    ]  # By kind, what the watchers of all the script's programs have in common.


class CallWatcher(Protocol):
    def at_call(self, call: WatchedCall) -> Any:
        """A new record, or None."""

    def after_call(self, results: Sequence[Any]) -> None: ...


def last_record(kept: KeptTrace, kind: str) -> Any:
    """The answer to a question that only watching can answer."""
    if kind not in kept.answers:
        raise user_error("The script's calls were not watched for it.")
    return attachments.unpack(kept.answers[kind])
