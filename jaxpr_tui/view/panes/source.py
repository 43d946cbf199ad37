"""The source pane: the file, expression and call stack of an equation, and a line's equations."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from functools import lru_cache, partial
from itertools import compress

from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.matching import with_frame
from jaxpr_tui.program.model import Frame
from jaxpr_tui.program.source_text import lines_of, traced_text
from jaxpr_tui.render.code import NO_FRAME, code_line, with_margin
from jaxpr_tui.render.spans import (
    SPACE,
    Highlighter,
    Line,
    Span,
    paragraphs,
    rule,
)
from jaxpr_tui.view.scroller import UnevenScroller
from jaxpr_tui.view.tree.explorer import Explorer, Matches

_LEXED_WHOLE = 60_000  # Characters. A longer file is coloured line by line, as it comes into view.


@lru_cache(maxsize=2)
def _equations_by_line(lens: Lens) -> dict[int, Counter[int]]:
    """For each file, how many equations have each line anywhere in their stack."""
    counts: defaultdict[int, Counter[int]] = defaultdict(Counter)
    for stack, number in Counter(compress(lens.flat.stacks, lens.shown)).items():
        for file, line in {(f.file, f.line) for f in lens.flat.provenance.frames(stack)}:
            counts[file][line] += number
    return counts


class SourcePane(UnevenScroller):
    def __init__(self, explorer: Explorer) -> None:
        super().__init__()
        self.explorer = explorer
        self.frames: list[Frame] = []
        self.level = 0
        self._equation: int | None = -1
        self._text, self._remark = "", ""
        self._room = 0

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
        text = None
        self._remark = "There is no equation here." if self._equation is None else NO_FRAME
        if frame := self.frame:
            text, self._remark = traced_text(self.explorer.program.files[frame.file])
        self._text = text or ""
        self.jump_to(frame.line - 1 if frame else 0)

    def line_equations(self) -> Matches | None:
        if (frame := self.frame) is None or not self.size:
            return None
        flat, line = self.explorer.flat, self.cursor + 1
        mask = with_frame(flat, lambda other: (other.file, other.line) == (frame.file, line))
        label = f"{os.path.basename(flat.program.files[frame.file].path)}:{line}"
        query = f'file:"{label}"' if " " in label else f"file:{label}"
        return Matches(label, mask.ljust(flat.item_count, b"\0"), query)

    def draw(self, highlight: Highlighter, width: int, height: int, has_focus: bool) -> list[Line]:
        edge, frame = "focus" if has_focus else "rule", self.frame
        title = self._frame_line(self.level, "heading") if frame else [Span("source", "heading")]
        if len(self.frames) > 1:
            title.append(Span(f" · frame {self.level + 1} of {len(self.frames)}", "dim"))
        lines = [[SPACE, *rule(title, width - 2, edge)]]
        lines += paragraphs(filter(None, [self._remark]), width, "warning")
        stack = self._stack(width, (height - 4) // 2 if has_focus else (height - 8) // 3)
        if height != self._room:
            self._room, self._wants_middle = height, True
        code = partial(self._code, highlight, width, has_focus)
        lines = self.stack(lines, code, height - len(stack))
        return lines + [[]] * (height - len(lines) - len(stack)) + stack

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
            pointer = Span(" › ", "pointer") if level == self.level else Span("   ")
            line = [pointer, *self._frame_line(level, "" if is_users else "dim")]
            lines.append([span._replace(click=("point", level)) for span in line])
        return lines

    def _code(self, highlight: Highlighter, width: int, has_focus: bool, index: int) -> list[Line]:
        frame, texts = self.frames[self.level], lines_of(self._text)
        if len(self._text) <= _LEXED_WHOLE:
            coloured = highlight(self._text, "python")[index]
        else:
            coloured = highlight(texts[index][:1000], "python")[0]
        counts = _equations_by_line(self.explorer.lens).get(frame.file, Counter())
        tally = f"{counts[index + 1]:,}" if counts[index + 1] else ""
        is_cursor = index == self.cursor
        margin = [
            Span("›", "pointer") if is_cursor else SPACE,
            Span(f"{index + 1:>{len(str(len(texts)))}} ", "dim"),
            Span(tally.rjust(len(f"{max(counts.values(), default=0):,}")), "match"),
            Span("│", "rule"),
        ]
        code = code_line(coloured, texts[index], index + 1, frame)
        role = ("cursor" if has_focus else "resting") * is_cursor
        return with_margin(margin, code, width, role, most_lines=4)
