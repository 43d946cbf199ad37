"""Answering questions one after another, in threads, so that the server can hear of a `Cancel`."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from jaxpr_tui.extension.installed import QUESTIONS
from jaxpr_tui.program import attachments, cancelling, codec
from jaxpr_tui.program.cancelling import Cancellable, Cancelled
from jaxpr_tui.program.errors import NeedsConsent, UserError, crash_report, describe, user_error
from jaxpr_tui.program.model import Attachment
from jaxpr_tui.protocol.messages import Answer, AnswerProgress, Event, Question
from jaxpr_tui.tracing.python import own_work

if TYPE_CHECKING:
    from jaxpr_tui.tracing.kept.kept_trace import KeptTrace

_STACK_BYTES = 256 << 20  # JAX's passes recurse as deeply as the bodies nest.


class Questions:
    def __init__(self, send: Callable[[Event], None]) -> None:
        self._send = send
        self._open: dict[int, Cancellable[Attachment]] = {}
        self._last: threading.Thread | None = None

    def start(self, question: Question, kept: KeptTrace | None) -> None:
        work = self._open[question.id] = Cancellable(lambda: self._answer(question, kept))
        arguments = question, work, self._last
        self._last = threading.Thread(target=self._run, args=arguments, daemon=True)
        usual = threading.stack_size(_STACK_BYTES)
        self._last.start()
        threading.stack_size(usual)

    def cancel(self, number: int) -> None:
        if work := self._open.get(number):
            work.cancel()

    def wait(self) -> None:
        if self._last:
            self._last.join()

    def _run(
        self, question: Question, work: Cancellable[Attachment], before: threading.Thread | None
    ) -> None:
        own_work.claim_thread()
        if before:
            before.join()
        try:
            attachment = work.run()
        except Cancelled:
            attachment = attachments.failed(question.kind, "It was cancelled.")
        except UserError as error:
            attachment = attachments.failed(question.kind, "\n".join(describe(error.failure)))
            attachment = attachment._replace(needs_consent=isinstance(error, NeedsConsent))
        except BaseException as error:  # A thread that died in silence would leave the UI waiting.
            attachment = attachments.failed(question.kind, crash_report(error))
        del self._open[question.id]
        self._send(Answer(question.id, attachment))

    def _answer(self, question: Question, kept: KeptTrace | None) -> Attachment:
        if kept is None:
            reason = "The process that traced this program has ended."
            return attachments.failed(question.kind, reason)
        if joint := kept.joint_answers.get((question.kind, question.request)):
            return joint
        from jaxpr_tui.tracing.jax_compat import self_checks
        from jaxpr_tui.tracing.jax_compat.jaxprs import room_to_recurse

        kind = QUESTIONS[question.kind]
        if reason := self_checks.of_question(question.kind):
            raise user_error(
                f"With this JAX, the {kind.title} cannot be trusted: {reason}.", self_checks.ADVICE
            )
        request = kind.request and kind.request()
        if kind.request and question.request:
            request = codec.decode(kind.request.load(), question.request.encode(), b"")

        def report(text: str) -> None:
            cancelling.check()
            self._send(AnswerProgress(question.id, text))

        with room_to_recurse(len(kept.program.bodies)):
            record = kind.answer(kept, request, question.options, report)
        return attachments.pack(question.kind, record)
