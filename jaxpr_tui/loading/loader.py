"""Where programs come from, as one stream of events: a target, a script, a snapshot or a caller."""

from __future__ import annotations

import os
import queue
import threading
from collections import deque
from collections.abc import Callable, Iterator

from jaxpr_tui.loading.child import Channel, Child
from jaxpr_tui.program import snapshot
from jaxpr_tui.program.errors import UserError, crash_report
from jaxpr_tui.program.model import Failure, Lowering, column
from jaxpr_tui.protocol.messages import (
    Caught,
    Event,
    Finished,
    Job,
    Lower,
    Lowered,
    Notice,
    Output,
    Prepare,
    Request,
    Skipped,
    Uses,
)

_BACKLOG = 256  # Chunks of output. Beyond this the target waits, as it would for a slow terminal.


class Loader:
    """Threads fill the queue. Only the owner's thread calls the methods."""

    def __init__(self, pipes: tuple[int, int] | None = None) -> None:
        self.wake: Callable[[], object] = lambda: None
        self._events: queue.Queue[tuple[int, Event]] = queue.Queue()
        self._room = threading.Semaphore(_BACKLOG)
        self._generation = 0
        self._asked: deque[Request] = deque()
        self._script_has_ended = False
        self._channel = Channel(*pipes, self._listener()) if pipes else None

    @property
    def is_busy(self) -> bool:
        return any(not isinstance(request, Prepare) for request in self._asked)

    @property
    def is_running_script(self) -> bool:
        request = self._asked[0] if self._asked else None
        return isinstance(request, Job) and request.is_script and self._channel is not None

    @property
    def was_stopped(self) -> bool:
        return isinstance(self._channel, Child) and self._channel.was_stopped

    def stop_script(self, number: int) -> None:
        if isinstance(self._channel, Child):
            self._channel.stop(number)

    def _listener(self) -> Callable[[Event], None]:
        generation = self._generation

        def deliver(event: Event) -> None:
            # Once its process is being closed, nobody makes room, and the rest is let through.
            while isinstance(event, Output) and generation == self._generation:
                if self._room.acquire(timeout=0.1):
                    break
            self._events.put((generation, event))
            self.wake()

        return deliver

    def load(self, job: Job, fresh: bool = False) -> None:
        """A process that is kept has the user's modules as they were first imported."""
        if fresh or (self.is_busy and isinstance(self._channel, Child)):
            self.close()
        self._ask(job, job)

    def warm(self, job: Job) -> None:
        if self._channel is None and not (job.is_script or job.is_snapshot):
            self._ask(Prepare(job), job)

    def lower(self, job: Job, program: int) -> None:
        self._ask(Lower(job, program), job)

    def _ask(self, request: Request, job: Job) -> None:
        if isinstance(self._channel, Child) and not self._channel.is_open and not self._asked:
            self.close()
        self._asked.append(request)
        deliver = self._listener()
        if job.is_snapshot:
            threading.Thread(target=_read_snapshot, args=(job.target, deliver), daemon=True).start()
            return
        try:
            self._channel = self._channel or Child(job, deliver)
        except UserError as error:
            deliver(Finished(error.failure))
            return
        self._channel.ask(request)

    def events(self, wait: bool = False) -> Iterator[Event]:
        """Those that have arrived. With `wait`, all until every request is answered."""
        waiting = self._events.qsize()
        while waiting > 0 or (wait and self.is_busy):
            waiting -= 1
            generation, event = self._events.get()
            if isinstance(event, Output):
                self._room.release()
                yield event
            elif generation == self._generation:
                yield from self._answer(event)

    def _answer(self, event: Event) -> Iterator[Event]:
        request = self._asked.popleft() if isinstance(event, Finished) and self._asked else None
        if request is None or isinstance(request, Job):
            self._script_has_ended |= request is not None and request.is_script
            yield event
        elif isinstance(request, Lower) and isinstance(event, Finished) and event.failure:
            yield Lowered(request.program, Lowering("", column(), column(), event.failure.message))

    def close(self, patience: float | None = 0) -> None:
        self._generation += 1
        self._asked.clear()
        channel, self._channel = self._channel, None
        has_ended, self._script_has_ended = self._script_has_ended, False
        if channel:
            channel.close(patience if has_ended else 0)


def _read_snapshot(path: str, deliver: Callable[[Event], None]) -> None:
    deliver(Uses((os.path.abspath(path),)))
    try:
        recording = snapshot.read(path)
    except UserError as error:
        deliver(Finished(error.failure))
        return
    except Exception as error:  # A thread that died in silence would leave the UI waiting.
        deliver(Finished(Failure(crash_report(error))))
        return
    for program in recording.programs:
        deliver(Caught(program))
    deliver(Skipped(recording.hidden, recording.omitted))
    for notice in recording.notices:
        deliver(Notice(notice))
    deliver(Finished(recording.failure))
