"""The attachment that holds the names which a script has rebound since a program read them."""

from __future__ import annotations

from typing import NamedTuple

from jaxpr_tui.program import paths
from jaxpr_tui.program.model import Frame, Program
from jaxpr_tui.program.redaction import Redaction

KIND = "captures"
IN_PLACE = "in place"


class StaleName(NamedTuple):
    name: str  # As the code spells it, such as `config.rate`.
    read_at: Frame
    call: int  # The first that came after it was rebound.
    change: str = ""  # For a number, its old and its new value. For an array, maybe `IN_PLACE`.


class Captures(NamedTuple):
    stale: tuple[StaleName, ...] = ()
    sampled: tuple[Frame, ...] = ()  # Where it reads an array in which a write may go unseen.


def validate(record: Captures, program: Program) -> None:
    frames = [*(it.read_at for it in record.stale), *record.sampled]
    paths.check_range([it.file for it in frames], 0, len(program.files))


def shareable(record: Captures, _redaction: Redaction, has_source: bool) -> Captures:
    """A value may have come from the script's arguments, and a key of a dict is source."""
    names = (
        it if has_source else it._replace(name=it.name.partition("[")[0]) for it in record.stale
    )
    kept = (it if it.change == IN_PLACE else it._replace(change="") for it in names)
    return record._replace(stale=tuple(kept))
