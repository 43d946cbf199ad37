"""What every report is made of."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Literal, NamedTuple, TypeVar

from jaxpr_tui.analysis.checks.records import Related
from jaxpr_tui.analysis.doubts import Doubt
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Equation, Item, Value
from jaxpr_tui.program.model import Frame
from jaxpr_tui.program.text import size_text

_SAMPLE = 50
Key = TypeVar("Key", bound=Hashable)
Member = TypeVar("Member")
Figure = (
    int | float | str | bool | tuple[int, ...] | tuple[str, ...] | list[Any] | dict[str, Any] | None
)


@dataclass
class ReportRow:
    """One line of a report: what it counts at one place in the source."""

    source: str | None
    items: Sequence[Item]  # Where the row leads in the tree.
    count: int
    weight: int | None  # What it is sorted by, and what its bar shows.
    fields: dict[str, Figure] = field(default_factory=dict)  # Its keys in JSON.
    note: str = ""
    stack: int | None = None  # Leads to the text of the source line.
    label: str = ""  # For a finding, which has this in place of a figure and a bar.
    advice: str = ""
    frame: Frame | None = None  # The line to show, if it is not that of `stack`.
    code: str = ""  # In place of both, for a line that has no part in the program.
    related: Sequence[Related] = ()
    is_inherited: bool = False  # Whether its values only have the shape of an operand.


class Fact(NamedTuple):
    """A line above a report's rows."""

    label: str
    text: str
    kind: Literal["figure", "heading", "row"] = "figure"  # The last two make a small table.
    cells: Sequence[str] = ()  # In such a table, the parts of `text`.
    items: Sequence[Item] = ()  # Where it leads in the tree.


ONE_TRIP = Doubt(
    "The total counts one iteration of a while, since their number is not known.",
    "Leave the loop out with --filter, or guard its body as a TARGET of its own.",
    is_lower_bound=True,
)


@dataclass
class Report:
    """The answer to one question, as data that the screen, the text and the JSON all show."""

    meaning: str
    rows: list[ReportRow]
    known_total: int
    unit: Callable[[int | None], str]
    is_complete: bool = True  # False when a size is unknown.
    fields: dict[str, Figure] = field(default_factory=dict)
    remark: str = ""  # What to keep in mind, the most important sentence first.
    timeline: Sequence[int] = ()  # Live bytes at each equation, and after the last.
    live_at: Callable[[int], list[ReportRow]] | None = None
    not_counted: list[ReportRow] | None = None  # What the total leaves out, in a report that may.
    per_unit: int = 1  # Of its figures in one unit of the JSON, as of nanoseconds in a second.
    facts: Sequence[Fact] = ()
    lead: Sequence[ReportRow] = ()  # What holds the peak of its timeline.
    backward_start: int | None = None  # A time on its timeline.
    if_unknown: str = "Give every dimension a size."  # What to say unless it is complete.
    doubts: Sequence[Doubt] = ()  # Why a guard cannot go by its total.
    per_device: int | None = None  # Where the total is a sum over devices, and the split is known.
    summary: str = ""  # What it has found, beyond its total and its rows.
    verdict: str = ""  # For its title, before the total.
    total_words: str = ""  # For its title, where the figure alone would not say enough.
    is_positive: bool | None = None  # Whether it has found something, if the total does not tell.

    @property
    def total(self) -> float:
        """In the unit of the JSON, and only what is known of it."""
        return self.known_total if self.per_unit == 1 else self.known_total / self.per_unit

    @property
    def total_text(self) -> str:
        if self.is_complete:
            return self.unit(self.known_total)
        return f"unknown, at least {self.unit(self.known_total)}" if self.known_total else "unknown"


def grouped(members: Iterable[Member], key: Callable[[Member], Key]) -> dict[Key, list[Member]]:
    groups: dict[Key, list[Member]] = {}
    for member in members:
        groups.setdefault(key(member), []).append(member)
    return groups


def row_of(
    lens: Lens, equations: Sequence[Equation], weight: int | None, **fields: Figure
) -> ReportRow:
    first = equations[0]
    stack = lens.flat.stacks[first]
    return ReportRow(
        lens.flat.source(first), equations, len(equations), weight, fields, stack=stack
    )


def other_lines(lens: Lens, equations: Sequence[Equation], lead: str) -> str:
    """Names the lines of all but the first, if there are any."""
    first, *others = [*filter(None, dict.fromkeys(map(lens.flat.source, equations)))] or [""]
    if lens.flat.charge == "scope":
        return f"{lead} {' '.join(others)}" if others else ""
    file = first.rpartition(":")[0]
    short = lens.flat.provenance.file_names.short
    names = (
        other.removeprefix(file) if other.startswith(f"{file}:") else short(other)
        for other in others
    )
    return f"{lead} {' '.join(names)}" if others else ""


def largest_first(rows: Iterable[ReportRow]) -> list[ReportRow]:
    """An unknown size comes first, since it may well be the largest."""
    return sorted(
        rows,
        key=lambda row: (row.weight is not None, -(row.weight or 0), row.is_inherited, -row.count),
    )


def inherits_shape(lens: Lens, values: Iterable[Value]) -> bool:
    """Whether each has the shape of an operand. The line that made a shape is the one to change."""
    flat = lens.flat
    return all(
        flat.aval(value).shape in [flat.aval(atom).shape for atom in flat.operands_of(definer)]
        for value in islice(values, _SAMPLE)
        if (definer := flat.definers[value]) >= 0
    )


def total(sizes: Iterable[int | None]) -> int | None:
    known = 0
    for size in sizes:
        if size is None:
            return None
        known += size
    return known


def of_bytes(meaning: str, rows: list[ReportRow]) -> Report:
    weights = [row.weight for row in rows]
    known = sum(filter(None, weights))
    return Report(meaning, largest_first(rows), known, size_text, None not in weights)
