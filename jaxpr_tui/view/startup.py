"""How the command line asks a program to be shown."""

from __future__ import annotations

from typing import NamedTuple

from jaxpr_tui.analysis.flat import Charge
from jaxpr_tui.protocol.messages import RunOptions


class StartupOptions(NamedTuple):
    dce: bool = False
    filter: str = ""
    report: str | None = None
    program: str | None = None
    keys: tuple[str, ...] = ()
    asked: tuple[str, ...] = ()  # The kinds of question whose answers the tree is to show.
    asks: tuple[
        tuple[str, float], ...
    ] = ()  # Fields of the request behind a report on two programs.
    by: Charge = "line"
    run: RunOptions = RunOptions()
