"""The source pane: the file, expression and call stack of an equation, and a line's equations."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from functools import partial
from itertools import compress
from typing import Any

from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.matching import with_frame
from jaxpr_tui.analysis.numbers import Equation
from jaxpr_tui.program import read_files
from jaxpr_tui.program.model import Frame, Program
from jaxpr_tui.program.source_text import lines_of, traced_text
from jaxpr_tui.render.code import code_line, with_margin
from jaxpr_tui.render.listing import Matches
from jaxpr_tui.render.spans import SPACE, Click, Line, Span, paragraphs, rule
from jaxpr_tui.view.panes.base import Pane, Viewport
from jaxpr_tui.view.surface import Handler, Hint, SurfaceContext
from jaxpr_tui.view.tasks import Work
from jaxpr_tui.view.tree.explorer import Explorer

_LEXED_WHOLE = 60_000  # Characters. A longer file is coloured line by line, as it comes into view.
_FINDING = "Finding the equations of the line"


def _equations_by_line(lens: Lens) -> dict[int, Counter[int]]:
    """For each file, how many equations have each line anywhere in their stack."""
    counts: defaultdict[int, Counter[int]] = defaultdict(Counter)
    # A generator lets other threads run, which counting in C alone would not.
    stacks = Counter(stack for stack in compress(lens.flat.stacks, lens.shown))
    for stack, number in stacks.items():
        for file, line in {(f.file, f.line) for f in lens.flat.provenance.frames(stack)}:
            counts[file][line] += number
    return dict(counts)


def _line_matches(flat: Flat, place: Frame | None) -> Matches | None:
    if place is None:
        return None
    mask = with_frame(flat, lambda other: (other.file, other.line) == (place.file, place.line))
    name = f"{os.path.basename(flat.program.files[place.file].path)}:{place.line}"
    query = f'file:"{name}"' if " " in name else f"file:{name}"
    return Matches(flat.provenance.short_place(place), mask.ljust(flat.item_count, b"\0"), query)


class SourcePane(Pane):
    """Its entries are the lines of one file: that of the frame at `level` of the call stack."""

    def __init__(self) -> None:
        super().__init__()
        self._frames: list[Frame] = []
        self._level = 0
        self._followed: tuple[Equation | None] | None = None
        self._text, self._remark = "", ""
        self._counted: Lens | None = None
        self._counts: dict[int, Counter[int]] = {}
        self._lines_of_room = 0

    @property
    def size(self) -> int:
        return len(lines_of(self._text)) if self._text else 0

    @property
    def position(self) -> object:
        return self.cursor, self._level

    @property
    def place(self) -> Frame | None:
        if not self._frames:
            return None
        frame = self._frames[self._level]
        return frame._replace(line=self.cursor + 1) if self.size else frame

    def hints(self) -> list[Hint]:
        moves = [Hint("j k", "line"), Hint("enter", "its equations"), Hint("h l", "frame")]
        return [*moves, Hint("e"), Hint("tab")]

    def handlers(self) -> dict[str, Handler]:
        return {
            "h": lambda context: self._show_level(context.explorer.program, self._level + 1),
            "l": lambda context: self._show_level(context.explorer.program, self._level - 1),
            "enter": self._go_to_equations,
        }

    def click(self, context: SurfaceContext, line: int, click: Click | None) -> None:
        if click and click[0] == "point":
            self._show_level(context.explorer.program, int(click[1]))
        else:
            self.point(line)

    def missing(self, explorer: Explorer) -> Work[Any] | None:
        lens = explorer.lens
        if lens is self._counted:
            return None

        def keep(counts: dict[int, Counter[int]]) -> None:
            self._counted, self._counts = lens, counts

        return Work("Counting the equations of each line", partial(_equations_by_line, lens), keep)

    def follow(self, explorer: Explorer) -> None:
        equation, flat = explorer.equation, explorer.flat
        if (equation,) != self._followed:
            self._followed = (equation,)
            stack = 0 if equation is None else flat.stacks[equation]
            self._frames = flat.provenance.frames(stack)
            places = [(frame.file, frame.line) for frame in self._frames]
            line = explorer.line
            is_known = line is not None and (line.file, line.line) in places
            level = places.index((line.file, line.line)) if line and is_known else None
            self._show_level(
                explorer.program, flat.provenance.level(stack) if level is None else level
            )

    def _show_level(self, program: Program, level: int) -> None:
        self._level = max(0, min(level, len(self._frames) - 1))
        if not self._frames:
            self._text = ""
            self._remark = read_files.why_no_line(program)
            if self._followed == (None,):
                self._remark = "There is no equation here."
            self.jump_to(0)
            return
        frame = self._frames[self._level]
        text, self._remark = traced_text(program.files[frame.file])
        self._text = text or ""
        self.jump_to(frame.line - 1)

    def lead(self, context: SurfaceContext) -> None:
        place = self.place if self.size else None
        context.explore(
            lambda it: it.highlight(_line_matches(it.flat, place)), _FINDING, tag="lead"
        )

    def _go_to_equations(self, context: SurfaceContext) -> None:
        place = self.place if self.size else None

        def go(explorer: Explorer) -> None:
            explorer.highlight(_line_matches(explorer.flat, place))
            explorer.go_to_match(0)

        context.jump(go, _FINDING)

    # Drawing

    def fit(self, explorer: Explorer, viewport: Viewport) -> None:
        if viewport.height != self._lines_of_room:
            self._lines_of_room, self._wants_middle = viewport.height, True
        head, stack = self._head(explorer, viewport), self._stack(explorer, viewport)
        code = partial(self._code, viewport)
        self.fit_entries(len(head), code, viewport.height - len(stack))

    def draw(self, explorer: Explorer, viewport: Viewport) -> list[Line]:
        head, stack = self._head(explorer, viewport), self._stack(explorer, viewport)
        room = viewport.height - len(stack)
        lines = self.stacked(head, partial(self._code, viewport), room)
        return lines + [[]] * (room - len(lines)) + stack

    def _head(self, explorer: Explorer, viewport: Viewport) -> list[Line]:
        title = [Span("source", "heading")]
        if self._frames:
            title = self._frame_line(explorer.flat, self._level, "heading")
        if len(self._frames) > 1:
            title.append(Span(f" · frame {self._level + 1} of {len(self._frames)}", "dim"))
        remark = paragraphs(filter(None, [self._remark]), viewport.width, "warning")
        return [viewport.title(title), *remark]

    def _frame_line(self, flat: Flat, level: int, role: str) -> Line:
        frame = self._frames[level]
        return [
            Span(flat.provenance.short_place(frame), role),
            Span(f" in {frame.function}", "dim"),
        ]

    def _stack(self, explorer: Explorer, viewport: Viewport) -> list[Line]:
        height, frames = viewport.height, self._frames
        room = (height - 4) // 2 if viewport.has_focus else (height - 8) // 3
        if len(frames) < 2 or room < 2:
            return []
        first = max(0, min(self._level - room // 2, len(frames) - room))
        lines = [[SPACE, *rule([Span("call stack, innermost first", "dim")], viewport.width - 2)]]
        for level in range(first, min(first + room, len(frames))):
            role = "" if explorer.flat.provenance.is_users(frames[level]) else "dim"
            pointer = Span(" › ", "pointer") if level == self._level else Span("   ")
            line = [pointer, *self._frame_line(explorer.flat, level, role)]
            lines.append([span._replace(click=("point", level)) for span in line])
        return lines

    def _code(self, viewport: Viewport, index: int) -> list[Line]:
        frame, texts = self._frames[self._level], lines_of(self._text)
        if len(self._text) <= _LEXED_WHOLE:
            coloured = viewport.highlight(self._text, "python")[index]
        else:
            coloured = viewport.highlight(texts[index][:1000], "python")[0]
        counts = self._counts.get(frame.file, Counter())
        tally = f"{counts[index + 1]:,}" if counts[index + 1] else ""
        is_cursor = index == self.cursor
        margin = [
            Span("›", "pointer") if is_cursor else SPACE,
            Span(f"{index + 1:>{len(str(len(texts)))}} ", "dim"),
            Span(tally.rjust(len(f"{max(counts.values(), default=0):,}")), "match"),
            Span("│", "rule"),
        ]
        code = code_line(coloured, texts[index], index + 1, frame)
        role = "cursor" if viewport.has_focus else "resting"
        return with_margin(margin, code, viewport.width, role if is_cursor else "", most_lines=4)
