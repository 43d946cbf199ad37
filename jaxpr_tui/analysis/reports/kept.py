"""Arrays that a program holds on to: captured consts, and residuals for the backward pass."""

from __future__ import annotations

from jaxpr_tui.analysis import flow
from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.reports.table import Report, Row, grouped, largest_first, row_of, total
from jaxpr_tui.program.text import size_text


def consts(lens: Lens) -> Report:
    flat, readers = lens.flat, {}
    for site in flat.sites:
        for const in lens.values(site.consts):
            if flow.feeding_slots(flat, const):
                continue  # An operand of the holder, in a const's place.
            reader = _first_reader(lens, const)
            is_shown = lens.shown[flat.equation_count + const] and (
                not lens.dce or lens.is_used(const)
            )
            if reader is not None or is_shown:
                readers[const] = reader

    def key(const: int) -> tuple[str | None, str, int | None]:
        reader = readers[const]
        source = None if reader is None else flat.source(reader)
        return source, flat.aval(const).text, flat.nbytes(const)

    rows = []
    for (source, aval, size), group in grouped(readers, key).items():
        reader = readers[group[0]]
        items = [flat.equation_count + c if readers[c] is None else readers[c] or 0 for c in group]
        weight = None if size is None else size * len(group)
        stack = None if reader is None else flat.stacks[reader]
        rows.append(
            Row(source, items, len(group), weight, {"aval": aval, "bytes": size}, aval, stack)
        )
    return _of_bytes("Arrays captured by closure, at the line that first reads each", rows)


def _first_reader(lens: Lens, const: int) -> int | None:
    flat = lens.flat
    values = [const, *flow.inner_forms(lens, const)]
    readers = {flat.readers[slot] for value in values for slot in lens.reading_slots(value)}
    shown = [reader for reader in readers if lens.shown[reader]]
    return min(shown, key=lambda reader: (reader in flat.bodies_of, reader), default=None)


def _of_bytes(meaning: str, rows: list[Row]) -> Report:
    weights = [row.weight for row in rows]
    known = sum(filter(None, weights))
    return Report(meaning, largest_first(rows), known, size_text, None not in weights)


def residuals(lens: Lens) -> Report:
    flat = lens.flat
    backward = bytes(scope.backward for scope in flat.provenance.scopes)
    read = {
        atom
        for equation, scope in enumerate(flat.scopes)
        if backward[scope] and lens.present[equation]
        for atom in lens.operands(equation)
    }
    makers: dict[int, int] = {}
    for value in sorted({_outside(flat, atom) for atom in read if atom >= 0}):
        if value >= 0 and (definer := flat.definers[value]) >= 0 and not flat.is_backward(definer):
            maker = _maker(flat, value)
            if maker is not None and lens.shown[maker]:
                makers[value] = maker
    rows = []
    for group in grouped(makers, lambda value: flat.source(makers[value])).values():
        size = total(map(flat.nbytes, group))
        rows.append(row_of(lens, [makers[value] for value in group], size, bytes=size))
        avals = {flat.aval(value).text for value in group}
        rows[-1].note = avals.pop() if len(avals) == 1 else f"{len(avals)} types"
    report = _of_bytes("Values that the forward pass computes and the backward pass reads", rows)
    on_host = total(flat.nbytes(value) for value in makers if flat.aval(value).on_host)
    if not any(backward):
        report.remark = "This program has no backward pass."
    elif on_host != 0:
        report.remark = f"Of these, {size_text(on_host)} lie on the host."
    return report


def _outside(flat: Flat, value: int) -> int:
    """The value that is passed in, for a binder of a body that holds part of the backward pass."""
    while value >= 0 and flat.definers[value] < 0 and (slots := flow.feeding_slots(flat, value)):
        value = flat.operands[slots[0]]
    return value


def _maker(flat: Flat, value: int) -> int | None:
    """The equation that computes it, inside any body. None if it only passes an input on."""
    definer = flat.definers[value]
    if definer not in flat.bodies_of:
        return definer
    found = flow.origins(flat, value)
    inside = [o.item for o in found if definer <= o.item < flat.end(definer) and o.atom >= 0]
    if inside:
        return inside[0]
    is_input = all(
        o.atom in flat.top.binders and flat.aval(o.atom) == flat.aval(value) for o in found
    )
    return None if is_input else definer
