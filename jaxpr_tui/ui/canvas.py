"""The one widget, which paints lines of spans."""

from __future__ import annotations

from rich.segment import Segment
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from jaxpr_tui.render.spans import Line
from jaxpr_tui.ui.themes import Theme


class Canvas(Widget):
    """Textual's styling stage costs more than all the rest of a key, so this skips it."""

    ALLOW_SELECT = False
    DEFAULT_CSS = "Canvas { width: 100%; height: 100%; }"

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._theme = theme
        self.lines: list[Line] = []
        self._strips: list[Strip] = []

    def show(self, lines: list[Line], width: int) -> None:
        style, known = self._theme.style, self.lines
        if len(lines) != len(known):
            known, self._strips = [], [Strip.blank(width)] * len(lines)
        changed = [y for y, line in enumerate(lines) if not known or line != known[y]]
        for y in changed:
            segments = [Segment(text, style(role)) for text, role, _ in lines[y] if text]
            self._strips[y] = Strip(segments, width)
        self.lines = lines
        if changed:
            self.refresh(*(Region(0, y, width, 1) for y in changed))

    def render_lines(self, crop: Region) -> list[Strip]:
        strips = self._strips[crop.y : crop.bottom]
        strips += [Strip.blank(crop.right)] * (crop.height - len(strips))
        return [strip.crop_extend(crop.x, crop.right, self._theme.style("")) for strip in strips]
