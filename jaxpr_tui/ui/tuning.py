"""Tuning Python so that a thread at work on a large program makes no key late."""

from __future__ import annotations

import ctypes
import gc
import sys

# A key passes the interpreter's lock between threads several times, and waits this long for each.
_SWITCH_INTERVAL = 0.0005
_NEVER = 1 << 30
_MANY_COLLECTIONS = 20  # Of the middle generation, which is about 150,000 new objects.
_M_ARENA_MAX = -8  # From glibc's malloc.h.


def share_one_heap() -> None:
    """glibc gives each thread a heap of its own, and each would keep the room for a program.

    It must be called before the first thread starts.
    """
    if configure := getattr(ctypes.CDLL(None), "mallopt", None):  # macOS has none.
        configure(_M_ARENA_MAX, 1)


class PythonTuning:
    """A full collection would stop every thread for as long as it takes to walk the program."""

    def __init__(self) -> None:
        self._is_busy = self._has_frozen = False
        self._usual_interval, self._usual_thresholds = sys.getswitchinterval(), gc.get_threshold()

    def follow(self, is_busy: bool) -> None:
        if is_busy == self._is_busy:
            return
        self._is_busy = is_busy
        if is_busy:
            sys.setswitchinterval(_SWITCH_INTERVAL)
            gc.set_threshold(*self._usual_thresholds[:2], _NEVER)
        else:
            self._freeze_if_many()
            sys.setswitchinterval(self._usual_interval)
            gc.set_threshold(*self._usual_thresholds)

    def _freeze_if_many(self) -> None:
        """Nothing of a program lies in a cycle, so it is freed even though it is frozen.

        Textual's garbage does, and is then lost. So this is only for start-up and for large work.
        """
        if not self._has_frozen or gc.get_count()[2] > _MANY_COLLECTIONS:
            self._has_frozen = True
            gc.collect(1)
            gc.freeze()
