"""The arrays that a program has captured by closure."""

from __future__ import annotations

from jaxpr_tui.analysis import flow
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Equation, Item, Value
from jaxpr_tui.analysis.reports.table import Report, ReportRow, grouped, of_bytes


def consts(lens: Lens) -> Report:
    flat, readers = lens.flat, {}
    for site in flat.sites:
        for const in lens.values(site.consts):
            if flow.feeding_slots(flat, const):
                continue  # An operand of the holder, in a const's place.
            reader = first_reader(lens, const)
            is_shown = lens.shown[flat.item_of_value(const)] and (
                not lens.dce or lens.is_used(const)
            )
            if reader is not None or is_shown:
                readers[const] = reader

    def key(const: Value) -> tuple[str | None, str, int | None]:
        reader = readers[const]
        source = None if reader is None else flat.source(reader)
        return source, flat.aval(const).text, flat.nbytes(const)

    def item(const: Value) -> Item:
        reader = readers[const]
        return flat.item_of_value(const) if reader is None else reader

    rows = []
    for (source, aval, size), group in grouped(readers, key).items():
        reader = readers[group[0]]
        items = [item(const) for const in group]
        weight = None if size is None else size * len(group)
        stack = None if reader is None else flat.stacks[reader]
        rows.append(
            ReportRow(source, items, len(group), weight, {"aval": aval, "bytes": size}, aval, stack)
        )
    return of_bytes("Arrays captured by closure, at the line that first reads each", rows)


def first_reader(lens: Lens, const: Value) -> Equation | None:
    flat = lens.flat
    values = [const, *flow.inner_forms(lens, const)]
    readers = {flat.readers[slot] for value in values for slot in lens.reading_slots(value)}
    shown = [reader for reader in readers if lens.shown[reader]]
    return min(shown, key=lambda reader: (reader in flat.bodies_of, reader), default=None)
