"""How the command line asks a program to be shown."""

from __future__ import annotations

from typing import NamedTuple

from jaxpr_tui.analysis.flat import Charge
from jaxpr_tui.analysis.groups import Grouping
from jaxpr_tui.protocol.messages import RunOptions


class StartupOptions(NamedTuple):
    dce: bool = False
    filter: str = ""
    report: str | None = None
    program: str | None = None
    keys: tuple[str, ...] = ()
    asked: tuple[str, ...] = ()  # The kinds of question whose answers the tree is to show.
    # Fields of the request behind a report on two programs.
    asks: tuple[tuple[str, float], ...] = ()
    view: Grouping | None = None  # None leaves it to the program's size.
    by: Charge = "line"
    run: RunOptions = RunOptions()
    is_for_a_page: bool = False

    def without_ui(self) -> StartupOptions:
        """Text has the plain tree unless another view is asked for, and a page opens as the UI."""
        return self if self.view or self.is_for_a_page else self._replace(view="tree")
