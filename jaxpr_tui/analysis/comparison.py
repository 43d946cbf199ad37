"""One report for both sides of a diff, with the rows paired through the diff's alignment."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import NamedTuple

from jaxpr_tui.analysis.diff import Diff
from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Equation
from jaxpr_tui.analysis.reports import REPORTS, check_held, lacking_for
from jaxpr_tui.analysis.reports.table import Report, ReportRow, grouped, total
from jaxpr_tui.program.lazy import lazy
from jaxpr_tui.program.model import column
from jaxpr_tui.program.source_text import traced_line

# What an edit cost, each with the report that measures it.
COSTS = {"equations": "lines", "FLOPs": "flops", "peak": "peak", "residuals": "residuals"}
_GONE = "\0"  # After a line that only the old side has, so that a new one of its number is apart.
_BY_LINE = {"memory": "peak"}  # The largest values are no parts of the total.


class RowChange(NamedTuple):
    """The rows of both sides at one place. A figure is None if it is not known."""

    source: str | None  # As the new side has it, unless only the old one does.
    subject: tuple[str, str] | None  # A key of the JSON and its value, such as an input's path.
    old: int | None
    new: int | None
    row: ReportRow  # One of them.
    is_gone: bool  # Whether that is the old side's.
    stack: int | None = None  # For such a row, that of `source` on the new side, if it has that.

    @property
    def growth(self) -> int | None:
        return None if self.old is None or self.new is None else self.new - self.old


class Comparison(NamedTuple):
    kind: str
    old_lens: Lens
    new_lens: Lens
    old: Report
    new: Report
    rows: list[RowChange]  # The largest change first.

    @property
    def growth(self) -> int | None:
        is_known = self.old.is_complete and self.new.is_complete
        return self.new.known_total - self.old.known_total if is_known else None

    @property
    def changes(self) -> list[RowChange]:
        return [row for row in self.rows if row.old != row.new]


class Sides:
    """Two lenses, of which the old one names each equation's source as the new one would."""

    def __init__(self, old: Lens, new: Lens, diff: Diff) -> None:
        self._moves = _Moves(old, new, diff)
        self.old, self.new = old.with_flat(old.flat.with_sources(self._moves.source)), new

    def compare(self, kind: str) -> Comparison:
        for lens in (self.old, self.new):
            check_held(kind, lens.flat.program)
        return self._compared(kind)

    def _compared(self, kind: str) -> Comparison:
        build = REPORTS[_BY_LINE.get(kind, kind)].build
        before, after = build(self.old), build(self.new)
        olds, news = (grouped(report.rows, _key) for report in (before, after))
        rows = []
        for key in news | olds:
            source, subject = key[0] and key[0].removesuffix(_GONE), key[1]
            amounts = (total(map(_amount, side.get(key, ()))) for side in (olds, news))
            was, now = amounts
            row, is_gone = (news.get(key) or olds[key])[0], key not in news
            stack = self._moves.new_stacks.get(key[0]) if is_gone else None
            rows.append(RowChange(source, subject, was, now, row, is_gone, stack))
        rows.sort(key=lambda it: (it.old == it.new, it.growth is not None, -abs(it.growth or 0)))
        return Comparison(kind, self.old, self.new, before, after, rows)

    def costs(self) -> dict[str, Comparison]:
        """Equations can be counted without their lines."""
        programs = self.old.flat.program, self.new.flat.program
        return {
            name: self._compared(kind)
            for name, kind in COSTS.items()
            if kind == "lines" or not any(lacking_for(kind, it) for it in programs)
        }


def _key(row: ReportRow) -> tuple[str | None, tuple[str, str] | None]:
    if row.fields.keys() == {"primitive"}:  # Its source is only the busiest of its lines.
        return None, ("primitive", str(row.fields["primitive"]))
    if path := row.fields.get("input"):
        return row.source, ("input", str(path))
    return row.source, None if row.source or row.stack is not None else ("note", row.note)


def _amount(row: ReportRow) -> int | None:
    """Its part of the total."""
    if row.fields.get("reused") or row.fields.get("reaches_output") is False:
        return 0
    return row.count if row.label else row.weight


class _Moves:
    """An equation goes where the text of its line has gone, or else where its partner is.

    The text comes first, since the alignment may pair an equation with its like on a new line.
    """

    def __init__(self, old: Lens, new: Lens, diff: Diff) -> None:
        self._old, self._new = old.flat, new.flat
        self._partners = column([-1]) * old.flat.equation_count
        pairs: Counter[tuple[str | None, str | None]] = Counter()
        for was, now in zip(diff.entries.olds, diff.entries.news, strict=True):
            if was >= 0 and now >= 0:
                self._partners[was] = now
                pairs[old.flat.source(was), new.flat.source(now)] += 1
        self._lines = dict(reversed([pair for pair, _ in pairs.most_common()]))
        self._by_text = {} if old.flat.charge == "scope" else _by_text(old.flat, new.flat)

    @lazy
    def new_stacks(self) -> dict[str | None, int]:
        provenance = self._new.provenance
        return {provenance.source(stack): stack for stack in range(1, len(provenance.stacks))}

    def source(self, equation: Equation) -> str | None:
        source = self._old.source(equation)
        if source in self._by_text:
            return self._by_text[source]
        if (partner := self._partners[equation]) >= 0:
            return self._new.source(self._new.all_equations[partner])
        if source is None or self._old.charge == "scope":
            return source
        return self._lines.get(source, source + _GONE)


def _by_text(old: Flat, new: Flat) -> dict[str | None, str | None]:
    """An edit such as `remat` moves a line's equations into another body, where none is paired."""
    moves: dict[str | None, str | None] = {}
    before, after = _places(old), _places(new)
    for key, sources in before.items():
        if len(sources) == len(after.get(key, ())):
            moves.update(zip(sources, after[key], strict=True))
    return moves


def _places(flat: Flat) -> dict[tuple[object, ...], list[str]]:
    """By what identifies a line wherever it stands, the places that have it, in order."""
    provenance, files = flat.provenance, flat.program.files
    frames = filter(None, map(provenance.frame, range(len(provenance.stacks))))
    by_place = {provenance.place(frame): frame for frame in frames}
    places: dict[tuple[object, ...], list[str]] = defaultdict(list)
    for place, frame in sorted(by_place.items(), key=lambda pair: pair[1].line):
        file = files[frame.file]
        text = traced_line(file, frame.line)
        unread = os.path.basename(file.path), file.digest, frame.line
        places[unread if text is None else (frame.function, text.strip())].append(place)
    return places


def signed(amount: int | None, unit: Callable[[int | None], str]) -> str:
    if amount is None:
        return "unknown"
    return f"{'−' if amount < 0 else '+'}{unit(abs(amount))}" if amount else "the same"
