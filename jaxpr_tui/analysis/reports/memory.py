"""The estimated peak of memory: its course, what is live at it, and the largest values."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from jaxpr_tui.analysis import masks
from jaxpr_tui.analysis.chunks import paced
from jaxpr_tui.analysis.devices import devices
from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.liveness import Buffers
from jaxpr_tui.analysis.numbers import Value
from jaxpr_tui.analysis.parameters import argument_of
from jaxpr_tui.analysis.reports.table import (
    Figure,
    Report,
    ReportRow,
    grouped,
    inherits_shape,
    largest_first,
    total,
)
from jaxpr_tui.program.text import size_text


class _Estimate:
    def __init__(self, lens: Lens) -> None:
        flat = lens.flat
        self.lens, self.buffers = lens, Buffers(lens)
        self.everything = self.on_device = self.buffers.counted()
        self.on_host: Sequence[Value] = []
        if any(aval.on_host for aval in flat.program.avals):
            self.on_device = [value for value in self.everything if not flat.aval(value).on_host]
            self.on_host = [value for value in self.everything if flat.aval(value).on_host]
        self.timeline, self.is_complete = self.buffers.timeline(self.on_device)
        self.peak = max(paced(self.timeline))
        self.peak_time = self.timeline.index(self.peak)

    def report(self, meaning: str, rows: list[ReportRow]) -> Report:
        count = self.lens.flat.equation_count
        fields: dict[str, Figure] = {
            "peak_equation": min(self.peak_time, count - 1) if count else None
        }
        report = Report(meaning, rows, self.peak, size_text, self.is_complete, fields)
        report.remark, spread = self._remark(), devices(self.lens)
        if spread.number != 1:
            if spread.is_split_known and self.is_complete:
                report.per_device = max(self.buffers.timeline(self.on_device, per_device=True)[0])
            fields |= {"devices": spread.number, "per_device": report.per_device}
        return report

    def _remark(self) -> str:
        flat, remarks = self.lens.flat, []
        binders = flat.top.binders
        if given := sum(flat.nbytes(value) or 0 for value in self.on_device if value in binders):
            remarks.append(
                f"Inputs and consts take {size_text(given)}, and stay live unless donated."
            )
        if self.on_host:
            timeline, is_known = self.buffers.timeline(self.on_host)
            host_peak = size_text(max(timeline) if is_known else None)
            remarks.append(f"Apart from the peak, up to {host_peak} lie on the host.")
        return " ".join(remarks)

    def live_at(self, time: int) -> list[ReportRow]:
        rows = _rows(self.lens, self.buffers.live_at(time, self.on_device))
        for row in rows:
            if row.weight is not None:
                row.weight *= row.count
        return largest_first(rows)

    def peak_by_line(self) -> list[ReportRow]:
        flat = self.lens.flat

        def key(value: Value) -> tuple[str | None, str]:
            definer = flat.definers[value]
            return (flat.source(definer), "") if definer >= 0 else (None, _argument(flat, value))

        groups = grouped(self.buffers.live_at(self.peak_time, self.on_device), key)
        return largest_first(_peak_row(self.lens, *it, group) for it, group in groups.items())


def memory(lens: Lens) -> Report:
    flat, estimate = lens.flat, _Estimate(lens)
    computed = (value for value in estimate.everything if flat.definers[value] >= 0)
    report = estimate.report(
        "Peak live bytes and the largest values, each live from its definition to its last use",
        largest_first(_rows(lens, computed)),
    )
    report.timeline, report.live_at = estimate.timeline, estimate.live_at
    report.lead = estimate.peak_by_line()
    backward = bytes(scope.backward for scope in flat.provenance.scopes)
    if any(backward) and (start := masks.looked_up(backward, flat.scopes).find(1)) >= 0:
        report.backward_start = start
    return report


def peak(lens: Lens) -> Report:
    estimate = _Estimate(lens)
    return estimate.report("All that is live at the estimated peak", estimate.peak_by_line())


def _peak_row(lens: Lens, source: str | None, argument: str, group: list[Value]) -> ReportRow:
    flat = lens.flat
    size, avals = total(map(flat.nbytes, group)), {flat.aval(value).text for value in group}
    if not argument:
        items = [flat.definers[value] for value in group]
        note = avals.pop() if len(avals) == 1 else f"{len(avals)} types"
        fields: dict[str, Figure] = {"bytes": size, "input": None}
        row = ReportRow(source, items, len(group), size, fields, note, flat.stacks[items[0]])
        row.is_inherited = inherits_shape(lens, group)
        return row
    path = None
    if group[0] in flat.top.inputs:
        path = flat.path(group[0]) if len(group) == 1 else argument_of(flat.path(group[0]))
    binders = list(map(flat.item_of_value, group))
    fields = {"bytes": size, "input": path or None}
    return ReportRow(None, binders, len(group), size, fields, f"input {path}" if path else argument)


def _rows(lens: Lens, values: Iterable[Value]) -> list[ReportRow]:
    flat, definers = lens.flat, lens.flat.definers

    def key(value: Value) -> tuple[str | None, str, str, int | None]:
        definer, aval = definers[value], flat.aval(value).text
        shards = flat.site_of_value(value).shards if flat.is_sharded else 1
        if definer >= 0:
            return flat.source(definer), "", aval, shards
        return None, _argument(flat, value), aval, shards

    rows = []
    for (source, argument, aval, shards), group in grouped(values, key).items():
        first, size, notes = group[0], flat.nbytes(group[0]), [aval]
        if shards != 1:
            notes.append(f"on each of {shards or 'its'} shards")
        if flat.aval(first).on_host:
            notes.append("not in the peak")
        if argument:
            notes.append(
                f"input {flat.path(first)}"
                if first in flat.site_of_value(first).inputs
                and flat.path(first)
                and len(group) == 1
                else argument
            )
        items = [flat.item_of_value(value) if argument else definers[value] for value in group]
        stack = None if argument else flat.stacks[items[0]]
        fields: dict[str, Figure] = {"aval": aval, "bytes": size}
        rows.append(ReportRow(source, items, len(group), size, fields, "  ".join(notes), stack))
        rows[-1].is_inherited = not argument and inherits_shape(lens, group)
    return rows


def _argument(flat: Flat, binder: Value) -> str:
    """What it is a part of, in words that hold for its siblings too."""
    site = flat.site_of_value(binder)
    if binder in site.consts:
        return "const"
    if site.call:
        return "input of a body"
    return f"input {argument_of(flat.path(binder))}".rstrip()
