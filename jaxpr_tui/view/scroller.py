"""A cursor and a window on a list."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

from jaxpr_tui.render.spans import Line

_MARGIN = 2


class Scroller:
    def __init__(self) -> None:
        self.cursor = self.top = 0
        self.height = 20

    @property
    def size(self) -> int:
        raise NotImplementedError

    def move_to(self, index: int) -> None:
        self.cursor = index
        self._keep_in_view()

    def jump_to(self, index: int) -> None:
        """A distant place goes to the middle, where its context shows."""
        if not self.top <= index < self.top + self.height:
            self.top = index - self.height // 2
        self.move_to(index)

    def move(self, by: int) -> None:
        self.move_to(self.cursor + by)

    def turn(self, by: int) -> None:
        """Move the window and the cursor together."""
        self.top += by
        self.move(by)

    def scroll(self, by: int) -> None:
        """Move the window, and the cursor only as far as it must follow."""
        last_top = max(0, self.size - self.height)
        self.top = max(0, min(self.top + by, last_top))
        lowest = self.top + self._margin * (self.top > 0)
        highest = self.top + self.height - 1 - self._margin * (self.top < last_top)
        self.move_to(max(lowest, min(self.cursor, highest)))

    def point(self, line: int) -> None:
        """Move to what was drawn on a line."""
        if line >= 0 and self.top + line < self.size:
            self.move_to(self.top + line)

    def window(self, height: int) -> range:
        self.height = max(1, height)
        self._keep_in_view()
        return range(self.top, min(self.top + height, self.size))

    @property
    def _margin(self) -> int:
        return min(_MARGIN, (self.height - 1) // 3)

    def _keep_in_view(self) -> None:
        size, margin = self.size, self._margin
        self.cursor = max(0, min(self.cursor, size - 1))
        self.top = max(self.cursor + margin + 1 - self.height, min(self.top, self.cursor - margin))
        self.top = max(0, min(self.top, size - self.height))


class UnevenScroller(Scroller):
    """For entries that take any number of lines. `height` counts the entries last drawn."""

    def __init__(self) -> None:
        super().__init__()
        self._drawn: list[int | None] = []
        self._wants_middle = False

    def jump_to(self, index: int) -> None:
        self._wants_middle |= not (self._drawn and self.top <= index < self.top + self.height - 1)
        self.move_to(index)

    def entry_at(self, line: int) -> int | None:
        return self._drawn[line] if 0 <= line < len(self._drawn) else None

    def point(self, line: int) -> None:
        if (index := self.entry_at(line)) is not None:
            self.move_to(index)

    def _keep_in_view(self) -> None:
        self.cursor = max(0, min(self.cursor, self.size - 1))
        self.top = max(0, min(self.top, self.cursor))

    def stack(
        self, head: list[Line], entry: Callable[[int], list[Line]], height: int
    ) -> list[Line]:
        """The head, and below it as many entries as fit, with the cursor's among them."""
        self._keep_in_view()
        entry, room = cache(entry), height - len(head)

        def earliest_top(last: int, lines: int) -> int:
            top = last + 1
            while top > 0 and (lines := lines - len(entry(top - 1))) >= 0:
                top -= 1
            return min(top, last)

        if self.size:
            if self._wants_middle:
                self.top = earliest_top(self.cursor, (room + len(entry(self.cursor))) // 2)
            self.top = max(self.top, earliest_top(self.cursor, room))
            if self.top + room > self.size:
                self.top = min(self.top, earliest_top(self.size - 1, room))
        lines, index = list(head), self.top
        self._drawn, self._wants_middle = [None] * len(head), False
        while index < self.size and len(lines) < height:
            lines += entry(index)
            self._drawn += [index] * len(entry(index))
            index += 1
        self.height = max(1, index - self.top)
        del self._drawn[height:]
        return lines[:height]
