"""Fitting a session into a window, which may scroll its parts, and drawing it, which may not."""

from __future__ import annotations

from typing import NamedTuple

from jaxpr_tui.render.spans import Highlighter, Line, Span, fit, paragraphs, uncoloured
from jaxpr_tui.view.layout import areas, chrome, footer
from jaxpr_tui.view.layout.areas import Area
from jaxpr_tui.view.layout.tree_window import TreeWindow, column_labels
from jaxpr_tui.view.panes import DETAIL, PANES, TREE
from jaxpr_tui.view.panes.base import Viewport
from jaxpr_tui.view.session import Session


class Layout(NamedTuple):
    width: int
    height: int
    top: list[Line]  # The caption, the header and the notices.
    body: Area
    error: list[Line]  # Between the body and the footer.
    areas: dict[str, Area]  # Of the tree and the panes. Empty under a page.

    def pane_at(self, x: int, y: int) -> str | None:
        return next((name for name, area in self.areas.items() if area.holds(x, y)), None)


class Picture(NamedTuple):
    """What the user sees, which is also what a click is looked up in."""

    layout: Layout
    lines: list[Line]


class Screen:
    def __init__(self, highlight: Highlighter = uncoloured, shows_keys: bool = False) -> None:
        self.highlight, self.shows_keys = highlight, shows_keys
        self._tree_window = TreeWindow()

    def show(self, session: Session, width: int, height: int) -> Picture:
        layout = self.resize(session, width, height)
        return Picture(layout, self.draw(session, layout))

    def resize(self, session: Session, width: int, height: int) -> Layout:
        """Give each part its size. It follows every action, since a notice can take away a line."""
        layout, workspace = _layout(session, width, height), session.workspace
        if workspace.page:
            workspace.page.fit(width, layout.body.height)
        if TREE not in layout.areas:
            self._tree_window.forget()  # It would keep a program that has been replaced.
        for name, area in layout.areas.items():
            if name == TREE:
                session.explorer.tree.resize(area.height)
                self._tree_window.fit(session.explorer, area.width, self.highlight)
            elif pane := workspace.pane(name):
                pane.fit(session.explorer, self._viewport(session, name, area))
        return layout

    def draw(self, session: Session, layout: Layout) -> list[Line]:
        """Exactly the window's lines and cells."""
        width, room = layout.width, layout.body.height + len(layout.error)
        body = self._body(session, layout)
        lines = layout.top + (body + layout.error + [[]] * room)[:room]
        remarks = chrome.remarks(session, width)[: room // 2 + 1]
        lines[max(0, len(lines) - len(remarks)) :] = [fit(line, width, "band") for line in remarks]
        lines = [*lines[: layout.height - 1], footer.draw(session, width, self.shows_keys)]
        return [fit(line, width) for line in lines]

    def _viewport(self, session: Session, name: str, area: Area) -> Viewport:
        return Viewport(area.width, area.height, session.workspace.focus == name, self.highlight)

    def _body(self, session: Session, layout: Layout) -> list[Line]:
        page, width, height = session.workspace.page, layout.width, layout.body.height
        if page:
            lines = page.draw(width, height)
            explorer = session.loaded.explorer
            if page.needs and not (explorer and page.needs in explorer.lens.attachments):
                return lines + _waiting(session, page.needs, width)
            return lines
        if not layout.areas:
            last = paragraphs([session.loaded.log.last()[:width]], width, "dim")
            return [[], *last[: max(0, height - 1)]]
        lines = [[] for _ in range(height)]
        for name, area in layout.areas.items():
            drawn = self._pane(session, layout, name) + [[]] * area.height
            between = [Span("│", "rule")] if area.x and width < areas.WIDE else []
            for y in range(area.height):
                lines[area.y - layout.body.y + y] += [*between, *fit(drawn[y], area.width)]
        return lines

    def _pane(self, session: Session, layout: Layout, name: str) -> list[Line]:
        area = layout.areas[name]
        viewport = self._viewport(session, name, area)
        if name == TREE:
            has_edge = any(other.x == area.width for other in layout.areas.values())
            has_source = session.workspace.pane_names in ([], [DETAIL])
            return self._tree_window.draw(session.explorer, viewport, has_edge, has_source)
        if pane := session.workspace.pane(name):
            return pane.draw(session.explorer, viewport)
        title = viewport._replace(has_focus=False).title([Span(PANES[name].title, "heading")])
        return [title, *_waiting(session, PANES[name].needs, area.width)]


def _waiting(session: Session, kind: str, width: int) -> list[Line]:
    return paragraphs(filter(None, session.status(kind).split("\n")), width, "warning")


def _layout(session: Session, width: int, height: int) -> Layout:
    loaded, page = session.loaded, session.workspace.page
    top: list[Line] = []
    if session.caption and (loaded.job or not page):
        most = height // 3 if loaded.job else height - 1
        top += chrome.caption(session, session.caption, width, most)
    if loaded.job:
        top += chrome.header(session, width) + chrome.notices(session, width, height // 6)
    room, error = max(0, height - 1 - len(top)), []
    if page is None or page.shows_failure:
        error = chrome.failure(session, width, room // 2 if loaded.programs else room - 1)
    body = Area(0, len(top), width, room - len(error))
    if page or loaded.explorer is None:
        return Layout(width, height, top, body, error, {})
    has_labels = loaded.explorer.outline.grouping != "tree" and body.height > 1
    if has_labels:
        body = body._replace(y=body.y + 1, height=body.height - 1)
    arranged = areas.arrange(session.workspace, loaded.explorer, body)
    if has_labels:
        top.append(column_labels(loaded.explorer, arranged[TREE].width) if TREE in arranged else [])
    return Layout(width, height, top, body, error, arranged)
