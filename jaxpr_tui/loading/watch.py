"""Noticing that a file was saved. Polling sees an editor that saves by renaming, on any mount."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable

_PAUSE = 0.04  # Seconds.
_Stamp = tuple[int, int, int] | None


def _stamp(path: str) -> _Stamp:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


class FileWatcher:
    def __init__(self) -> None:
        self._stamps: dict[str, _Stamp] = {}
        self._closed = threading.Event()

    def set_waker(self, wake: Callable[[], object]) -> None:
        """It is called from a thread, as soon as `has_changed` has something to say."""

        def look() -> None:
            while not self._closed.wait(_PAUSE):
                if any(_stamp(path) not in (None, it) for path, it in self._stamps.copy().items()):
                    wake()

        threading.Thread(target=look, daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def add(self, paths: Iterable[str], read_after_ns: int) -> None:
        """A file saved while it was being traced counts as changed at once."""
        for path in paths:
            if path not in self._stamps:
                stamp = _stamp(path)
                self._stamps[path] = None if stamp and stamp[0] > read_after_ns else stamp

    def has_changed(self) -> bool:
        now = {path: _stamp(path) for path in self._stamps}
        # A file that is missing is in the middle of a save.
        changed = any(stamp and stamp != self._stamps[path] for path, stamp in now.items())
        self._stamps = now
        return changed
