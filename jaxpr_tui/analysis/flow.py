"""Following one value across the boundaries of bodies."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from jaxpr_tui.analysis.flat import Flat, Site
from jaxpr_tui.analysis.lens import Lens


class Origin(NamedTuple):
    item: int  # The row that shows it.
    atom: int


class _Links(NamedTuple):
    operands: dict[int, list[int]]  # By binder.
    binders: dict[int, list[int]]  # By operand.
    carries: dict[int, list[tuple[int, int]]]  # By binder.
    outputs: dict[int, list[int]]  # By result.
    results: dict[int, list[int]]  # By output.


@lru_cache(maxsize=4096)
def _links(site: Site) -> _Links:
    links, call = _Links({}, {}, {}, {}, {}), site.call
    for operand, binder in call.feeds if call else ():
        links.operands.setdefault(binder, []).append(operand)
        links.binders.setdefault(operand, []).append(binder)
    for sibling, output, binder in call.carries if call else ():
        links.carries.setdefault(binder, []).append((sibling, output))
    for output, result in call.yields if call else ():
        links.outputs.setdefault(result, []).append(output)
        links.results.setdefault(output, []).append(result)
    return links


def feeding_slots(flat: Flat, binder: int) -> list[int]:
    site = flat.site_of_value(binder)
    operands = _links(site).operands.get(binder - site.first_value, ())
    return [flat.operand_starts[site.holder] + operand for operand in operands]


def carried_outputs(flat: Flat, binder: int) -> list[int]:
    """The outputs that feed a loop's carry on later trips."""
    site = flat.site_of_value(binder)
    carries = _links(site).carries.get(binder - site.first_value, ())
    return [
        flat.bodies_of[site.holder][sibling].first_output + output for sibling, output in carries
    ]


def fed_binders(flat: Flat, slot: int) -> list[int]:
    equation = flat.readers[slot]
    operand = slot - flat.operand_starts[equation]
    sites = flat.bodies_of.get(equation, ())
    return [s.first_value + binder for s in sites for binder in _links(s).binders.get(operand, ())]


def yielding_outputs(flat: Flat, value: int) -> list[int]:
    """The outputs of bodies that become this result of their holder."""
    holder = flat.definers[value]
    if holder not in flat.bodies_of:
        return []
    result = flat.results_of(holder).index(value)
    return [
        s.first_output + o
        for s in flat.bodies_of[holder]
        for o in _links(s).outputs.get(result, ())
    ]


def destinations(flat: Flat, output: int) -> tuple[list[int], list[int]]:
    """The carries of its own body that an output feeds, and the results that it becomes."""
    site = flat.site_of_output(output)
    if site.call is None:
        return [], []
    position, siblings = output - site.first_output, flat.bodies_of[site.holder]
    carries = [b for s, o, b in site.call.carries if o == position and siblings[s] is site]
    results = flat.results_of(site.holder)
    yielded = _links(site).results.get(position, ())
    return [site.first_value + binder for binder in carries], [results[r] for r in yielded]


def role(flat: Flat, binder: int) -> str:
    site = flat.site_of_value(binder)
    return site.call.roles[binder - site.first_value] if site.call and site.call.roles else ""


def inner_forms(lens: Lens, value: int) -> Iterator[int]:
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


def origins(flat: Flat, value: int) -> list[Origin]:
    """Where a value is really computed, or enters the program, in reading order of discovery."""
    found: list[Origin] = []
    pending, seen = [Origin(flat.equation_count + value, value)], set()
    while pending:
        place = pending.pop()
        if place.atom < 0:
            found.append(place)
        elif place.atom not in seen:
            seen.add(place.atom)
            if earlier := _one_step_back(flat, place.atom):
                pending += reversed(earlier)
            elif (definition := flat.definition(place.atom)) is not None:
                found.append(Origin(definition, place.atom))
    return list(dict.fromkeys(found))


def _one_step_back(flat: Flat, value: int) -> list[Origin]:
    def of_outputs(outputs: list[int]) -> list[Origin]:
        return [Origin(flat.first_output_item + output, flat.outputs[output]) for output in outputs]

    if flat.is_binder(value):
        slots = feeding_slots(flat, value)
        fed = [Origin(flat.readers[slot], flat.operands[slot]) for slot in slots]
        return fed + of_outputs(carried_outputs(flat, value))
    earlier = []
    for output in yielding_outputs(flat, value):
        site = flat.site_of_output(output)
        if site.call and site.call.kind == "combiner":
            return []  # The holder itself does the computing.
        earlier += of_outputs([output])
        if may_run_no_trip(site):
            earlier += [Origin(flat.equation_count + b, b) for b in destinations(flat, output)[0]]
    return earlier
