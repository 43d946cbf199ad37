"""Pages, which take the place of the tree for a while."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import chain, repeat
from typing import NamedTuple

from jaxpr_tui.render.spans import SPACE, Line, Span, fit, rule
from jaxpr_tui.view.scroller import UnevenScroller

Hints = list[tuple[str, str]]  # Keys, and what they do.


class Page(UnevenScroller):
    """A head that stays, above entries of any height."""

    title = ""
    has_cursor = True

    def head(self, width: int, height: int) -> list[Line]:
        return []

    def entry(self, index: int, width: int) -> list[Line]:
        raise NotImplementedError

    def hints(self) -> Hints:
        return [("j k", "move"), ("Enter", "choose"), ("Esc", "back")]

    def enter(self) -> None:
        pass

    def toggle(self) -> None:
        self.enter()

    def sideways(self, step: int) -> None:
        pass

    def step(self, step: int) -> None:
        self.move(step)

    def point(self, line: int) -> None:
        if self.entry_at(line) == self.cursor:
            self.enter()
        else:
            super().point(line)

    def draw(self, width: int, height: int) -> list[Line]:
        def entry(index: int) -> list[Line]:
            is_cursor = self.has_cursor and index == self.cursor
            pointers = chain(["› "] * is_cursor, repeat("  "))
            return [
                fit(
                    [Span(pointer, "pointer" * (pointer != "  ")), *line],
                    width,
                    "cursor" * is_cursor,
                )
                for line, pointer in zip(self.entry(index, width - 3), pointers, strict=False)
            ]

        lines = self.stack([[], *self.head(width, height)[: max(0, height - 4)]], entry, height)
        title, end = [Span(self.title, "heading")], self.top + self.height
        if self.top or end < self.size:
            title.append(Span(f" · {self.top + 1:,}–{end:,} of {self.size:,}", "dim"))
        return [[SPACE, *rule(title, width - 2, "focus")], *lines[1:]]


class Choice(NamedTuple):
    lines: Callable[[int], list[Line]]  # For a width.
    choose: Callable[[], object]


class Menu(Page):
    def __init__(self, title: str, choices: Sequence[Choice]) -> None:
        super().__init__()
        self.title, self.choices = title, choices

    @property
    def size(self) -> int:
        return len(self.choices)

    def entry(self, index: int, width: int) -> list[Line]:
        return self.choices[index].lines(width)

    def enter(self) -> None:
        if self.choices:
            self.choices[min(self.cursor, self.size - 1)].choose()


def choice(line: Line, choose: Callable[[], object]) -> Choice:
    return Choice(lambda _: [line], choose)


class Text(Page):
    """Lines to read. It keeps to their end while they grow, once it has been moved there."""

    has_cursor = False

    def __init__(self, title: str, lines: Callable[[int], Sequence[Line]], at_end: bool = False):
        super().__init__()
        self.title, self._write, self._is_at_end = title, lines, at_end
        self._lines: Sequence[Line] = lines(80)

    @property
    def size(self) -> int:
        return len(self._lines)

    def hints(self) -> Hints:
        return [("j k", "scroll"), ("Space", "next page"), ("Esc", "back")]

    def entry(self, index: int, width: int) -> list[Line]:
        return [self._lines[index]]

    def move_to(self, index: int) -> None:
        self._is_at_end = index >= self.size - self.height > 0
        self.cursor = self.top = max(0, min(index, self.size - self.height))

    def scroll(self, by: int) -> None:
        self.move(by)

    def toggle(self) -> None:
        self.move(self.height)

    def point(self, line: int) -> None:
        pass

    def draw(self, width: int, height: int) -> list[Line]:
        self._lines, self.height = self._write(width - 3), height - 1
        last = max(0, self.size - self.height)
        self.cursor = self.top = last if self._is_at_end else min(self.cursor, last)
        return super().draw(width, height)
