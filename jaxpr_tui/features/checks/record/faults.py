"""The attachment that holds what went wrong in a run, without an error."""

from __future__ import annotations

from typing import NamedTuple

from jaxpr_tui.program import paths
from jaxpr_tui.program.model import WITHHELD, Program
from jaxpr_tui.program.paths import Paths
from jaxpr_tui.program.redaction import Redaction

KIND = "faults"


class Fault(NamedTuple):
    """One equation's. All but `total` is of the first time that it had any."""

    check: str
    path: int
    example: str  # What happened at one element.
    elements: int
    out_of: int  # 0 if its elements are those of a step inside one of JAX's functions.
    total: int  # Elements, over all iterations.
    iterations: tuple[int, ...] = ()  # Empty also if that one ran compiled.
    call: int | None = None  # The script's.


class Endless(NamedTuple):
    path: int
    iteration: int | None
    is_dead: bool  # Whether nothing reads its results, so that XLA would drop it.


class Faults(NamedTuple):
    """It holds only those whose harm reaches an output."""

    paths: Paths
    faults: tuple[Fault, ...]
    endless: Endless | None = None  # The loop at which the run was given up.
    unsure: tuple[tuple[str, str], ...] = ()  # A check, and why it may have missed something.


def validate(record: Faults, _program: Program) -> None:
    paths.validate(record.paths)
    named = [it.path for it in (*record.faults, record.endless) if it]
    paths.check_range(named, 0, len(record.paths.parents))


def shareable(record: Faults, _redaction: Redaction, has_numbers: bool) -> Faults:
    if has_numbers:
        return record
    example = f"The numbers are {WITHHELD}"
    return record._replace(faults=tuple(it._replace(example=example) for it in record.faults))


def why_it_never_returns(record: Faults) -> str:
    is_stuck = record.endless is not None and not record.endless.is_dead
    return "Its next call would never return." if is_stuck else ""
