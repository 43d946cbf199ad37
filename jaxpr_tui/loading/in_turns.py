"""Answering a question about two targets, with a process for each that ends before the next."""

from __future__ import annotations

import queue
import threading
from collections.abc import Callable
from functools import partial

from jaxpr_tui.loading.child import Child, Ended
from jaxpr_tui.program import attachments
from jaxpr_tui.program.errors import UserError, crash_report, describe
from jaxpr_tui.program.model import Attachment
from jaxpr_tui.protocol import two_sides
from jaxpr_tui.protocol.messages import Answer, AnswerProgress, Event, Output, Question


class InTurns:
    """A TPU admits one process, and on any device each side then has all of the memory."""

    def __init__(self, question: Question, deliver: Callable[[Event], None]) -> None:
        self._question, self._deliver = question, deliver
        self._events: queue.SimpleQueue[Event | Ended] = queue.SimpleQueue()
        self._is_cancelled = False
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def cancel(self, is_awaited: bool = False) -> None:
        """If it is awaited, its process and its files have gone when this returns."""
        self._is_cancelled = True
        self._events.put(Ended(None))
        if is_awaited:
            self._thread.join()

    def _run(self) -> None:
        question = self._question
        try:
            found = two_sides.answer(question, partial(self._ask, "OLD"), partial(self._ask, "NEW"))
        except UserError as error:
            found = attachments.failed(question.kind, "\n".join(describe(error.failure)))
        except Exception as error:  # A thread that died in silence would leave the UI waiting.
            found = attachments.failed(question.kind, crash_report(error))
        self._deliver(Answer(question.id, found))

    def _ask(self, word: str, question: Question) -> Attachment:
        events = self._events = queue.SimpleQueue()
        if self._is_cancelled:
            return attachments.failed(question.kind, "It was cancelled.")
        self._deliver(AnswerProgress(question.id, f"Tracing {word}"))
        child, printed = Child(question.job, events.put), []
        try:
            child.send(question)
            while not isinstance(event := events.get(), Answer | Ended):
                if isinstance(event, AnswerProgress):
                    self._deliver(event._replace(text=f"{word}: {event.text}"))
                elif isinstance(event, Output):
                    printed.append(event)
        finally:
            child.close(is_awaited=True, patience=0)
        # NEW has printed the same when it was first traced.
        for output in printed if word == "OLD" or isinstance(event, Ended) else ():
            self._deliver(output)
        if isinstance(event, Answer):
            return event.attachment
        reason = event.failure.message if event.failure else "Its process has ended."
        return attachments.failed(question.kind, reason)
