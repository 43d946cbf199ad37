"""A pane beside the tree."""

from __future__ import annotations

from typing import NamedTuple

from jaxpr_tui.program.model import Frame
from jaxpr_tui.render.spans import SPACE, Highlighter, Line, rule
from jaxpr_tui.view.surface import Surface, SurfaceContext
from jaxpr_tui.view.tree.explorer import Explorer


class Viewport(NamedTuple):
    """The room that a pane is drawn in."""

    width: int
    height: int
    has_focus: bool
    highlight: Highlighter

    @property
    def edge(self) -> str:
        """The role of its rules."""
        return "focus" if self.has_focus else "rule"

    def title(self, title: Line) -> Line:
        return [SPACE, *rule(title, self.width - 2, self.edge)]


class Pane(Surface):
    """It is made anew for each program, and is used only once what it needs is in the lens."""

    @property
    def position(self) -> object:
        """When a key changes this, `lead` is called."""
        return self.cursor

    @property
    def place(self) -> Frame | None:
        """The source line that it stands on, which `e` opens in place of the tree's."""
        return None

    def successor(self, explorer: Explorer) -> Pane | None:
        """The pane that is to take its place, if the time has come."""
        return None

    def follow(self, explorer: Explorer) -> None:
        """The tree may have changed."""

    def lead(self, context: SurfaceContext) -> None:
        """Its own cursor has moved, and it may move or mark the tree."""

    def cancel(self) -> bool:
        """Undo something for Esc. Says whether there was anything."""
        return False

    def fit(self, explorer: Explorer, viewport: Viewport) -> None:
        """Take on a size. This is the last moment at which it may change before it is drawn."""
        raise NotImplementedError

    def draw(self, explorer: Explorer, viewport: Viewport) -> list[Line]:
        raise NotImplementedError
