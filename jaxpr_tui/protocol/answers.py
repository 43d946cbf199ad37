"""The one service that asks questions and keeps their answers: for the UI, a command and Python.

It does no input or output. The UI sends the questions of `ask` and hands back the events, and a
caller that can wait uses `fetch`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import count
from typing import Any, NamedTuple, Protocol

from jaxpr_tui.extension.declarations import ReportKind
from jaxpr_tui.extension.installed import QUESTIONS
from jaxpr_tui.program import attachments, codec
from jaxpr_tui.program.model import Attachment, Program
from jaxpr_tui.protocol.job import Job
from jaxpr_tui.protocol.messages import Answer, AnswerProgress, Cancel, Event, Question, RunOptions

_Key = tuple[int, str]  # A program's position, and a kind of question.
_numbers = count()  # One process may answer several services.


def encoded(request: Any) -> str:
    return "" if request is None else codec.encode(request)[0].decode()


class Subject(Protocol):
    """The program that the questions are about. In the UI it is whichever is open."""

    @property
    def job(self) -> Job | None: ...

    @property
    def program(self) -> Program | None: ...

    @property
    def position(self) -> int:
        """Among the programs of its job."""

    @property
    def why_gone(self) -> str:
        """Why no process can answer for it. Empty if one can."""


class OneProgram(NamedTuple):
    job: Job | None
    program: Program
    position: int = 0
    why_gone: str = ""


class _Terms(NamedTuple):
    """All that an answer depends on, beside its program."""

    request: Any
    options: RunOptions
    sides: tuple[Job, Job] | None = None  # The OLD and the NEW, for a question about two programs.


class _Pending(NamedTuple):
    key: _Key
    terms: _Terms
    progress: str = ""


class _Received(NamedTuple):
    terms: _Terms
    attachment: Attachment


class Answers:
    """Asks each question once, and again when its request changes.

    `how_to_consent` gives, for a kind of question, the sentence that follows a refusal of effects.
    """

    def __init__(
        self, subject: Subject, options: RunOptions, how_to_consent: Callable[[str], str]
    ) -> None:
        self._subject, self._options, self._how_to_consent = subject, options, how_to_consent
        self._pending: dict[int, _Pending] = {}
        self._received: dict[_Key, _Received] = {}
        self._changed: dict[_Key, _Terms] = {}

    def _key(self, kind: str) -> _Key:
        return self._subject.position, kind

    @property
    def is_waiting(self) -> bool:
        return bool(self._pending)

    @property
    def errors(self) -> list[str]:
        return [found.error for _, found in self._received.values() if found.error]

    def known(self, kind: str) -> Attachment | None:
        """The latest answer, whatever the request is now. None if one must be waited for."""
        program, job = self._subject.program, self._subject.job
        if program is None:
            return None
        if received := self._received.get(self._key(kind)):
            return received.attachment
        if self._terms(kind).sides:  # It has processes of its own.
            return None
        if found := attachments.find(program, kind):
            return found
        if job is None or job.file:
            return attachments.missing_from_file(program, kind)
        reason = self._subject.why_gone
        return attachments.failed(kind, reason) if reason else None

    def current(self, kind: str) -> Attachment | None:
        """The answer to the request as it is now, if that has come."""
        return None if self.is_stale(kind) else self.known(kind)

    def is_stale(self, kind: str) -> bool:
        if received := self._received.get(self._key(kind)):
            return received.terms != self._terms(kind)
        # What a script's process has answered unasked is for the usual request.
        is_live = self._subject.job is not None and self._subject.job.script is not None
        return is_live and self._key(kind) in self._changed and not self._subject.why_gone

    # Requests

    def _terms(self, kind: str) -> _Terms:
        if changed := self._changed.get(self._key(kind)):
            return changed
        request = QUESTIONS[kind].request
        return _Terms(request() if request else None, self._options)

    def request(self, kind: str) -> Any:
        return self._terms(kind).request

    def change_request(self, kind: str, **fields: Any) -> None:
        terms = self._terms(kind)
        if fields:
            self._changed[self._key(kind)] = terms._replace(
                request=terms.request._replace(**fields)
            )

    def compare(self, kind: str, old: Job, new: Job, /, **fields: Any) -> None:
        """Name the two sides of a question about two programs."""
        self._changed[self._key(kind)] = self._terms(kind)._replace(sides=(old, new))
        self.change_request(kind, **fields)

    def prepare_for(self, report: ReportKind) -> None:
        if report.needs:
            self.change_request(report.needs, **report.asks)

    def consent(self, kind: str) -> None:
        """To the effects of a run, if the last answer has named them."""
        received = self._received.get(self._key(kind))
        if received and received.attachment.needs_consent:
            self.allow_effects(kind)

    def allow_effects(self, kind: str) -> None:
        terms = self._terms(kind)
        options = terms.options._replace(allows_effects=True)
        self._changed[self._key(kind)] = terms._replace(options=options)

    def allows_effects(self, kind: str) -> bool:
        return self._terms(kind).options.allows_effects

    def forget_failure(self, kind: str) -> None:
        """So that it is asked again."""
        received = self._received.get(self._key(kind))
        if received and received.attachment.error:
            del self._received[self._key(kind)]

    # Questions

    def progress(self, kind: str) -> str | None:
        """None unless it is under way. It is empty until the process has reported some."""
        key = self._key(kind)
        return next((it.progress for it in self._pending.values() if it.key == key), None)

    def ask(self, kind: str) -> Question | None:
        """The question to send, unless it is answered or under way."""
        job, terms = self._subject.job, self._terms(kind)
        if job is None or self.progress(kind) is not None or self.current(kind):
            return None
        request = encoded(terms.request)
        number, position = next(_numbers), self._subject.position
        self._pending[number] = _Pending(self._key(kind), terms)
        earlier, job = terms.sides or (None, job)
        return Question(number, kind, job, position, request, terms.options, earlier)

    def receive(self, event: AnswerProgress | Answer) -> None:
        if (pending := self._pending.get(event.id)) is None:
            return
        if isinstance(event, AnswerProgress):
            self._pending[event.id] = pending._replace(progress=event.text)
            return
        del self._pending[event.id]
        attachment = event.attachment
        if attachment.needs_consent:
            step = self._how_to_consent(attachment.kind)
            attachment = attachment._replace(error=f"{attachment.error}{step}")
        self._received[pending.key] = _Received(pending.terms, attachment)

    def fetch(self, kind: str, exchange: Callable[[Question], Iterable[Event]]) -> Attachment:
        """Wait for it. `exchange` sends a question, and gives the events up to its answer."""
        if question := self.ask(kind):
            try:
                for event in exchange(question):
                    if isinstance(event, Answer):
                        self.receive(event)
            finally:
                self._pending.pop(question.id, None)
        known = self.known(kind)
        assert known is not None
        return known

    def cancel(self) -> list[Cancel]:
        cancels = list(map(Cancel, self._pending))
        self._pending.clear()
        self._changed = {key: received.terms for key, received in self._received.items()}
        return cancels

    def forget(self) -> None:
        """The programs have been replaced."""
        self._received.clear()
        self._changed.clear()
