"""Answering questions about a script's programs at their calls, while the script waits."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from jaxpr_tui.extension.installed import QUESTIONS
from jaxpr_tui.program import attachments
from jaxpr_tui.program.model import Attachment
from jaxpr_tui.protocol.answers import encoded
from jaxpr_tui.protocol.job import Job
from jaxpr_tui.protocol.messages import (
    Answer,
    Answered,
    AnswerProgress,
    Event,
    Question,
    RunOptions,
)
from jaxpr_tui.tracing.kept.watched_calls import CallWatcher, WatchedCall
from jaxpr_tui.tracing.serving.questions import Questions

if TYPE_CHECKING:
    from jaxpr_tui.tracing.kept.kept_trace import KeptTrace
    from jaxpr_tui.tracing.scripts.following import NextCall

_UNASKED = -1  # In place of a question's id.


class Examiner:
    def __init__(self, job: Job, send: Callable[[Event], None]) -> None:
        assert job.script is not None
        self._job, self._send = job, send
        self._options = RunOptions(allows_effects=job.script.allows_effects)
        self._runs = [kind for kind in job.script.asks if QUESTIONS[kind].runs]
        self._watched = [kind for kind in job.script.asks if QUESTIONS[kind].call_watcher]
        self._planned = job.script.planned
        self._watchers: dict[int, dict[str, CallWatcher]] = {}
        self._shared: dict[str, Any] = {}

    def examine(self, index: int, kept: KeptTrace) -> str:
        """On the call that it has kept. Gives the reason to end the script, if there is one."""
        with kept.lent():
            for kind in self._runs:
                self._ask(index, kept, kind)
                ends_script, answer = QUESTIONS[kind].ends_script, kept.answers[kind]
                if ends_script is None or answer.error:
                    continue
                if reason := ends_script(attachments.unpack(answer)):
                    return str(reason)
        return ""

    def answer_planned(self, index: int, kept: KeptTrace) -> None:
        """What the command line will ask, for a program that cannot be run later."""
        with kept.lent():
            for kind, request in self._planned:
                self._ask(index, kept, kind, request)
                kept.joint_answers[kind, request] = kept.answers[kind]

    def _ask(self, index: int, kept: KeptTrace, kind: str, request: str = "") -> None:
        self._publish(index, kept, self._answer(index, kept, kind, request))

    def _publish(self, index: int, kept: KeptTrace, answer: Attachment) -> None:
        kept.answers[answer.kind] = answer
        self._send(Answered(index, answer))

    def _answer(self, index: int, kept: KeptTrace, kind: str, request: str) -> Attachment:
        answers: list[Attachment] = []

        def receive(event: Event) -> None:
            if isinstance(event, Answer):
                answers.append(event.attachment)
            elif isinstance(event, AnswerProgress):
                self._send(event._replace(text=f"Checking {kept.program.name}. {event.text}"))

        questions = Questions(receive)
        questions.start(Question(_UNASKED, kind, self._job, index, request, self._options), kept)
        try:
            questions.wait()
        except BaseException:  # An interrupt, which is the script's to handle.
            questions.cancel(_UNASKED)
            raise
        return answers[0]

    def at_call(self, index: int, kept: KeptTrace, call: NextCall) -> list[CallWatcher]:
        """Before every call. It gives those that must be shown its results, and the next call."""
        if index not in self._watchers:
            makers = {kind: QUESTIONS[kind].call_watcher for kind in self._watched}
            with kept.lent():
                made = {kind: make(kept, call.describe()) for kind, make in makers.items() if make}
            self._watchers[index] = made

        def ask(kind: str, request: Any) -> Any:
            with kept.at(call.as_real()), kept.lent():
                answer = self._answer(index, kept, kind, encoded(request))
            return None if answer.error else attachments.unpack(answer)

        watched = WatchedCall(call.number, call.given, ask, self._shared)
        for kind, watcher in self._watchers[index].items():
            if (record := watcher.at_call(watched)) is not None:
                self._publish(index, kept, attachments.pack(kind, record))
        return list(self._watchers[index].values())
