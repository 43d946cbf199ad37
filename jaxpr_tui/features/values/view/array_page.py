"""One array: a heat map of two of its axes, and the numbers around the cursor."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Value
from jaxpr_tui.features.values.analysis.computed import computed
from jaxpr_tui.features.values.record import array_view
from jaxpr_tui.features.values.record.array_view import ArrayView, Window
from jaxpr_tui.features.values.render import array_picture, value_notes
from jaxpr_tui.program import attachments
from jaxpr_tui.program.errors import user_error
from jaxpr_tui.program.model import Attachment
from jaxpr_tui.render.spans import DOT, SPACE, Line, Span, joined, paragraphs, rule
from jaxpr_tui.view.pages.base import Page
from jaxpr_tui.view.surface import Handler, Hint, SurfaceContext

_MARGINS = 20, 16  # A cursor that comes so near to the edge of the known numbers asks for more.
_FRAME = 7  # The lines that are neither heat map nor numbers.


class ArrayPage(Page):
    consults = array_view.KIND

    def __init__(self, lens: Lens, value: Value) -> None:
        super().__init__()
        flat, found = lens.flat, computed(lens)
        site, aval, item = flat.site_of_value(value), flat.aval(value), flat.item_of_value(value)
        reading = found.reading(value)
        assert reading is not None
        self._shape = tuple(map(int, aval.shape or ()))
        self._has_shards = reading.size > math.prod(self._shape)
        if self._has_shards:
            self._shape = (reading.size // math.prod(self._shape), *self._shape)
        self._alarms = value_notes.alarms(reading.nans, reading.infs, bool(found.harmful[item]))
        self.title = f"{flat.name(value)}:{aval.text}"
        self._header = value_notes.header(lens, item)
        loops = map(flat.place_of, found.loops_around(item))
        self._trips = tuple(zip(loops, found.shown_trips(item), strict=True))
        # The last two axes that have anything to show.
        rank = len(self._shape)
        chosen = sorted(sorted(range(rank), key=lambda axis: self._shape[axis] > 1)[-2:])
        down, across = [None, None, *chosen][-2:]
        place = flat.place_of(site.holder), flat.call_of(site), value - site.first_value
        self._window = Window(*place, (down, across), (0,) * rank, (8, 64))
        self._asked = self._window
        self._other = next(iter(self._others), None)  # The axis that { and } move along.
        self._answer: Attachment | None = None
        self._view: ArrayView | None = None
        self._number_rows = 1

    @property
    def size(self) -> int:
        return 0

    @property
    def _others(self) -> list[int]:
        return [axis for axis in range(len(self._shape)) if axis not in self._window.axes]

    # The tracing process has the array

    def request(self) -> dict[str, Any]:
        return {"iterations": self._trips, "window": self._asked}

    def take(self, answer: Attachment) -> None:
        if answer is not self._answer:
            self._answer, self._view = answer, None if answer.error else attachments.unpack(answer)
        if self._view and self._window.seek:
            self._window = self._asked = self._view.window

    def _change(self, window: Window) -> None:
        self._window = window
        steps = [
            0 if axis is None else abs(window.cursor[axis] - self._asked.cursor[axis])
            for axis in window.axes
        ]
        is_near = all(step <= margin for step, margin in zip(steps, _MARGINS, strict=True))
        if window.seek or not (is_near and array_picture.is_same_plane(window, self._asked)):
            self._asked = window

    # Keys

    def hints(self) -> list[Hint]:
        hints = [Hint("h j k l", "move")]
        if self._alarms:
            hints.append(Hint("n", "next NaN" if "NaN" in self._alarms[0].text else "next inf"))
        if self._other is not None:
            hints.append(Hint("{ }", f"along axis {self._other}"))
        if len(self._shape) > 1:
            hints.append(Hint("x y", "axes"))
        if len(self._others) > 1:
            hints.append(Hint("tab", "other axis"))
        return [*hints, Hint("escape", "back"), Hint("H J K L", "leap")]

    def handlers(self) -> dict[str, Handler]:
        handlers = super().handlers()
        for keys, side, step in (("jJ", 0, 1), ("kK", 0, -1), ("lL", 1, 1), ("hH", 1, -1)):
            handlers[keys[0]] = partial(self._move, side=side, step=step)
            handlers[keys[1]] = partial(self._leap, side=side, step=step)
        return handlers | {
            "n": partial(self._seek, step=1),
            "!": partial(self._seek, step=1),
            "N": partial(self._seek, step=-1),
            "}": lambda context: self._along(self._other, context.times),
            "{": lambda context: self._along(self._other, -context.times),
            "y": lambda _: self._next_axis(0),
            "x": lambda _: self._next_axis(1),
            "tab": lambda _: self._next_other(),
            "g": lambda _: self._to_corner(-1),
            "G": lambda _: self._to_corner(1),
            "V": lambda context: context.offer(None),
        }

    def move(self, by: int) -> None:
        self._along(self._window.axes[0], by)

    def scroll(self, by: int) -> None:
        self.move(by)

    def turn(self, pages: float, times: int = 1) -> None:
        self.move(round(pages * times * max(self._number_rows, 2)))

    def _along(self, axis: int | None, by: int) -> None:
        if axis is not None:
            index = list(self._window.cursor)
            index[axis] = max(0, min(index[axis] + by, self._shape[axis] - 1))
            self._change(self._window._replace(cursor=tuple(index), seek=0))

    def _move(self, context: SurfaceContext, side: int, step: int) -> None:
        self._along(self._window.axes[side], step * context.times)

    def _leap(self, context: SurfaceContext, side: int, step: int) -> None:
        """By a tenth of the axis."""
        if (axis := self._window.axes[side]) is not None:
            self._along(axis, step * context.times * math.ceil(self._shape[axis] / 10))

    def _to_corner(self, step: int) -> None:
        for axis in self._window.axes:
            self._along(axis, step * max(self._shape, default=0))

    def _seek(self, _context: SurfaceContext, step: int) -> None:
        if not self._alarms:
            raise user_error("It holds no NaN and no infinity.")
        self._change(self._window._replace(seek=step))

    def _next_axis(self, side: int) -> None:
        """If the other side has that axis, the two trade places."""
        axes = list(self._window.axes)
        if (axis := axes[side]) is None or len(self._shape) < 2:
            axes.reverse()
        else:
            following = (axis + 1) % len(self._shape)
            axes[1 - side] = axis if axes[1 - side] == following else axes[1 - side]
            axes[side] = following
        self._change(self._window._replace(axes=(axes[0], axes[1])))
        if self._other not in self._others:
            self._other = next(iter(self._others), None)

    def _next_other(self) -> None:
        if self._other is not None:
            others = self._others
            self._other = others[(others.index(self._other) + 1) % len(others)]

    # Drawing

    def fit(self, width: int, height: int) -> None:
        room, down = max(2, height - _FRAME), self._window.axes[0]
        heat_rows = min(1 if down is None else self._shape[down], max(1, room * 3 // 5))
        self._number_rows = room - heat_rows
        self._change(self._window._replace(heat_size=(heat_rows, max(1, width - 4))))

    def draw(self, width: int, height: int) -> list[Line]:
        title = joined([[Span(self.title, "heading")], self._alarms, self._header], DOT)
        lines = [[SPACE, *rule(title, width - 2, "focus")]]
        if self._answer and self._answer.error:
            return lines + paragraphs(self._answer.error.split("\n"), width, "warning")
        if self._view is None:
            return lines
        picture = array_picture.Picture(self._shape, self._window, self._view, self._has_shards)
        lines += [picture.position(), [], *picture.heat(width - 4), picture.scale(), []]
        return (lines + picture.numbers(width - 2, self._number_rows))[:height]
