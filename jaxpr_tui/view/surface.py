"""What a pane and a page have in common, and what they may ask of the session."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from jaxpr_tui.render.spans import Click
from jaxpr_tui.view.scroller import UnevenScroller
from jaxpr_tui.view.tasks import Work
from jaxpr_tui.view.tree.explorer import Explorer

Act = Callable[[Explorer], Any]


class SurfaceContext(Protocol):
    """A surface keeps none of this, so that it never holds an old program in a cycle."""

    @property
    def times(self) -> int:
        """The count that was typed before the key, or 1."""

    @property
    def explorer(self) -> Explorer: ...

    def explore(self, act: Act, label: str = "", *, tag: str = "") -> None:
        """Change the tree. With a label it is done in a thread."""

    def jump(self, act: Act, label: str = "") -> None:
        """Likewise, but record the place that is left, and give the keys to the tree."""

    def ask_again(self, kind: str) -> None:
        """After a refusal, or a warning that the user has now agreed to."""

    def compute(self, tag: str, work: Work[Any]) -> None: ...

    def show_report(self, kind: str) -> None: ...

    def offer(self, page: Any) -> None:
        """Open a page."""


Handler = Callable[[SurfaceContext], object]


class Hint(NamedTuple):
    """A word in the footer. Without a label, it takes that of the first key's command."""

    keys: str
    label: str = ""


class Surface(UnevenScroller):
    """Anything other than the tree that can have the keys."""

    def hints(self) -> list[Hint]:
        return []

    def handlers(self) -> dict[str, Handler]:
        """The commands that mean something of their own here, each by its first key."""
        return {}

    def missing(self, explorer: Explorer) -> Work[Any] | None:
        """The work that it still needs, to show this explorer. It is asked after every change."""
        return None

    def click(self, context: SurfaceContext, line: int, click: Click | None) -> None:
        self.point(line)
