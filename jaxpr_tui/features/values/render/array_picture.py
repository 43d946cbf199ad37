"""A heat map of two axes of an array, and a grid of the numbers around the cursor."""

from __future__ import annotations

from jaxpr_tui.features.values.record.array_view import INF_CELL, NAN_CELL, ArrayView, Window
from jaxpr_tui.render.spans import DOT, SPACE, Line, Span, joined

_SHADES = "·░▒▓█"
_CELLS = {str(level): Span(shade, "bar") for level, shade in enumerate(_SHADES)}
_CELLS |= {NAN_CELL: Span("N", "alarm"), INF_CELL: Span("∞", "warning")}
_WIDEST_CELL = 3
_UNKNOWN = "…"


def is_same_plane(one: Window, other: Window) -> bool:
    """Whether one heat map serves for both."""
    pairs = enumerate(zip(one.cursor, other.cursor, strict=True))
    is_same_slice = all(mine == theirs or axis in one.axes for axis, (mine, theirs) in pairs)
    return is_same_slice and (one.axes, one.heat_size) == (other.axes, other.heat_size)


class Picture:
    """`window` has the cursor, which may have moved on since `view` was made."""

    def __init__(
        self, shape: tuple[int, ...], window: Window, view: ArrayView, has_shards: bool
    ) -> None:
        # Until the next plane has come, the last one stays, under its own index.
        self._window = window if is_same_plane(window, view.window) else view.window
        self._view, self._has_shards = view, has_shards
        axes, index = self._window.axes, self._window.cursor
        self._cursor = [0 if axis is None else index[axis] for axis in axes]
        self._lengths = [1 if axis is None else shape[axis] for axis in axes]

    def _text(self, texts: tuple[tuple[str, ...], ...], row: int, column: int) -> str:
        row, column = row - self._view.corner[0], column - self._view.corner[1]
        is_known = 0 <= row < len(texts) and 0 <= column < len(texts[row])
        return texts[row][column] if is_known else _UNKNOWN

    def position(self) -> Line:
        index = ", ".join(map(str, self._window.cursor))
        number = self._text(self._view.exact, *self._cursor)
        directions = zip(self._window.axes, ("down", "across"), strict=True)
        notes = [f"axis {axis} {word}" for axis, word in directions if axis is not None]
        notes += ["axis 0 counts the shards"] if self._has_shards else []
        element = [Span(f" [{index}] = ", "heading"), Span(number, "value strong")]
        return joined([element, *([Span(note, "dim")] for note in notes)], DOT)

    def heat(self, width: int) -> list[Line]:
        heat = self._view.heat
        counts = len(heat), len(heat[0])
        pairs = zip(self._cursor, counts, self._lengths, strict=True)
        cursor = [position * count // length for position, count, length in pairs]
        size, lines = max(1, min(width // counts[1], _WIDEST_CELL)), []
        for y, row in enumerate(heat):
            line = [Span(_CELLS[cell].text * size, _CELLS[cell].role) for cell in row]
            if y == cursor[0]:
                line[cursor[1]] = Span("+".center(size), "definition")
            lines.append([Span(" ›" if y == cursor[0] else "  ", "pointer"), *line])
        return lines

    def scale(self) -> Line:
        view, counts = self._view, (len(self._view.heat), len(self._view.heat[0]))
        line = [Span(f"  {view.low} ", "dim"), Span(_SHADES, "bar"), Span(f" {view.high}", "dim")]
        if list(counts) != self._lengths:
            rows, columns = (-(-n // count) for n, count in zip(self._lengths, counts, strict=True))
            line += [DOT, Span(f"a cell is the mean of up to {rows:,} × {columns:,}", "dim")]
        return line

    def numbers(self, width: int, height: int) -> list[Line]:
        label = len(str(self._lengths[0] - 1)) + 2
        longest = max(len(text) for row in self._view.numbers for text in row)
        cell = max(longest, len(str(self._lengths[1] - 1)))
        rows = _around(self._cursor[0], height, self._lengths[0])
        columns = _around(self._cursor[1], (width - label) // (cell + 2), self._lengths[1])
        lines = [[Span(" " * label), *(Span(f"{x:>{cell + 2}}", "dim") for x in columns)]]
        for y in rows:
            line = [Span(f"{'' if self._window.axes[0] is None else y:>{label}}", "dim")]
            for x in columns:
                text = self._text(self._view.numbers, y, x)
                role = "error" if "NaN" in text or "inf" in text else ""
                if [y, x] == self._cursor:
                    line += [Span(" " * (cell + 1 - len(text))), Span(f"›{text}", "definition")]
                else:
                    line += [SPACE, Span(f"{text:>{cell + 1}}", role)]
            lines.append(line)
        return lines


def _around(position: int, count: int, length: int) -> range:
    count = max(1, min(count, length))
    first = max(0, min(position - count // 2, length - count))
    return range(first, first + count)
