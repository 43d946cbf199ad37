"""Work in a thread that can be called off. Both processes need it, and JAX has no part in it."""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

Result = TypeVar("Result")


class Cancelled(BaseException):
    """No `except Exception` in the work holds it up."""


class Cancellable(Generic[Result]):
    """`cancel` raises `Cancelled` in the work at its next bytecode, so the work must be pure.

    That spares every loop a check of its own, and reaches into JAX's as well.
    """

    def __init__(self, work: Callable[[], Result]) -> None:
        self._work = work
        self._lock = threading.Lock()
        self._thread: int | None = None
        self._is_cancelled = False

    def run(self) -> Result:
        """In the thread that is to do the work, which should end with it."""
        try:
            with self._lock:
                if self._is_cancelled:
                    raise Cancelled
                self._thread = threading.get_ident()
            return self._work()
        finally:
            with self._lock:
                self._thread = None

    def cancel(self) -> None:
        with self._lock:
            if self._thread is not None and not self._is_cancelled:
                thread, error = ctypes.c_ulong(self._thread), ctypes.py_object(Cancelled)
                ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, error)
            self._is_cancelled = True
