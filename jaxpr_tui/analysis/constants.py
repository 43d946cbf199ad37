"""The equations that depend on no input, which XLA may work out while it compiles."""

from __future__ import annotations

from jaxpr_tui.analysis import flow, masks
from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.analysis.masks import Mask
from jaxpr_tui.analysis.numbers import Equation
from jaxpr_tui.analysis.slices import Dependencies
from jaxpr_tui.program.primitives import is_callback

_FROM_OUTSIDE = {"axis_index", "program_id", "rng_uniform"}


def from_outside(flat: Flat) -> list[Equation]:
    """Those whose results an effect, a device or a grid supplies."""
    varies = bytes(
        not operation.calls
        and bool(
            operation.effects
            or operation.primitive in _FROM_OUTSIDE
            or is_callback(operation.primitive)
        )
        for operation in flat.program.operations
    )
    return [
        flat.all_equations[it] for it in masks.members(masks.looked_up(varies, flat.operations))
    ]


def constant_equations(flat: Flat, on_every_trip: bool = False) -> Mask:
    """A const is no input. What an effect, a device or a grid supplies is one.

    `on_every_trip` also leaves out what depends on a loop's carry or slice.
    """
    seeds: list[int] = [*from_outside(flat)]
    for site in flat.sites:
        unfed = (value for value in site.inputs if not flow.feeding_slots(flat, value))
        seeds += map(flat.item_of_value, unfed)
        if on_every_trip and site.call and site.call.kind in ("loop", "predicate"):
            changing = (value for value in site.inputs if flow.role(flat, value) != "const")
            seeds += map(flat.item_of_value, changing)
    reached = Dependencies(flat).reached_from(seeds)
    for holder in reversed(flat.bodies_of):
        if reached.find(1, holder, flat.end(holder)) >= 0:
            reached[holder] = 1
    return masks.inverse(reached[: flat.equation_count])
