"""The values that the forward pass keeps for the backward pass."""

from __future__ import annotations

from itertools import compress
from typing import cast

from jaxpr_tui.analysis import flow, masks
from jaxpr_tui.analysis.chunks import paced
from jaxpr_tui.analysis.doubts import Doubt
from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Atom, Equation, Value
from jaxpr_tui.analysis.reports.table import (
    Report,
    grouped,
    inherits_shape,
    of_bytes,
    row_of,
    total,
)
from jaxpr_tui.program.text import size_text


def makers(lens: Lens) -> dict[Value, Equation]:
    """Each residual, with the equation that computes it."""
    flat = lens.flat
    backward = bytes(scope.backward for scope in flat.provenance.scopes)
    if not any(backward):
        return {}
    read = bytearray(len(flat.avals))
    for equation, scope in zip(flat.all_equations, flat.scopes, strict=True):
        if backward[scope] and lens.present[equation]:
            for atom in lens.operands(equation):
                if atom >= 0:
                    read[atom] = 1
    outside = (_outside(flat, value) for value in compress(paced(flat.all_values), read))
    needed = masks.of((value for value in outside if value >= 0), len(read))
    found: dict[Value, Equation] = {}
    for value in compress(paced(flat.all_values), needed):
        definer = flat.definers[value]
        if definer >= 0 and not flat.is_backward(definer):
            maker = _maker(flat, value)
            if maker is not None and lens.shown[maker]:
                found[value] = maker
    return found


def residuals(lens: Lens) -> Report:
    flat, found = lens.flat, makers(lens)
    rows = []
    for group in grouped(found, lambda value: flat.source(found[value])).values():
        size = total(map(flat.nbytes, group))
        rows.append(row_of(lens, [found[value] for value in group], size, bytes=size))
        rows[-1].is_inherited = inherits_shape(lens, group)
        avals = {flat.aval(value).text for value in group}
        rows[-1].note = avals.pop() if len(avals) == 1 else f"{len(avals)} types"
    report = of_bytes("Values that the forward pass computes and the backward pass reads", rows)
    on_host = total(flat.nbytes(value) for value in found if flat.aval(value).on_host)
    if not any(scope.backward for scope in flat.provenance.scopes):
        report.remark = "This program has no backward pass."
        report.doubts = [Doubt(report.remark, "Open the gradient: the train step, or -t grad.")]
    elif on_host != 0:
        report.remark = f"Of these, {size_text(on_host)} lie on the host."
    return report


def _outside(flat: Flat, value: Value) -> Atom:
    """The value that is passed in, for a binder of a body that holds part of the backward pass."""
    while value >= 0 and flat.definers[value] < 0 and (slots := flow.feeding_slots(flat, value)):
        value = cast("Value", flat.operands[slots[0]])  # A literal ends the loop.
    return value


def _maker(flat: Flat, value: Value) -> Equation | None:
    """The equation that computes it, inside any body. None if it only passes an input on."""
    definer = flat.definers[value]
    if definer not in flat.bodies_of:
        return definer
    found = flow.origins(flat, value)
    inside = [o.item for o in found if definer <= o.item < flat.end(definer) and o.atom >= 0]
    if inside:
        return Equation(inside[0])
    is_input = all(
        o.atom in flat.top.binders and flat.aval(o.atom) == flat.aval(value) for o in found
    )
    return None if is_input else definer
