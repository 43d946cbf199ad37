"""What every report is made of."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from jaxpr_tui.analysis.lens import Lens

Key = TypeVar("Key", bound=Hashable)
Figure = int | str | bool | None


@dataclass
class Row:
    source: str | None
    items: Sequence[int]  # Where the row leads in the tree.
    count: int
    weight: int | None  # What it is sorted by, and what its bar shows.
    fields: dict[str, Figure] = field(default_factory=dict)  # Its keys in JSON.
    note: str = ""
    stack: int | None = None  # Leads to the text of the source line.


@dataclass
class Report:
    meaning: str
    rows: list[Row]
    known_total: int
    unit: Callable[[int | None], str]
    is_complete: bool = True  # False when a size is unknown.
    fields: dict[str, Figure] = field(default_factory=dict)
    remark: str = ""
    timeline: Sequence[int] = ()  # Live bytes at each equation, and after the last.
    live_at: Callable[[int], list[Row]] | None = None
    not_counted: list[Row] | None = None  # What the total leaves out, in a report that may.

    @property
    def total_text(self) -> str:
        if self.is_complete:
            return self.unit(self.known_total)
        return f"unknown, at least {self.unit(self.known_total)}" if self.known_total else "unknown"


def grouped(members: Iterable[int], key: Callable[[int], Key]) -> dict[Key, list[int]]:
    groups: dict[Key, list[int]] = {}
    for member in members:
        groups.setdefault(key(member), []).append(member)
    return groups


def row_of(lens: Lens, equations: Sequence[int], weight: int | None, **fields: Figure) -> Row:
    first = equations[0]
    stack = lens.flat.stacks[first]
    return Row(lens.flat.source(first), equations, len(equations), weight, fields, stack=stack)


def largest_first(rows: Iterable[Row]) -> list[Row]:
    """An unknown size comes first, since it may well be the largest."""
    return sorted(rows, key=lambda row: (row.weight is not None, -(row.weight or 0), -row.count))


def total(sizes: Iterable[int | None]) -> int | None:
    known = 0
    for size in sizes:
        if size is None:
            return None
        known += size
    return known
