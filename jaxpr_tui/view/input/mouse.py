"""Finding what the mouse points at, in the frame that the user sees."""

from __future__ import annotations

from jaxpr_tui.analysis.numbers import Atom, Value
from jaxpr_tui.render.spans import Click, click_at
from jaxpr_tui.view.input import keyboard
from jaxpr_tui.view.layout.screen import Picture
from jaxpr_tui.view.panes import PANES, TREE
from jaxpr_tui.view.session import Session


def scroll(session: Session, frame: Picture, x: int, y: int, by: int) -> None:
    name = frame.layout.pane_at(x, y)
    with session.transaction():
        if surface := session.workspace.page or (name and session.workspace.pane(name)):
            surface.scroll(by)
        elif name == TREE:
            session.explore(lambda explorer: explorer.tree.scroll(by))


def click(session: Session, frame: Picture, x: int, y: int) -> None:
    workspace, layout = session.workspace, frame.layout
    target = click_at(frame.lines[y], x) if 0 <= y < len(frame.lines) else None
    if target and target[0] == "key":
        keyboard.press(session, str(target[1]))
        return
    if workspace.prompt and not workspace.page:
        return
    workspace.say("")
    name = layout.pane_at(x, y)
    if name == TREE or (name and PANES[name].takes_clicks):
        workspace.give_keys(name)
    with session.transaction():
        if workspace.page and y >= layout.body.y:
            workspace.page.click(session, y - layout.body.y, target)
        elif name == TREE:
            _click_tree(session, y - layout.areas[TREE].y, target)
        elif name and (pane := workspace.pane(name)):
            pane.click(session, y - layout.areas[name].y, target)


def _click_tree(session: Session, line: int, target: Click | None) -> None:
    kind, number = (target[0], int(target[1])) if target else ("", 0)
    if kind == "point":  # On the scrollbar.
        session.explore(lambda explorer: explorer.tree.jump_to(number))
        return
    session.explore(lambda explorer: explorer.tree.point(line))
    if kind == "fold":
        session.explore(lambda explorer: explorer.tree.toggle(), "Folding")
    elif kind == "select":
        session.explore(lambda explorer: explorer.select(Value(Atom(number))), "Finding its uses")
