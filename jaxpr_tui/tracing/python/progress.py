"""Telling the UI how far a trace has come, without any help from the thread that makes it."""

from __future__ import annotations

import _thread
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from types import FrameType

from jaxpr_tui.protocol.messages import TraceProgress
from jaxpr_tui.tracing.python import code_owners

_INTERVAL = 0.25  # Seconds.

Send = Callable[[TraceProgress], None]
# From a thread's frames to the equations in its open traces, or None if it has none open.
CountEquations = Callable[[Sequence[FrameType]], int | None]


class TraceSampler:
    """Reports on the traces of any number of threads, until it is stopped."""

    def __init__(self, send: Send, count_equations: CountEquations) -> None:
        self._send, self._count_equations = send, count_equations
        self._reporters: set[_Reporter] = set()
        self._is_stopped = False

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """For the trace that the calling thread makes inside."""
        reporter = _Reporter(self._send, self._count_equations)
        try:
            self._reporters.add(reporter)
            if not self._is_stopped:
                reporter.start()
            yield
        finally:
            reporter.stop()
            self._reporters.discard(reporter)

    def stop(self) -> None:
        """Nothing is sent after this, even about a trace whose thread never comes to its end."""
        self._is_stopped = True
        for reporter in list(self._reporters):
            reporter.stop()


class _Reporter:
    """Samples the stack of one tracing thread, so it also sees a loop that binds nothing.

    Its own thread is unknown to `threading`, and so to a script that counts or joins its threads.
    """

    def __init__(self, send: Send, count_equations: CountEquations) -> None:
        self._send, self._count_equations = send, count_equations
        self._process, self._tracing_thread = os.getpid(), _thread.get_ident()
        self._is_stopped = self._has_reported = False
        self._sending = _thread.allocate_lock()  # So that no report follows the empty one.
        self._wake_up = _thread.allocate_lock()
        self._wake_up.acquire()

    def start(self) -> None:
        with suppress(RuntimeError):  # No thread can be had, and the trace goes unreported.
            _thread.start_new_thread(self._report_until_stopped, ())

    def stop(self) -> None:
        if os.getpid() != self._process:  # A fork has no such thread, and its locks may be held.
            return
        with self._sending:
            if self._is_stopped:
                return
            self._is_stopped = True
            self._wake_up.release()
            if self._has_reported:
                with suppress(Exception):  # The trace itself has not failed.
                    self._send(TraceProgress())

    def _report_until_stopped(self) -> None:
        with suppress(BaseException):  # Python would print it among the script's output.
            while not self._wake_up.acquire(timeout=_INTERVAL):
                progress = self._sample()
                if progress == TraceProgress():  # It would say that the trace has ended.
                    continue
                with self._sending:
                    if not self._is_stopped:
                        self._has_reported = True
                        self._send(progress)

    def _sample(self) -> TraceProgress:
        frames = []
        frame = sys._current_frames().get(self._tracing_thread)
        while frame is not None:
            frames.append(frame)
            frame = frame.f_back
        return TraceProgress(self._count_equations(frames), _innermost_users_line(frames))


def _innermost_users_line(frames: Sequence[FrameType]) -> str:
    for frame in frames:
        path = frame.f_code.co_filename
        # Generated code, such as a dataclass's `__init__`, is in no file that the user could open.
        if path != "<string>" and code_owners.is_users_line(path) and frame.f_lineno:
            return f"{os.path.basename(path)}:{frame.f_lineno}"
    return ""
