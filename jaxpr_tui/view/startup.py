"""How the command line asks a program to be shown."""

from __future__ import annotations

from typing import NamedTuple

from jaxpr_tui.analysis.flat import Charge


class StartupOptions(NamedTuple):
    dce: bool = False
    filter: str = ""
    report: str | None = None
    program: str | None = None
    keys: tuple[str, ...] = ()
    values: bool = False
    seed: int | None = None
    by: Charge = "line"
    allows_effects: bool = False
