"""The questions that have been put to the tracing process, and what it has answered."""

from __future__ import annotations

from itertools import count
from typing import NamedTuple

from jaxpr_tui.program import attachments
from jaxpr_tui.program.model import Attachment
from jaxpr_tui.program.source_text import traced_text
from jaxpr_tui.program.values import KIND as VALUES
from jaxpr_tui.protocol.messages import Answer, Cancel, Progress, Question, Wishes
from jaxpr_tui.view.loaded import LoadedPrograms

_Key = tuple[int, str]  # A program's index, and a kind of question.


class _Open(NamedTuple):
    question: Question
    progress: str = ""


class _Answered(NamedTuple):
    wishes: Wishes
    attachment: Attachment


class Answers:
    """Asks each question once, and again when the wishes for it change.

    Its methods speak of the open program of `loaded`.
    """

    def __init__(self, loaded: LoadedPrograms, usual: Wishes) -> None:
        self._loaded, self._usual = loaded, usual
        self._numbers = count()
        self._open: dict[int, _Open] = {}
        self._answered: dict[_Key, _Answered] = {}
        self._wishes: dict[_Key, Wishes] = {}

    def _key(self, kind: str) -> _Key:
        return self._loaded.index, kind

    @property
    def is_waiting(self) -> bool:
        return bool(self._open)

    @property
    def errors(self) -> list[str]:
        return [found.error for _, found in self._answered.values() if found.error]

    def known(self, kind: str) -> Attachment | None:
        """The latest answer, whatever has been wished since. None if one must be waited for."""
        program, job = self._loaded.program, self._loaded.job
        if program is None:
            return None
        if answered := self._answered.get(self._key(kind)):
            return answered.attachment
        if found := attachments.find(program, kind):
            return found
        if job is None or job.is_snapshot:
            return attachments.missing_from_snapshot(kind)
        if not self._loaded.has_lost_process:
            return None
        # Another process could trace it again, unless that would give another program.
        has_changed = any(traced_text(file)[1] for file in program.files if not file.library)
        reason = "The process that traced this program has ended. r traces it again."
        return attachments.failed(kind, reason) if job.is_script or has_changed else None

    def agree(self, kind: str) -> None:
        """To the effects of a run, if the last answer has named them."""
        answered = self._answered.get(self._key(kind))
        if answered and answered.attachment.needs_consent:
            self.wish(kind, self.wishes(kind)._replace(allows_effects=True))

    # Wishes

    def wishes(self, kind: str) -> Wishes:
        return self._wishes.get(self._key(kind), self._usual)

    def wish(self, kind: str, wishes: Wishes) -> None:
        self._wishes[self._key(kind)] = wishes

    def is_stale(self, kind: str) -> bool:
        answered = self._answered.get(self._key(kind))
        return answered is not None and answered.wishes != self.wishes(kind)

    def forget_failure(self, kind: str) -> None:
        """So that it is asked again."""
        answered = self._answered.get(self._key(kind))
        if answered and answered.attachment.error:
            del self._answered[self._key(kind)]

    # Questions

    def _asked(self, kind: str) -> _Open | None:
        key = self._key(kind)
        return next(
            (o for o in self._open.values() if (o.question.program, o.question.kind) == key), None
        )

    def status(self, kind: str) -> str:
        """Why there is nothing to show, or not yet."""
        if (known := self.known(kind)) and not self.is_stale(kind):
            return known.error
        if self._loaded.loading:
            return (
                "It is worked out once the script has stopped." if self._is_script else "Waiting…"
            )
        asked = self._asked(kind)
        return f"{asked.progress if asked and asked.progress else 'Asking JAX'}…"

    def progress(self, kind: str) -> str:
        """Empty unless an answer is on its way, and will take longer than a blink."""
        asked = self._asked(kind)
        return self.status(kind) if asked and (asked.progress or self._loaded.loading) else ""

    @property
    def _is_script(self) -> bool:
        return self._loaded.job is not None and self._loaded.job.is_script

    def ask(self, kind: str) -> Question | None:
        """The question to send, unless it is answered, under way, or must wait for a retrace."""
        job = self._loaded.job
        if job is None or self._loaded.is_retracing or self._asked(kind):
            return None
        if self.known(kind) and not self.is_stale(kind):
            return None
        question = Question(next(self._numbers), kind, job, self._loaded.index, self.wishes(kind))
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
            answered = _Answered(question.wishes, _with_next_step(event.attachment))
            self._answered[question.program, question.kind] = answered

    def cancel(self) -> list[Cancel]:
        cancels = list(map(Cancel, self._open))
        self._open.clear()
        self._wishes = {key: answered.wishes for key, answered in self._answered.items()}
        return cancels

    def forget(self) -> None:
        """The programs have been replaced."""
        self._answered.clear()
        self._wishes.clear()


def _with_next_step(attachment: Attachment) -> Attachment:
    if not attachment.needs_consent:
        return attachment
    key = "v" if attachment.kind == VALUES else "Enter"
    return attachment._replace(error=f"{attachment.error} Press {key} to allow that.")
