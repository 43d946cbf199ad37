"""Following one value across the boundaries of bodies."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from jaxpr_tui.analysis.flat import Flat, Site
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Atom, Item, Output, Slot, Value, as_value


class ValueSource(NamedTuple):
    """A place that a value comes from."""

    item: Item  # The row that shows it.
    atom: Atom


def feeding_slots(flat: Flat, binder: Value) -> list[Slot]:
    site = flat.site_of_value(binder)
    operands = flat.links(site).operands.get(binder - site.first_value, ())
    return [flat.slots(site.holder)[operand] for operand in operands]


def carried_outputs(flat: Flat, binder: Value) -> list[Output]:
    """The outputs that feed a loop's carry on later trips."""
    site = flat.site_of_value(binder)
    carries = flat.links(site).carries.get(binder - site.first_value, ())
    return [flat.bodies_of[site.holder][sibling].outputs[output] for sibling, output in carries]


def fed_binders(flat: Flat, slot: Slot) -> list[Value]:
    equation = flat.readers[slot]
    operand = slot - flat.operand_starts[equation]
    sites = flat.bodies_of.get(equation, ())
    return [s.binders[binder] for s in sites for binder in flat.links(s).binders.get(operand, ())]


def yielding_outputs(flat: Flat, value: Value) -> list[Output]:
    """The outputs of bodies that become this result of their holder."""
    holder = flat.definers[value]
    if holder not in flat.bodies_of:
        return []
    result = flat.results_of(holder).index(value)
    return [
        s.outputs[o] for s in flat.bodies_of[holder] for o in flat.links(s).outputs.get(result, ())
    ]


def destinations(flat: Flat, output: Output) -> tuple[list[Value], list[Value]]:
    """The carries of its own body that an output feeds, and the results that it becomes."""
    site = flat.site_of_output(output)
    if site.call is None:
        return [], []
    position, siblings = output - site.first_output, flat.bodies_of[site.holder]
    carried_to = flat.links(site).carried_to.get(position, ())
    carries = [binder for sibling, binder in carried_to if siblings[sibling] is site]
    results = flat.results_of(site.holder)
    yielded = flat.links(site).results.get(position, ())
    return [site.binders[binder] for binder in carries], [results[r] for r in yielded]


def role(flat: Flat, binder: Value) -> str:
    site = flat.site_of_value(binder)
    return site.call.roles[binder - site.first_value] if site.call and site.call.roles else ""


def inner_forms(lens: Lens, value: Value) -> Iterator[Value]:
    """What a value becomes inside the bodies that it is passed to, at any depth."""
    flat, pending, seen = lens.flat, [value], {value}
    while pending:
        for slot in lens.reading_slots(pending.pop()):
            for binder in lens.values(fed_binders(flat, slot)):
                if binder not in seen:
                    seen.add(binder)
                    pending.append(binder)
                    yield binder


def may_run_no_trip(site: Site) -> bool:
    return site.call is not None and site.call.kind == "loop" and not site.call.trips


def origins(flat: Flat, value: Value) -> list[ValueSource]:
    """Where a value is really computed, or enters the program, in reading order of discovery."""
    found: list[ValueSource] = []
    pending, seen = [ValueSource(flat.item_of_value(value), value)], set()
    while pending:
        place = pending.pop()
        current = as_value(place.atom)
        if current is None:
            found.append(place)
        elif current not in seen:
            seen.add(current)
            if earlier := _one_step_back(flat, current):
                pending += reversed(earlier)
            elif (definition := flat.definition(current)) is not None:
                found.append(ValueSource(definition, current))
    return list(dict.fromkeys(found))


def _one_step_back(flat: Flat, value: Value) -> list[ValueSource]:
    def of_outputs(outputs: list[Output]) -> list[ValueSource]:
        return [
            ValueSource(flat.item_of_output(output), flat.outputs[output]) for output in outputs
        ]

    if flat.is_binder(value):
        slots = feeding_slots(flat, value)
        fed = [ValueSource(flat.readers[slot], flat.operands[slot]) for slot in slots]
        return fed + of_outputs(carried_outputs(flat, value))
    earlier = []
    for output in yielding_outputs(flat, value):
        site = flat.site_of_output(output)
        if site.call and site.call.kind == "combiner":
            return []  # The holder itself does the computing.
        earlier += of_outputs([output])
        if may_run_no_trip(site):
            earlier += [
                ValueSource(flat.item_of_value(b), b) for b in destinations(flat, output)[0]
            ]
    return earlier
