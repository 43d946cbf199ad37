"""Laying a session out in a window, and finding what the mouse points at."""

from __future__ import annotations

from typing import NamedTuple

from jaxpr_tui.render.spans import (
    SPACE,
    Click,
    Highlighter,
    Line,
    Span,
    click_at,
    fit,
    paragraphs,
    rule,
    uncoloured,
)
from jaxpr_tui.view.input import keyboard
from jaxpr_tui.view.layout import chrome
from jaxpr_tui.view.pages.picker import Picker
from jaxpr_tui.view.pages.report import ReportPage
from jaxpr_tui.view.session import PaneName, Session
from jaxpr_tui.view.tree.rows import Rows

_WIDE = 100  # From here on, the other panes lie beside the tree instead of below it.
_LOWEST_PANE = 4


class _Area(NamedTuple):
    x: int
    y: int
    width: int
    height: int


class Screen:
    def __init__(self, highlight: Highlighter = uncoloured, shows_keys: bool = False) -> None:
        self._highlight, self._shows_keys = highlight, shows_keys
        self._lines: list[Line] = []
        self._areas: dict[PaneName, _Area] = {}
        self._body_top = 0

    def draw(self, session: Session, width: int, height: int) -> list[Line]:
        """Exactly `height` lines of `width` cells."""
        has_job = session.shelf.job is not None
        top: list[Line] = []
        if session.caption and (has_job or not session.page):
            top += chrome.caption(
                session, session.caption, width, height // 3 if has_job else height - 1
            )
        if has_job:
            top += chrome.header(session, width) + chrome.notices(session, width, height // 6)
        room = max(0, height - 1 - len(top))
        self._body_top, self._areas = len(top), {}
        has_program = bool(session.shelf.programs)
        error = chrome.failure(session, width, room // 2 if has_program else room - 1)
        if session.page:
            error = error if isinstance(session.page, Picker) else []
            body = session.page.draw(width, room - len(error))
        elif has_program:
            body = self._panes(session, width, room - len(error))
        else:
            last = paragraphs([session.shelf.log.last()[:width]], width, "dim")
            body = [[], *last[: max(0, room - len(error) - 1)]]
        lines = top + (body + error + [[]] * room)[:room]
        remarks = [
            fit(line, width, "band") for line in chrome.remarks(session, width)[: room // 2 + 1]
        ]
        lines[max(0, len(lines) - len(remarks)) :] = remarks
        lines = [*lines[: height - 1], chrome.footer(session, width, self._shows_keys)]
        self._lines = [fit(line, width) for line in lines]
        return self._lines

    def _panes(self, session: Session, width: int, height: int) -> list[Line]:
        self._areas = _layout(session, width, height)
        lines: list[Line] = [[] for _ in range(height)]
        for name, area in self._areas.items():
            drawn = self._pane(session, name, area) + [[]] * area.height
            for y in range(area.height):
                lines[area.y + y] += [Span("│", "rule")] * bool(area.x and width < _WIDE)
                lines[area.y + y] += fit(drawn[y], area.width)
        return lines

    def _pane(self, session: Session, name: PaneName, area: _Area) -> list[Line]:
        size, has_focus = (area.width, area.height), session.focus == name
        if name == "tree":
            has_edge = any(other.x == area.width for other in self._areas.values())
            return Rows(session.explorer).draw(*size, has_focus, has_edge)
        if name == "detail":
            return session.detail.draw(session.explorer, self._highlight, *size, has_focus)
        if pane := session.source if name == "source" else session.stablehlo:
            return pane.draw(self._highlight, *size, has_focus)
        lowering = session.shelf.known_lowering()
        waiting = (
            "It is lowered once the script has stopped." if session.shelf.pending else "Lowering…"
        )
        title = [SPACE, *rule([Span("StableHLO", "heading")], area.width - 2)]
        return [
            title,
            *paragraphs([lowering.error if lowering else waiting], area.width, "warning"),
        ]

    # The mouse

    def _pane_at(self, x: int, y: int) -> PaneName | None:
        for name, area in self._areas.items():
            if 0 <= x - area.x < area.width and 0 <= y - self._body_top - area.y < area.height:
                return name
        return None

    def scroll(self, session: Session, x: int, y: int, by: int) -> None:
        with session.acting():
            if session.page:
                session.page.scroll(by)
            elif name := self._pane_at(x, y):
                session.scroller(name).scroll(by)

    def click(self, session: Session, x: int, y: int) -> None:
        click = click_at(self._lines[y], x) if 0 <= y < len(self._lines) else None
        if click and click[0] == "key":
            keyboard.press(session, str(click[1]))
            return
        if session.prompt and not session.page:
            return
        session.message = ""
        name = self._pane_at(x, y)
        session.focus = name if name and name != "detail" else session.focus
        with session.acting():
            if isinstance(session.page, ReportPage) and click:
                session.page.set_time(int(click[1]))
            elif session.page and y >= self._body_top:
                session.page.point(y - self._body_top)
            elif name:
                _click_pane(session, name, y - self._body_top - self._areas[name].y, click)


def _click_pane(session: Session, name: PaneName, line: int, click: Click | None) -> None:
    explorer, pane = session.explorer, session.scroller(name)
    kind, target = (click[0], int(click[1])) if click else ("", 0)
    if kind == "point" and name == "source" and session.source:
        session.source.show_level(target)
    elif kind == "point":
        pane.jump_to(target)
    elif kind == "go":
        with session.jumping():
            explorer.go_to(target)
    elif name != "stablehlo" or session.stablehlo:
        pane.point(line)
    if kind == "fold":
        explorer.tree.toggle()
    elif kind == "select" and name == "stablehlo" and session.stablehlo:
        session.stablehlo.select_at(target)
    elif kind == "select":
        explorer.select(target)


def _layout(session: Session, width: int, height: int) -> dict[PaneName, _Area]:
    """From left to right. Nothing here depends on the cursor or on DCE, so panes keep still."""
    others = session.visible_panes[1:]
    if not others or height < (2 if width >= _WIDE else 3) * _LOWEST_PANE:
        return {session.focus: _Area(0, 0, width, height)}
    if width >= _WIDE:
        share = {"detail": 34, "source": 44, "stablehlo": 50}[others[0]]
        left = width - width * share // 100
        areas: dict[PaneName, _Area] = {"tree": _Area(0, 0, left, height)}
        upper = height * 2 // 5 if len(others) == 2 else height
        for name, (y, lines) in zip(others, [(0, upper), (upper, height - upper)], strict=False):
            areas[name] = _Area(left, y, width - left, lines)
        return areas
    rows = session.explorer.outline_by("nesting").size
    share = height * (65 if others == ["detail"] else 50) // 100
    if rows <= height and others != ["stablehlo"]:  # A program that nearly fits is shown whole.
        share = height - _LOWEST_PANE - 1
    upper = max(min(rows, share), _LOWEST_PANE)
    areas = {"tree": _Area(0, 0, width, upper)}
    if len(others) == 2 and width < 72:
        others = [
            session.focus
            if session.focus != "tree"
            else "detail"
            if session.explorer.is_unwrapping
            else "source"
        ]
    left = width // 2 + 1 if len(others) == 2 else width
    for name, (x, cells) in zip(others, [(0, left), (left + 1, width - left - 1)], strict=False):
        areas[name] = _Area(x, upper, cells, height - upper)
    return areas
