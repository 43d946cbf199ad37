"""The last lines that a target or a script has printed."""

from __future__ import annotations

from collections import deque

from jaxpr_tui.program.limits import MAX_LOG_LINES
from jaxpr_tui.program.text import without_colours

_LONGEST_LINE = 2000


class Log:
    """`version` grows with every addition."""

    def __init__(self) -> None:
        self.version = 0
        self._lines: deque[str] = deque(maxlen=MAX_LOG_LINES)
        self._unfinished = ""
        self._finished = 0

    @property
    def count(self) -> int:
        return self._finished + 1 if self._unfinished else self._finished

    def add(self, text: str) -> None:
        *finished, rest = (self._unfinished + text).split("\n")
        self._lines.extend(map(_as_seen, finished))
        self._finished += len(finished)
        self.version += 1
        self._unfinished = rest[rest.rstrip("\r").rfind("\r") + 1 :][: 2 * _LONGEST_LINE]

    def last(self) -> str:
        return _as_seen(self._unfinished) or (self._lines[-1] if self._lines else "")

    def lines(self) -> list[str]:
        dropped = self._finished - len(self._lines)
        notice = [f"… {dropped:,} earlier lines are not kept"] if dropped else []
        unfinished = [_as_seen(self._unfinished)] if self._unfinished else []
        return [*notice, *self._lines, *unfinished]


def _as_seen(line: str) -> str:
    """A progress bar draws over itself, and only its last state counts."""
    line = without_colours(line.rstrip("\r").rpartition("\r")[2]).expandtabs(4)
    return line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}…"
