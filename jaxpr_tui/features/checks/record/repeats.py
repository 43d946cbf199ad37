"""The attachment that holds the draws which several calls of a script have made from one key."""

from __future__ import annotations

from typing import NamedTuple

from jaxpr_tui.program import paths
from jaxpr_tui.program.model import Program
from jaxpr_tui.program.paths import Paths

KIND = "repeats"
TRIAL = "trial"


class Repeat(NamedTuple):
    path: int
    earlier_call: int | None  # None if it was a call of another program.
    call: int
    is_harmful: bool = False  # Otherwise the script may well mean it.
    is_certain: bool = True  # Otherwise it is not known whether the key was the same.


class Repeats(NamedTuple):
    paths: Paths
    repeats: tuple[Repeat, ...]


class Trial(NamedTuple):
    """Asks which of some draws have a say in some outputs, in the call that is about to be made."""

    draws: tuple[int, ...] = ()  # The numbers of their equations.
    outputs: tuple[int, ...] = ()


class Verdict(NamedTuple):
    harmful: tuple[int, ...]


def validate(record: Repeats, _program: Program) -> None:
    paths.validate(record.paths)
    paths.check_range([it.path for it in record.repeats], 0, len(record.paths.parents))
