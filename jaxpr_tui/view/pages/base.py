"""Pages in general: a menu, and text to read."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from jaxpr_tui.program.model import Attachment
from jaxpr_tui.render.spans import SPACE, Click, Line, Span, fit, rule
from jaxpr_tui.view.surface import Handler, Hint, Surface, SurfaceContext


class Page(Surface):
    """A head that stays, above entries of any height."""

    title = ""
    has_cursor = True
    needs = ""  # A kind of attachment, which is asked for when the page is opened.
    consults = ""  # A kind of question that it puts again and again, for its own use.
    shows_failure = False  # Whether the error of the trace stays on the screen below it.
    outlives_retrace = False

    def request(self) -> dict[str, Any]:
        """The fields for the question that it consults, which is put whenever they change."""
        return {}

    def take(self, answer: Attachment) -> None:
        """The answer to its request. It may be handed the same one again."""

    def head(self, width: int, height: int) -> list[Line]:
        return []

    def foot_height(self, width: int, height: int) -> int:
        """The lines to keep free below the last entry, while the cursor is on that."""
        return 0

    def entry(self, index: int, width: int) -> list[Line]:
        raise NotImplementedError

    def hints(self) -> list[Hint]:
        return [Hint("j k", "move"), Hint("enter", "choose"), Hint("escape", "back")]

    def handlers(self) -> dict[str, Handler]:
        return {
            "enter": self.enter,
            "space": self.enter,
            "h": lambda _: None,
            "l": lambda _: None,
            "n": lambda context: self.move(context.times),
            "N": lambda context: self.move(-context.times),
        }

    def enter(self, context: SurfaceContext) -> None:
        pass

    def click(self, context: SurfaceContext, line: int, click: Click | None) -> None:
        if self.entry_at(line) == self.cursor:
            self.enter(context)
        else:
            self.point(line)

    def _head(self, width: int, height: int) -> list[Line]:
        return [[], *self.head(width, height)[: max(0, height - 4)]]

    def fit(self, width: int, height: int) -> None:
        head_lines = len(self._head(width, height))
        room = height - (self.foot_height(width, height) if self.cursor >= self.size - 1 else 0)
        self.fit_entries(head_lines, lambda index: self.entry(index, width - 3), room)

    def draw(self, width: int, height: int) -> list[Line]:
        lines = self.stacked(self._head(width, height), partial(self.drawn_entry, width), height)
        title, end = [Span(self.title, "heading")], self.top + self.height
        if self.top or end < self.size:
            title.append(Span(f" · {self.top + 1:,}–{end:,} of {self.size:,}", "dim"))
        return [[SPACE, *rule(title, width - 2, "focus")], *lines[1:]]

    def drawn_entry(self, width: int, index: int) -> list[Line]:
        is_cursor, lines = self.has_cursor and index == self.cursor, []
        for number, line in enumerate(self.entry(index, width - 3)):
            pointer = Span("› ", "pointer") if is_cursor and number == 0 else Span("  ")
            lines.append(fit([pointer, *line], width, "cursor" if is_cursor else ""))
        return lines


class Menu(Page):
    """Each choice is one line, which is written only when it comes into view."""

    def __init__(
        self,
        title: str,
        size: int,
        line: Callable[[int], Line],
        choose: Callable[[SurfaceContext, int], object],
    ) -> None:
        super().__init__()
        self.title, self._size, self._line, self._choose = title, size, line, choose

    @property
    def size(self) -> int:
        return self._size

    def entry(self, index: int, width: int) -> list[Line]:
        return [self._line(index)]

    def enter(self, context: SurfaceContext) -> None:
        if self.size:
            self._choose(context, min(self.cursor, self.size - 1))


class Text(Page):
    """Lines to read. It keeps to their end while they grow, once it has been moved there."""

    has_cursor = False
    outlives_retrace = True

    def __init__(self, title: str, lines: Callable[[int], Sequence[Line]], at_end: bool = False):
        super().__init__()
        self.title, self._write, self._is_at_end = title, lines, at_end
        self._lines: Sequence[Line] = ()

    @property
    def size(self) -> int:
        return len(self._lines or self._write(80))

    def hints(self) -> list[Hint]:
        return [Hint("j k", "scroll"), Hint("space", "next page"), Hint("escape", "back")]

    def handlers(self) -> dict[str, Handler]:
        return super().handlers() | {"space": lambda _: self.move(self.height)}

    def entry(self, index: int, width: int) -> list[Line]:
        return [self._lines[index]]

    def move_to(self, index: int) -> None:
        self._is_at_end = index >= self.size - self.height > 0
        self.cursor = self.top = max(0, min(index, self.size - self.height))

    def scroll(self, by: int) -> None:
        self.move(by)

    def point(self, line: int) -> None:
        pass

    def fit(self, width: int, height: int) -> None:
        self._lines, self.height = self._write(width - 3), height - 1
        last = max(0, self.size - self.height)
        self.cursor = self.top = last if self._is_at_end else min(self.cursor, last)
        super().fit(width, height)
