"""Work on a whole program, done in threads so that no key waits for it."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Hashable
from typing import Any, Generic, NamedTuple, TypeVar

from jaxpr_tui.program.cancelling import Cancellable, Cancelled

Result = TypeVar("Result")
# Seconds that a key waits for its work, so that a small program never shows a half-made screen.
BLINK = 0.02
_HEAD_START = 0.2  # Seconds that quiet work leaves to the painting of the screen.


class Work(NamedTuple, Generic[Result]):
    """Something slow to work out, and what to do with its result."""

    label: str  # What the screen says while it takes longer than a blink.
    compute: Callable[[], Result]  # In a thread. It must change nothing that another can see.
    finish: Callable[[Result], object]  # Back in the thread of the keys.
    give_up: Callable[[], object] | None = None  # There too, if the user cancels it.
    is_quiet: bool = False  # Whether nobody has asked for it, so that nothing shows it or waits.


class _Task:
    def __init__(self, work: Work[Any]) -> None:
        self.work, self.job = work, Cancellable(work.compute)
        self.started = time.monotonic()
        self.done = threading.Event()
        self.result: Any = None
        self.error: BaseException | None = None

    def run(self, wake: Callable[[], object], delay: float = 0.0) -> None:
        time.sleep(delay)
        try:
            self.result = self.job.run()
        except Cancelled:
            return
        except BaseException as error:  # It is raised again in the thread of the keys.
            self.error = error
        self.done.set()
        if time.monotonic() - self.started >= BLINK:
            wake()


class Tasks:
    """Each piece of work has a tag, and takes the place of any other under that tag.

    Until `use_threads` is called, work is done at once, which suits a command without a screen.
    """

    def __init__(self) -> None:
        self._running: dict[Hashable, _Task] = {}
        self._wake: Callable[[], object] | None = None

    def use_threads(self, wake: Callable[[], object]) -> None:
        self._wake = wake

    def __contains__(self, tag: Hashable) -> bool:
        return tag in self._running

    @property
    def tags(self) -> list[Hashable]:
        return list(self._running)

    @property
    def is_busy(self) -> bool:
        return self.oldest() is not None

    def oldest(self) -> tuple[str, float] | None:
        """The label of the work that has run longest, and its seconds so far."""
        if (
            task := next((it for it in self._running.values() if not it.work.is_quiet), None)
        ) is None:
            return None
        return task.work.label, time.monotonic() - task.started

    def start(self, tag: Hashable, work: Work[Any]) -> None:
        self.drop(tag)
        task = self._running[tag] = _Task(work)
        if self._wake is None:
            task.run(lambda: None)
        else:
            arguments = self._wake, _HEAD_START if work.is_quiet else 0.0
            threading.Thread(target=task.run, args=arguments, daemon=True).start()

    def drop(self, tag: Hashable) -> None:
        if task := self._running.pop(tag, None):
            task.job.cancel()

    def give_up(self) -> None:
        """Cancel everything, as the user has asked."""
        for tag, task in list(self._running.items()):
            self.drop(tag)
            if task.work.give_up:
                task.work.give_up()

    def finish_one(self) -> bool:
        """Hand over a result, if there is one or will be within its blink. Says whether it did."""
        for tag, task in self._running.items():
            patience = 0.0 if task.work.is_quiet else task.started + BLINK - time.monotonic()
            if task.done.wait(max(0.0, patience)):
                del self._running[tag]
                if task.error is not None:
                    raise task.error
                task.work.finish(task.result)
                return True
        return False
