"""A cursor and a window on a list."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

from jaxpr_tui.render.spans import Line

_MARGIN = 2


class Scroller:
    """For entries of one line each. `height` is how many the window holds."""

    def __init__(self) -> None:
        self.cursor = self.top = 0
        self.height = 20

    @property
    def size(self) -> int:
        raise NotImplementedError

    @property
    def window(self) -> range:
        return range(self.top, min(self.top + self.height, self.size))

    def resize(self, height: int) -> None:
        self.height = max(1, height)
        self._keep_in_view()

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

    def turn(self, pages: float, times: int = 1) -> None:
        """Move the window and the cursor together."""
        by = int(pages * max(self.height, 2)) * times
        self.top += by
        self.move(by)

    def scroll(self, by: int) -> None:
        """Move the window, and the cursor only as far as it must follow."""
        last_top = max(0, self.size - self.height)
        self.top = max(0, min(self.top + by, last_top))
        lowest, highest = self.top, self.top + self.height - 1
        if self.top > 0:
            lowest += self._margin
        if self.top < last_top:
            highest -= self._margin
        self.move_to(max(lowest, min(self.cursor, highest)))

    def point(self, line: int) -> None:
        """Move to what is drawn on a line."""
        if line >= 0 and self.top + line < self.size:
            self.move_to(self.top + line)

    @property
    def _margin(self) -> int:
        return min(_MARGIN, (self.height - 1) // 3)

    def _keep_in_view(self) -> None:
        size, margin = self.size, self._margin
        self.cursor = max(0, min(self.cursor, size - 1))
        self.top = max(self.cursor + margin + 1 - self.height, min(self.top, self.cursor - margin))
        self.top = max(0, min(self.top, size - self.height))


class UnevenScroller(Scroller):
    """For entries that take any number of lines, below a head that stays."""

    def __init__(self) -> None:
        super().__init__()
        self._entry_by_line: list[int | None] = []
        self._wants_middle = False

    def jump_to(self, index: int) -> None:
        if not (self._entry_by_line and self.top <= index < self.top + self.height - 1):
            self._wants_middle = True
        self.move_to(index)

    def entry_at(self, line: int) -> int | None:
        return self._entry_by_line[line] if 0 <= line < len(self._entry_by_line) else None

    def point(self, line: int) -> None:
        if (index := self.entry_at(line)) is not None:
            self.move_to(index)

    def _keep_in_view(self) -> None:
        self.cursor = max(0, min(self.cursor, self.size - 1))
        self.top = max(0, min(self.top, self.cursor))

    def fit_entries(self, head_lines: int, entry: Callable[[int], list[Line]], lines: int) -> None:
        """Choose the entries that go below the head, with the cursor's among them."""
        self._keep_in_view()
        length, room = cache(lambda index: len(entry(index))), lines - head_lines

        def earliest_top(last: int, spare: int) -> int:
            top = last + 1
            while top > 0 and length(top - 1) <= spare:
                top -= 1
                spare -= length(top)
            return min(top, last)

        if self.size:
            if self._wants_middle:
                self.top = earliest_top(self.cursor, (room + length(self.cursor)) // 2)
            self.top = max(self.top, earliest_top(self.cursor, room))
            if self.top + room > self.size:
                self.top = min(self.top, earliest_top(self.size - 1, room))
        by_line: list[int | None] = [None] * head_lines
        index = self.top
        while index < self.size and len(by_line) < lines:
            by_line += [index] * length(index)
            index += 1
        self._entry_by_line, self._wants_middle = by_line[:lines], False
        self.height = max(1, index - self.top)

    def stacked(
        self, head: list[Line], entry: Callable[[int], list[Line]], lines: int
    ) -> list[Line]:
        return [*head, *(line for index in self.window for line in entry(index))][:lines]
