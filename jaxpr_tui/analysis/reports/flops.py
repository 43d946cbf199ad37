"""The arithmetic in matrix products and convolutions."""

from __future__ import annotations

import math
from itertools import compress

from jaxpr_tui.analysis import masks
from jaxpr_tui.analysis.chunks import paced
from jaxpr_tui.analysis.doubts import Doubt
from jaxpr_tui.analysis.flat import Flat, Site, product
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Equation
from jaxpr_tui.analysis.reports.table import (
    ONE_TRIP,
    Report,
    ReportRow,
    grouped,
    largest_first,
    row_of,
    total,
)
from jaxpr_tui.program.model import Operation
from jaxpr_tui.program.text import counted, flops_text


def is_product(operation: Operation) -> bool:
    return operation.contraction is not None or operation.arithmetic == "product"


def costs(lens: Lens) -> dict[Equation, int | None]:
    """Of each product that is shown, over all its trips and shards."""
    return lens.derived(_costs)


def _costs(lens: Lens) -> dict[Equation, int | None]:
    flat = lens.flat
    products = masks.looked_up(bytes(map(is_product, flat.program.operations)), flat.operations)
    shown = masks.both(products, lens.shown[: flat.equation_count])
    once = {
        equation: _flops(flat, equation) for equation in compress(paced(flat.all_equations), shown)
    }
    runs = _runs(flat, once)
    return {
        equation: product(cost, runs[flat.site_numbers[equation]])
        for equation, cost in once.items()
        if runs[flat.site_numbers[equation]] != 0
    }


def flops(lens: Lens) -> Report:
    flat, found = lens.flat, costs(lens)
    in_while = {
        site.number
        for site in {flat.site_of(equation) for equation in found}
        if any(_is_while(flat, around) for around in flat.enclosing(site))
    }
    rows = []
    for group in grouped(found, flat.source).values():
        cost = total(map(found.__getitem__, group))
        looping = sum(1 for equation in group if flat.site_numbers[equation] in in_while)
        rows.append(row_of(lens, group, cost, flops=cost, one_trip=looping > 0))
        if looping:
            rows[-1].note = (
                "one iteration of a while" if looping == len(group) else "partly in a while"
            )
    not_counted, doubts = _not_counted(lens, lens.equations()), [ONE_TRIP] if in_while else []
    if count := sum(row.count for row in not_counted):
        cause = f"The total leaves out {counted(count, 'equation')} of unknown cost."
        doubts.append(Doubt(cause, "To bound the products alone: --filter prim:dot_general", True))
    remark = "A scan counts its length, a cond its dearest branch, a while one iteration."
    return Report(
        "FLOPs of products and convolutions, at two per multiply-add",
        largest_first(rows),
        sum(filter(None, found.values())),
        flops_text,
        is_complete=None not in found.values(),
        remark=f"{remark} All shards count." if flat.is_sharded else remark,
        not_counted=not_counted,
        doubts=doubts,
    )


def _not_counted(lens: Lens, equations: list[Equation]) -> list[ReportRow]:
    flat = lens.flat
    opaque = [
        equation
        for equation in equations
        if flat.operation(equation).arithmetic == "uncounted" and not _is_aside(flat, equation)
    ]
    rows = []
    groups = grouped(opaque, lambda e: (flat.operation(e).primitive, flat.source(e)))
    for (primitive, _), group in groups.items():
        rows.append(row_of(lens, group, len(group), primitive=primitive))
        rows[-1].note = primitive
    return largest_first(rows)


def _is_aside(flat: Flat, equation: Equation) -> bool:
    around = flat.enclosing(flat.site_of(equation))
    return any(site.call and site.call.kind == "aside" for site in around)


def _flops(flat: Flat, equation: Equation) -> int | None:
    operation = flat.operation(equation)
    if operation.contraction is None:
        return operation.flops
    operand, axes = operation.contraction
    summed = flat.aval(flat.operands_of(equation)[operand]).shape
    result = flat.aval(flat.results_of(equation)[0]).shape
    if summed is None or result is None or not all(0 <= axis < len(summed) for axis in axes):
        return None
    sizes = [*result, *(summed[axis] for axis in axes)]
    known = [size for size in sizes if isinstance(size, int)]
    return 2 * math.prod(known) if len(known) == len(sizes) else None


def _is_while(flat: Flat, site: Site) -> bool:
    """One whose number of iterations is not known. HLO often tells it."""
    calls = [other.call for other in flat.bodies_of[site.holder] if other.call]
    return any(call.kind == "predicate" for call in calls) and calls[-1].trips is None


def _own_runs(flat: Flat, site: Site) -> int | None:
    assert site.call is not None
    if site.call.kind == "aside":
        return 0
    if _is_while(flat, site) or site.call.kind == "predicate":
        return 1
    return product(site.call.trips, site.call.shards)


def _runs(flat: Flat, once: dict[Equation, int | None]) -> list[int | None]:
    """How often each site counts. An unknown length gives None, and a cheaper branch 0."""
    site_costs = [0] * len(flat.sites)
    for equation, cost in once.items():
        site_costs[flat.site_numbers[equation]] += 1 if cost is None else cost
    own: dict[int, int | None] = {}
    for holder, sites in reversed(flat.bodies_of.items()):
        costliest = max(sites, key=lambda site: site_costs[site.number])
        for site in sites:
            is_cheaper = site.call and site.call.kind == "branch" and site is not costliest
            times = 0 if is_cheaper else _own_runs(flat, site)
            own[site.number] = times
            repeats = 1 if times is None else times
            site_costs[flat.site_numbers[holder]] += site_costs[site.number] * repeats
    runs: list[int | None] = [flat.program.shards]
    for site in flat.sites[1:]:
        runs.append(product(runs[flat.site_numbers[site.holder]], own[site.number]))
    return runs
