"""The changes to the open program's tree, in the order in which they were asked for."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

from jaxpr_tui.program.errors import UserError
from jaxpr_tui.view.tasks import Tasks, Work
from jaxpr_tui.view.tree.explorer import Explorer

_TASK = "step"


class TreeChange(NamedTuple):
    """One change to an explorer."""

    act: Callable[[Explorer], Any]
    label: str = ""  # Empty for a quick step, whose time does not grow with the program.
    then: Callable[[Any], object] | None = None  # Gets the result of `act`, unless it is refused.
    tag: str = ""  # A later step with the same tag makes this one pointless.
    give_up: Callable[[], object] | None = None


class _Outcome(NamedTuple):
    copy: Explorer
    result: Any
    refusal: UserError | None


class TreeChanges:
    """A slow step runs in a thread, on a copy of the explorer, which then replaces the original.

    A quick step that comes meanwhile acts on the original at once, and again on the copy once
    that has taken over. So keys always answer, and end up where they would have without a wait.
    """

    def __init__(self, tasks: Tasks) -> None:
        self._tasks = tasks
        self._queue: deque[TreeChange] = deque()
        self._running: TreeChange | None = None

    @property
    def is_busy(self) -> bool:
        return self._running is not None or bool(self._queue)

    def add(self, step: TreeChange, explorer: Explorer) -> None:
        if step.tag:
            self.drop(step.tag)
        if step.label:
            self._queue.append(step)
            return
        if self.is_busy:
            self._queue.append(TreeChange(step.act))
        result = step.act(explorer)
        if step.then:
            step.then(result)

    def drop(self, tag: str) -> None:
        self._queue = deque(step for step in self._queue if step.tag != tag)
        if self._running and self._running.tag == tag:
            self._tasks.drop(_TASK)
            self._running = None
            self._forget_replays()

    def _forget_replays(self) -> None:
        """The original stays, and it has had the quick steps already."""
        while self._queue and not self._queue[0].label:
            self._queue.popleft()

    def give_up(self) -> None:
        steps = [self._running, *self._queue] if self._running else list(self._queue)
        self._tasks.drop(_TASK)
        self._running = None
        self._queue.clear()
        for step in steps:
            if step.give_up:
                step.give_up()

    def advance(self, current: Callable[[], Explorer | None]) -> None:
        """Start the next slow step, if none is running. `current` may change between steps."""
        explorer = current()
        if self._running or explorer is None:
            return
        self._forget_replays()
        if not self._queue:
            return
        step = self._running = self._queue.popleft()
        copy = explorer.copy()

        def finish(outcome: _Outcome) -> None:
            self._running = None
            explorer.adopt(outcome.copy)
            try:
                if outcome.refusal:
                    raise outcome.refusal
                if step.then:
                    step.then(outcome.result)
            finally:
                self._replay(current() or explorer)

        self._tasks.start(_TASK, Work(step.label, lambda: _run(step, copy), finish))

    def _replay(self, explorer: Explorer) -> None:
        while self._queue and not self._queue[0].label:
            self._queue.popleft().act(explorer)


def _run(step: TreeChange, copy: Explorer) -> _Outcome:
    result, refusal = None, None
    try:
        result = step.act(copy)
    except UserError as error:  # What it had done by then stands, such as selecting a variable.
        refusal = error.with_traceback(None)
    copy.prepare()
    return _Outcome(copy, result, refusal)
