"""Where programs come from, as one stream of events: a target, a script, a file or a caller."""

from __future__ import annotations

import os
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator

from jaxpr_tui.loading.child import Channel, Child, Ended
from jaxpr_tui.loading.in_turns import InTurns
from jaxpr_tui.loading.spares import Spares
from jaxpr_tui.program import attachments
from jaxpr_tui.program.errors import UserError, crash_report
from jaxpr_tui.program.model import Failure
from jaxpr_tui.protocol.job import Job
from jaxpr_tui.protocol.messages import (
    Answer,
    Cancel,
    Event,
    Finished,
    Imported,
    Output,
    Prepare,
    Question,
    Unfit,
    Uses,
)

_BACKLOG = 256  # Chunks of output. Beyond this the target waits, as it would for a slow terminal.
_CANCEL_PATIENCE = 2.0  # Seconds, after which an answer that is stuck in C costs its process.


class Loader:
    """Threads fill the queue. Only the owner's thread calls the methods."""

    def __init__(self, pipes: tuple[int, int] | None = None) -> None:
        self._wake: Callable[[], object] = lambda: None
        self._events: queue.Queue[tuple[int, Event | Ended]] = queue.Queue()
        self._room = threading.Semaphore(_BACKLOG)
        self._generation = 0  # Counts processes, so that the events of an earlier one are dropped.
        self._jobs: deque[Job | Prepare] = deque()
        self._questions: dict[int, Question] = {}
        self._cancelled_at: dict[int, float] = {}
        self._in_turns: dict[int, InTurns] = {}  # By the id of a question about two programs.
        self._script_has_ended = False
        self._spares: Spares | None = None
        self._last_job: Job | None = None  # The one that the process was last asked about.
        self._channel = Channel(*pipes, self._listener()) if pipes else None

    def set_waker(self, wake: Callable[[], object]) -> None:
        self._wake = wake

    def use_spares(self, spares: Spares) -> None:
        self._spares = spares

    @property
    def is_busy(self) -> bool:
        return bool(self._questions) or any(isinstance(request, Job) for request in self._jobs)

    @property
    def is_running_script(self) -> bool:
        request = self._jobs[0] if self._jobs else None
        return bool(isinstance(request, Job) and request.script and self._channel)

    @property
    def was_stopped(self) -> bool:
        return isinstance(self._channel, Child) and self._channel.was_stopped

    def stop_script(self, number: int) -> None:
        if isinstance(self._channel, Child):
            self._channel.stop(number)

    def _listener(self) -> Callable[[Event | Ended], None]:
        generation = self._generation

        def deliver(event: Event | Ended) -> None:
            # Once its process is being closed, nobody makes room, and the rest is let through.
            while isinstance(event, Output) and generation == self._generation:
                if self._room.acquire(timeout=0.1):
                    break
            self._events.put((generation, event))
            self._wake()

        return deliver

    # Requests

    def load(self, job: Job, fresh: bool = False) -> None:
        """A process that is kept has the user's modules as they were first imported."""
        is_occupied = self.is_busy or bool(self._cancelled_at)
        if fresh or (is_occupied and isinstance(self._channel, Child)):
            self._end_process(is_awaited=False)
        self._jobs.append(job)
        if job.file:
            arguments = job.file.path, self._listener()
            threading.Thread(target=_read_file, args=arguments, daemon=True).start()
        else:
            self._send(job, job)

    def warm(self, job: Job) -> None:
        if self._channel is None and job.target:
            self._jobs.append(Prepare(job))
            self._send(Prepare(job), job)

    def ask(self, question: Question) -> None:
        if question.earlier and not self.is_busy:  # It would hold the device, and its memory.
            self._end_process(is_awaited=False)
        self._questions[question.id] = question
        if question.earlier:
            self._in_turns[question.id] = InTurns(question, self._listener())
        else:
            self._send(question, question.job)

    def cancel(self, number: int) -> None:
        """No answer to this question will be passed on."""
        if in_turns := self._in_turns.get(number):
            self._questions.pop(number, None)
            in_turns.cancel()
        elif self._questions.pop(number, None) and self._channel:
            self._cancelled_at[number] = time.monotonic()
            self._channel.send(Cancel(number))

    def _send(self, request: Job | Prepare | Question, job: Job) -> None:
        try:
            if self._channel is None and self._spares:
                self._channel = self._spares.take(job, self._listener())
            self._channel = self._channel or Child(job, self._listener())
            self._last_job = job
        except UserError as error:
            self._listener()(Ended(error.failure))
        else:
            self._channel.send(request)

    # Events

    def events(self, wait: bool = False) -> Iterator[Event]:
        """Those that have arrived. With `wait`, all until every request is answered."""
        self._end_stuck_process()
        waiting = self._events.qsize()
        while waiting > 0 or (wait and self.is_busy):
            waiting -= 1
            generation, event = self._events.get()
            if isinstance(event, Output):
                self._room.release()
                yield event
            elif generation == self._generation:
                yield from self._passed_on(event)

    def _end_stuck_process(self) -> None:
        if self.is_running_script:  # It reads no request until the script has stopped.
            self._cancelled_at = dict.fromkeys(self._cancelled_at, time.monotonic())
        since = min(self._cancelled_at.values(), default=time.monotonic())
        if time.monotonic() - since > _CANCEL_PATIENCE and isinstance(self._channel, Child):
            others = list(self._questions.values())
            self._end_process(is_awaited=False)
            for question in others:
                self.ask(question)

    def _passed_on(self, event: Event | Ended) -> list[Event]:
        if isinstance(event, Ended):
            return self._after_end(event.failure)
        if isinstance(event, Imported | Unfit) and self._spares and self._last_job:
            self._spares.learn(self._last_job, event)
        if isinstance(event, Unfit):
            self._start_anew()
            return []
        if isinstance(event, Answer):
            self._cancelled_at.pop(event.id, None)
            self._in_turns.pop(event.id, None)
            return [event] if self._questions.pop(event.id, None) else []
        if isinstance(event, Finished):
            request = self._jobs.popleft()
            if isinstance(request, Prepare):
                return []
            self._script_has_ended = request.script is not None
        return [event]

    def _start_anew(self) -> None:
        """A process without any library gets what the spare one has not done."""
        requests, questions = list(self._jobs), list(self._questions.values())
        self._end_process(is_awaited=False)
        if self._spares:
            self._spares.close()
        for request in requests:
            self._jobs.append(request)
            self._send(request, request.job if isinstance(request, Prepare) else request)
        for question in questions:
            self.ask(question)

    def _after_end(self, failure: Failure | None) -> list[Event]:
        """The process has gone, and whatever it still owed has failed."""
        owed: list[Event] = [Finished(failure) for job in self._jobs if isinstance(job, Job)]
        reason = failure.message if failure else "The process that traced this program has ended."
        for number, question in self._questions.items():
            owed.append(Answer(number, attachments.failed(question.kind, reason)))
        self.close()
        return owed

    def close(self, patience: float | None = 0) -> None:
        """With patience, the process of a script that has ended gets to exit by itself."""
        self._end_process(is_awaited=True, patience=patience if self._script_has_ended else 0)

    def _end_process(self, is_awaited: bool, patience: float | None = 0) -> None:
        """A large process takes a while to go, which a key must not wait for."""
        self._generation += 1
        self._jobs.clear()
        self._questions.clear()
        self._cancelled_at.clear()
        while self._in_turns:
            self._in_turns.popitem()[1].cancel(is_awaited)
        channel, self._channel, self._script_has_ended = self._channel, None, False
        if channel:
            channel.close(is_awaited, patience)


def _read_file(path: str, deliver: Callable[[Event], None]) -> None:
    from jaxpr_tui.loading.files import opening

    deliver(Uses((os.path.abspath(path),)))
    try:
        for event in opening.events(path):
            deliver(event)
    except Exception as error:  # A thread that died in silence would leave the UI waiting.
        deliver(Finished(Failure(crash_report(error))))
