"""The source pane: the file, expression and call stack of an equation, and a line's equations."""

from __future__ import annotations

import os
from collections import Counter
from functools import lru_cache
from itertools import compress

from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.matching import with_frame
from jaxpr_tui.program.model import Frame
from jaxpr_tui.program.source_text import lines_of, traced_text
from jaxpr_tui.view.code import code_line, expression_range
from jaxpr_tui.view.explorer import Explorer, Found
from jaxpr_tui.view.scroller import Scroller
from jaxpr_tui.view.spans import (
    SPACE,
    Highlighter,
    Line,
    Span,
    fit,
    from_character,
    paragraphs,
    rule,
)

_LEXED_WHOLE = 60_000  # Characters. A longer file is coloured line by line, as it comes into view.


@lru_cache(maxsize=2)
def _equations_by_line(lens: Lens) -> Counter[tuple[int, int]]:
    counts: Counter[tuple[int, int]] = Counter()
    for stack, number in Counter(compress(lens.flat.stacks, lens.shown)).items():
        lines = {(frame.file, frame.line) for frame in lens.flat.provenance.frames(stack)}
        counts.update(dict.fromkeys(lines, number))
    return counts


class SourcePane(Scroller):
    def __init__(self, explorer: Explorer) -> None:
        super().__init__()
        self.explorer = explorer
        self.frames: list[Frame] = []
        self.level = 0
        self._equation: int | None = -1
        self._text, self._remark = "", ""
        self._above = 1

    @property
    def size(self) -> int:
        return len(lines_of(self._text)) if self._text else 0

    @property
    def frame(self) -> Frame | None:
        return self.frames[self.level] if self.frames else None

    def follow(self) -> None:
        equation, flat = self.explorer.equation, self.explorer.flat
        if equation != self._equation:
            self._equation = equation
            stack = 0 if equation is None else flat.stacks[equation]
            self.frames = flat.provenance.frames(stack)
            self.show_level(flat.provenance.level(stack))

    def show_level(self, level: int) -> None:
        self.level = max(0, min(level, len(self.frames) - 1))
        text, self._remark = None, "JAX recorded no frame outside itself."
        if frame := self.frame:
            text, self._remark = traced_text(self.explorer.program.files[frame.file])
        self._text = text or ""
        self.jump_to(frame.line - 1 if frame else 0)

    def point(self, line: int) -> None:
        if 0 <= line - self._above < self.height:
            super().point(line - self._above)

    def line_equations(self) -> Found | None:
        if (frame := self.frame) is None or not self.size:
            return None
        flat, line = self.explorer.flat, self.cursor + 1
        mask = with_frame(flat, lambda other: (other.file, other.line) == (frame.file, line))
        label = f"{os.path.basename(flat.program.files[frame.file].path)}:{line}"
        query = f'file:"{label}"' if " " in label else f"file:{label}"
        return Found(label, mask.ljust(flat.item_count, b"\0"), query)

    def draw(self, highlight: Highlighter, width: int, height: int, has_focus: bool) -> list[Line]:
        edge, frame = "focus" if has_focus else "rule", self.frame
        title = self._frame_line(self.level, "heading") if frame else [Span("source", "heading")]
        if len(self.frames) > 1:
            title.append(Span(f" · frame {self.level + 1} of {len(self.frames)}", "dim"))
        lines = [[SPACE, *rule(title, width - 2, edge)]]
        lines += paragraphs(filter(None, [self._remark]), width, "warning")
        self._above = len(lines)
        stack = self._stack(width, (height - 4) // 2 if has_focus else (height - 8) // 3)
        room = height - len(lines) - len(stack)
        if room != self.height:
            self.height = max(1, room)
            self.top = self.cursor - room // 2
        code = self._code(frame, highlight, width, room, has_focus) if frame and self.size else []
        return lines + code + [[]] * (room - len(code)) + stack

    def _frame_line(self, level: int, role: str) -> Line:
        frame = self.frames[level]
        name = os.path.basename(self.explorer.program.files[frame.file].path)
        return [Span(f"{name}:{frame.line}", role), Span(f" in {frame.function}", "dim")]

    def _stack(self, width: int, room: int) -> list[Line]:
        if len(self.frames) < 2 or room < 2:
            return []
        first = max(0, min(self.level - room // 2, len(self.frames) - room))
        lines = [[SPACE, *rule([Span("call stack, innermost first", "dim")], width - 2)]]
        for level in range(first, min(first + room, len(self.frames))):
            is_users = self.explorer.flat.provenance.is_users(self.frames[level])
            pointer = Span(" › " if level == self.level else "   ", "pointer")
            line = [pointer, *self._frame_line(level, "" if is_users else "dim")]
            lines.append([span._replace(click=("point", level)) for span in line])
        return lines

    def _code(
        self, frame: Frame, highlight: Highlighter, width: int, height: int, has_focus: bool
    ) -> list[Line]:
        texts, counts = lines_of(self._text), _equations_by_line(self.explorer.lens)
        whole = highlight(self._text, "python") if len(self._text) <= _LEXED_WHOLE else None
        window, digits = self.window(height), len(str(len(texts)))
        tallies = [f"{n:,}" if (n := counts[frame.file, index + 1]) else "" for index in window]
        room = max(map(len, tallies), default=0)
        shift = 0
        if frame.line - 1 in window and not has_focus:
            start, end = expression_range(texts[frame.line - 1], frame.line, frame)
            shift = max(0, min(start - 4, end - (width - digits - room - 6)))
        lines = []
        for index, tally in zip(window, tallies, strict=True):
            coloured = whole[index] if whole else highlight(texts[index][:1000], "python")[0]
            code = code_line(coloured, texts[index], index + 1, frame)
            is_cursor = index == self.cursor
            margin = [
                Span("›" if is_cursor else " ", "pointer"),
                Span(f"{index + 1:>{digits}} ", "dim"),
                Span(f"{tally:>{room}}", "match"),
                Span("│", "rule"),
            ]
            role = ("cursor" if has_focus else "resting") * is_cursor
            lines.append(
                fit(margin + from_character(code, shift * bool(texts[index])), width, role)
            )
        return lines
