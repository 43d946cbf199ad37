"""The questions that have been put to the tracing process, and what it has answered."""

from __future__ import annotations

from itertools import count
from typing import NamedTuple

from jaxpr_tui.program import attachments
from jaxpr_tui.program.model import Attachment
from jaxpr_tui.program.source_text import traced_text
from jaxpr_tui.protocol.messages import Answer, Cancel, Progress, Question
from jaxpr_tui.view.loaded import LoadedPrograms


class _Open(NamedTuple):
    question: Question
    progress: str = ""


class Answers:
    """Asks each question once. Its methods speak of the open program of `loaded`."""

    def __init__(self, loaded: LoadedPrograms) -> None:
        self._loaded = loaded
        self._numbers = count()
        self._open: dict[int, _Open] = {}
        self._answered: dict[tuple[int, str], Attachment] = {}

    @property
    def is_waiting(self) -> bool:
        return bool(self._open)

    @property
    def errors(self) -> list[str]:
        return [attachment.error for attachment in self._answered.values() if attachment.error]

    def known(self, kind: str) -> Attachment | None:
        """None if the tracing process must be asked, or has not yet answered."""
        program, job = self._loaded.program, self._loaded.job
        if program is None:
            return None
        if found := attachments.find(program, kind) or self._answered.get(
            (self._loaded.index, kind)
        ):
            return found
        if job is None or job.is_snapshot:
            return attachments.missing_from_snapshot(kind)
        if not self._loaded.has_lost_process:
            return None
        # Another process could trace it again, unless that would give another program.
        has_changed = any(traced_text(file)[1] for file in program.files if not file.library)
        reason = "The process that traced this program has ended. r traces it again."
        return attachments.failed(kind, reason) if job.is_script or has_changed else None

    def _asked(self, kind: str) -> _Open | None:
        key = self._loaded.index, kind
        return next(
            (o for o in self._open.values() if (o.question.program, o.question.kind) == key), None
        )

    def status(self, kind: str) -> str:
        """Why there is nothing to show, or not yet."""
        if known := self.known(kind):
            return known.error
        if self._loaded.loading:
            return (
                "It is worked out once the script has stopped." if self._is_script else "Waiting…"
            )
        asked = self._asked(kind)
        return f"{asked.progress if asked and asked.progress else 'Asking JAX'}…"

    @property
    def _is_script(self) -> bool:
        return self._loaded.job is not None and self._loaded.job.is_script

    def ask(self, kind: str) -> Question | None:
        """The question to send, unless it is answered, under way, or must wait for a retrace."""
        job = self._loaded.job
        if job is None or self._loaded.is_retracing or self._asked(kind) or self.known(kind):
            return None
        question = Question(next(self._numbers), kind, job, self._loaded.index)
        self._open[question.id] = _Open(question)
        return question

    def receive(self, event: Progress | Answer) -> None:
        if event.id not in self._open:
            return
        question = self._open[event.id].question
        if isinstance(event, Progress):
            self._open[event.id] = _Open(question, event.text)
        else:
            del self._open[event.id]
            self._answered[question.program, question.kind] = event.attachment

    def cancel(self) -> list[Cancel]:
        cancels = list(map(Cancel, self._open))
        self._open.clear()
        return cancels

    def forget(self) -> None:
        """The programs have been replaced."""
        self._answered.clear()
