"""Saying how far a run has come. It is also where a run that has been cancelled ends."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from jaxpr_tui.program import cancelling
from jaxpr_tui.program.text import counted
from jaxpr_tui.tracing.convert.sources import line_of
from jaxpr_tui.tracing.interpreter.observers import RunningLoop

_INTERVAL = 0.2  # Seconds.


class RunProgress:
    def __init__(self, report: Callable[[str], None]) -> None:
        self.equations = 0
        self._report, self._reported_at = report, time.monotonic()
        self._outermost: RunningLoop | None = None
        self._news = ""

    @contextmanager
    def inside(self, loop: RunningLoop) -> Iterator[None]:
        before, self._outermost = self._outermost, self._outermost or loop
        try:
            yield
        finally:
            self._outermost = before

    def tick(self, equations: int = 0) -> None:
        self.equations += equations
        cancelling.check()
        if time.monotonic() - self._reported_at >= _INTERVAL:
            self.tell()

    def announce(self, text: str) -> None:
        """The first thing that is announced stays."""
        if not self._news:
            self._news = f"{text} "
            self.tell()

    def tell(self) -> None:
        self._reported_at = time.monotonic()
        if (loop := self._outermost) is None:
            self._report(f"{self._news}Running: {counted(self.equations, 'equation')} so far")
            return
        name = f"{loop.equation.primitive.name}{line_of(loop.equation)}"
        length = "" if loop.length is None else f" of {loop.length:,}"
        self._report(f"{self._news}Running the {name}: iteration {loop.iteration:,}{length}")
