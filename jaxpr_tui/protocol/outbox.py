"""The child's end of the pipe to the UI."""

from __future__ import annotations

import _thread
import os
import queue
from contextlib import suppress
from typing import IO

from jaxpr_tui.protocol import messages


class Outbox:
    """A thread does the writing, since a signal's handler could raise in the middle of a message.

    It is unknown to `threading`, and so to a script that counts or joins its threads.
    """

    def __init__(self, pipe: IO[bytes]) -> None:
        self.pipe = pipe
        self._process = os.getpid()
        self._waiting: queue.SimpleQueue[tuple[bytes, _thread.LockType]] = queue.SimpleQueue()
        self._writing = _thread.allocate_lock()

    def send(self, event: messages.Event) -> None:
        """Returns once it is written, since the process may end at any moment."""
        if os.getpid() != self._process:  # A script's forked workers inherit the hooks.
            return
        written = _thread.allocate_lock()
        written.acquire()
        self._waiting.put((messages.packed(event), written))
        _thread.start_new_thread(self._write, ())
        written.acquire()

    def _write(self) -> None:
        with self._writing:
            while not self._waiting.empty():
                data, written = self._waiting.get()
                with suppress(OSError, ValueError):  # The UI has gone, and the guard will end us.
                    self.pipe.write(data)
                    self.pipe.flush()
                written.release()
