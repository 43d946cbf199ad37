"""What the runs of one program have found so far."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from jaxpr_tui.program.paths import Place
from jaxpr_tui.tracing.values.carry_sizes import CarrySizes
from jaxpr_tui.tracing.values.ledger import Ledger, Trips
from jaxpr_tui.tracing.values.measuring import Summary
from jaxpr_tui.tracing.values.spaces import Shards, Space


class Visit(NamedTuple):
    """One body at one call site, on certain trips of the loops around it."""

    holder: Place
    call: int
    trips: Trips


class Noted(NamedTuple):
    """What remains of a value once its array is gone."""

    summary: Summary
    mark: int  # Of all its NaNs, or else of all its infinities.


class Goal(NamedTuple):
    """A later run goes only as far as a trip of the innermost of some loops, or as one value."""

    trips: Mapping[Place, int]  # Of each loop on the way.
    loop: Place | None = None
    value: tuple[Visit, int] | None = None


class Arrived(BaseException):
    """Ends a run at its goal."""

    def __init__(self, array: Any = None) -> None:
        self.array = array


@dataclass
class Journal:
    """A run can be cancelled at any moment, so each entry is made whole."""

    space: Space  # With all that has been compiled.
    ledger: Ledger = field(default_factory=Ledger)
    shards: dict[Any, Shards] = field(default_factory=dict)  # Likewise, by the mesh.
    visits: dict[Visit, list[Noted | None]] = field(default_factory=dict)
    # By the loop, and the trips of those around it.
    loops: dict[tuple[Place, Trips], CarrySizes] = field(default_factory=dict)
    # The results of effects, which happen only once however often the program is run.
    effects: dict[tuple[Place, Trips], list[Any]] = field(default_factory=dict)
