"""Hearing that another rank has stopped. Once that has gone, JAX aborts this one unflushed."""

from __future__ import annotations

import _thread
import time
from collections.abc import Callable

from jaxpr_tui.tracing.jax_compat import ranks

_TOPIC = "stop"
_INTERVAL = 1.0  # Seconds. Every rank of the job asks the one coordinator.


def announce(patience: float) -> None:
    """The others have so many seconds to stop by themselves."""
    ranks.tell(_TOPIC, patience)


class StopListener:
    """Calls `end` with the rank that has stopped, unless the script comes to an end of its own.

    Its thread is unknown to `threading`, and so to a script that joins its threads.
    """

    def __init__(self, end: Callable[[int], None]) -> None:
        self._end = end
        self._lock = _thread.allocate_lock()  # JAX must not disconnect in the middle of a request.
        self._is_listening, self._has_taken_over = True, False
        self._thread = _thread.start_new_thread(self._listen, ())

    def stand_down(self) -> None:
        """For a thread that is about to end the script. It never returns if it comes too late."""
        with self._lock:
            self._is_listening = False
        if self._has_taken_over and _thread.get_ident() != self._thread:
            while True:
                time.sleep(3600)

    def _listen(self) -> None:
        while not (stopped := self._heard()):
            if not self._is_listening:
                return
            time.sleep(_INTERVAL)
        time.sleep(min(stopped.values()))
        with self._lock:
            self._has_taken_over, self._is_listening = self._is_listening, False
        if self._has_taken_over:
            self._end(min(stopped))

    def _heard(self) -> dict[int, float]:
        with self._lock:
            try:
                return ranks.heard(_TOPIC) if self._is_listening else {}
            except RuntimeError:  # The coordinator has gone, which JAX itself will report.
                return {}
