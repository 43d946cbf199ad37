"""The attachment that holds a program's StableHLO."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from jaxpr_tui.program import attachments, paths
from jaxpr_tui.program.codec import Malformed
from jaxpr_tui.program.model import Attachment, Column, Lowering, Program, column
from jaxpr_tui.program.paths import Paths, PathTable

KIND = "stablehlo"


class StableHlo(NamedTuple):
    """Line `n` was lowered from the paths `owners[owner_starts[n]:owner_starts[n + 1]]`.

    It has several if it lies in a function that is called from several places.
    """

    text: str
    paths: Paths
    owner_starts: Column
    owners: Column


def assembled(text: str, table: PathTable, owners_by_line: Iterable[Iterable[int]]) -> StableHlo:
    starts, owners = column([0]), column()
    for found in owners_by_line:
        owners.extend(found)
        starts.append(len(owners))
    return StableHlo(text, table.paths, starts, owners)


def validate(record: StableHlo, _program: Program) -> None:
    paths.validate(record.paths)
    starts, owners = record.owner_starts, record.owners
    if len(starts) != record.text.count("\n") + 2:
        raise Malformed("StableHLO lines differ")
    if (starts[0], starts[-1]) != (0, len(owners)) or not all(map(operator.le, starts, starts[1:])):
        raise Malformed("offsets are out of order")
    if owners and not 0 <= min(owners) <= max(owners) < len(record.paths.parents):
        raise Malformed("dangling path reference")


def from_old_program(program: Program) -> Attachment:
    assert program.lowering is not None
    if program.lowering.error:
        return attachments.failed(KIND, program.lowering.error)
    return attachments.pack(KIND, _of_lowering(program.lowering, program))


def _of_lowering(lowering: Lowering, program: Program) -> StableHlo:
    """It knew only the body of each line, so a line belongs to all the call sites of that body."""
    table = PathTable(program)
    sites: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
    for body, holder, call in table.call_sites():
        sites[body].append((holder, call))
    owners = [
        [table.child(holder, call, position) for holder, call in sites[body]]
        for body, position in zip(lowering.bodies, lowering.equations, strict=True)
    ]
    return assembled(lowering.text, table, owners or [[]])
