"""The arithmetic in matrix products and convolutions."""

from __future__ import annotations

import math

from jaxpr_tui.analysis.flat import Flat, Site
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.reports.table import Report, grouped, largest_first, row_of, total
from jaxpr_tui.program.text import flops_text


def flops(lens: Lens) -> Report:
    flat = lens.flat
    once = {e: _flops(flat, e) for e in lens.equations() if flat.operation(e).contraction}
    runs = _runs(flat, once)
    costs: dict[int, int | None] = {}
    for equation, cost in once.items():
        times = runs[flat.site_numbers[equation]]
        if times != 0:
            costs[equation] = None if cost is None or times is None else cost * times
    in_while = {
        site.number
        for site in {flat.site_of(equation) for equation in costs}
        if any(_is_while(flat, around) for around in flat.enclosing(site))
    }
    rows = []
    for group in grouped(costs, flat.source).values():
        cost = total(map(costs.__getitem__, group))
        one_trip = any(flat.site_numbers[equation] in in_while for equation in group)
        rows.append(row_of(lens, group, cost, flops=cost, one_trip=one_trip))
        rows[-1].note = "one trip of a while" * one_trip
    return Report(
        "FLOPs of products and convolutions, at two per multiply-add, padding included",
        largest_first(rows),
        sum(filter(None, costs.values())),
        flops_text,
        is_complete=None not in costs.values(),
        remark="A scan counts its length, a cond its dearest branch, a while one trip.",
    )


def _flops(flat: Flat, equation: int) -> int | None:
    operand, axes = flat.operation(equation).contraction or (0, ())
    summed = flat.aval(flat.operands_of(equation)[operand]).shape
    result = flat.aval(flat.results_of(equation)[0]).shape
    if summed is None or result is None or not all(0 <= axis < len(summed) for axis in axes):
        return None
    sizes = [*result, *(summed[axis] for axis in axes)]
    known = [size for size in sizes if isinstance(size, int)]
    return 2 * math.prod(known) if len(known) == len(sizes) else None


def _is_while(flat: Flat, site: Site) -> bool:
    return any(other.call and other.call.kind == "predicate" for other in flat.held[site.holder])


def _own_runs(flat: Flat, site: Site) -> int | None:
    assert site.call is not None
    if site.call.kind == "aside":
        return 0
    return 1 if _is_while(flat, site) else site.call.trips


def _runs(flat: Flat, once: dict[int, int | None]) -> list[int | None]:
    """How often each site counts. An unknown length gives None, and a cheaper branch 0."""
    dearness = [0] * len(flat.sites)
    for equation, cost in once.items():
        dearness[flat.site_numbers[equation]] += 1 if cost is None else cost
    own: dict[int, int | None] = {}
    for holder, sites in reversed(flat.held.items()):
        dearest = max(sites, key=lambda site: dearness[site.number])
        for site in sites:
            is_cheaper = site.call and site.call.kind == "branch" and site is not dearest
            times = own[site.number] = 0 if is_cheaper else _own_runs(flat, site)
            dearness[flat.site_numbers[holder]] += dearness[site.number] * (
                1 if times is None else times
            )
    runs: list[int | None] = [1]
    for site in flat.sites[1:]:
        outer, times = runs[flat.site_numbers[site.holder]], own[site.number]
        runs.append(0 if 0 in (outer, times) else outer and times and outer * times)
    return runs
