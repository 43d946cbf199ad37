"""Stepping through two programs on the same inputs, each as far as its reader asks."""

from __future__ import annotations

import queue
import threading
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager

from jaxpr_tui.program.cancelling import Cancelled
from jaxpr_tui.protocol.messages import RunOptions
from jaxpr_tui.tracing.interpreter import fitting
from jaxpr_tui.tracing.interpreter.inputs import Inputs
from jaxpr_tui.tracing.interpreter.observers import Application, Observer
from jaxpr_tui.tracing.interpreter.whole_runs import observe
from jaxpr_tui.tracing.kept.kept_trace import KeptTrace


@contextmanager
def stepping_both(
    first: KeptTrace, second: KeptTrace, options: RunOptions
) -> Iterator[tuple[Iterator[Application], Iterator[Application]]]:
    """An input of the second takes the array of the first's that has its path and its type."""
    fitting.check_runnable(first)
    fitting.check_runnable(second)
    inputs = Inputs(first, options), Inputs(second, options)
    inputs[1].take_from(inputs[0])
    with (
        closing(_applications(first, inputs[0], options)) as of_first,
        closing(_applications(second, inputs[1], options)) as of_second,
    ):
        yield of_first, of_second


class _Handover(Observer):
    """Holds a run up at each equation, until its reader wants the next."""

    def __init__(self) -> None:
        self.news: queue.SimpleQueue[Application | BaseException | None] = queue.SimpleQueue()
        self.goes_on: queue.SimpleQueue[bool] = queue.SimpleQueue()

    def applied(self, application: Application) -> None:
        self.news.put(application)
        if not self.goes_on.get():
            raise Cancelled


def _applications(
    kept: KeptTrace, inputs: Inputs, options: RunOptions
) -> Generator[Application, None, None]:
    """Each run has a thread, since JAX's settings and its mesh belong to a thread."""
    handover = _Handover()

    def run() -> None:
        try:
            observe(kept, options, [handover], lambda _: None, inputs)
            handover.news.put(None)
        except BaseException as error:  # The reader raises it.
            handover.news.put(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        while (news := handover.news.get()) is not None:
            if isinstance(news, BaseException):
                raise news
            yield news
            handover.goes_on.put(True)
    finally:
        handover.goes_on.put(False)
        thread.join()
