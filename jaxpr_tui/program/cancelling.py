"""Work in a thread that can be called off. It ends at its next `check`."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

Result = TypeVar("Result")


class Cancelled(BaseException):
    """No `except Exception` in the work holds it up."""


class Cancellable(Generic[Result]):
    def __init__(self, work: Callable[[], Result]) -> None:
        self._work = work
        self.is_cancelled = False

    def run(self) -> Result:
        """In the thread that is to do the work."""
        outer, _thread.work = _thread.work, self
        try:
            check()
            return self._work()
        finally:
            _thread.work = outer

    def cancel(self) -> None:
        self.is_cancelled = True


class _ThisThread(threading.local):
    work: Cancellable[Any] | None = None


_thread = _ThisThread()


def check() -> None:
    """Long work calls this at each equation or chunk. Outside a `Cancellable` it does nothing."""
    if (work := _thread.work) is not None and work.is_cancelled:
        raise Cancelled
