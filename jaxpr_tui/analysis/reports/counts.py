"""Reports that count equations."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from jaxpr_tui.analysis.chunks import paced
from jaxpr_tui.analysis.file_names import package_of
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.libraries import followed_files
from jaxpr_tui.analysis.numbers import Equation, numbered
from jaxpr_tui.analysis.reports.table import Report, ReportRow, grouped, largest_first, row_of
from jaxpr_tui.program.text import counted


def _equations(number: int | None) -> str:
    return counted(number or 0, "equation")


def _by_line(lens: Lens, equations: Iterable[Equation]) -> list[ReportRow]:
    groups = grouped(equations, lens.flat.source).values()
    return largest_first(row_of(lens, group, len(group)) for group in groups)


def lines(lens: Lens) -> Report:
    meaning = "Equations per source line; a large count often means an unrolled Python loop"
    summary = ""
    if lens.flat.charge == "line" and (followed := followed_files(lens.flat)):
        lens = lens.with_flat(lens.flat.following(followed))
        package = package_of(lens.flat.program.files[min(followed)])
        summary = f"Nearly all come from one call of {package}, so its lines are listed too."
    rows = _by_line(lens, lens.equations())
    for row in rows:
        row.frame = lens.flat.provenance.frame(row.stack or 0)
    return Report(meaning, rows, lens.count(), _equations, summary=summary)


def primitives(lens: Lens) -> Report:
    rows = []
    for name, group in grouped(lens.equations(), lambda e: lens.operation(e).primitive).items():
        row = row_of(lens, group, len(group), primitive=name)
        busiest = _by_line(lens, group)[0]
        row.source, row.stack = busiest.source, busiest.stack
        is_whole = busiest.count == row.count
        row.note = name if is_whole else f"{name}, {busiest.count:,} of them on this line"
        rows.append(row)
    meaning = "Equations per primitive, with the line that makes most of each"
    return Report(meaning, largest_first(rows), lens.count(), _equations)


def dead(lens: Lens) -> Report:
    equations = [equation for equation in lens.equations() if not lens.dead.live[equation]]
    report = Report(
        "Equations that JAX's dead code elimination removes",
        _by_line(lens, equations),
        len(equations),
        _equations,
        is_complete=lens.dead.known,
        if_unknown="JAX gave no verdict on this program's dead code.",
    )
    if lens.dce:
        report.remark = f"DCE is on, and has removed {_equations(lens.dead.count)}."
    return report


def ssa(lens: Lens) -> Report:
    flat = lens.flat
    defined = bytearray(len(flat.avals))
    for site in flat.sites:
        first, binders = site.first_value, site.body.binder_count
        defined[first : first + binders] = b"\1" * binders
    is_bound = bytearray(len(flat.avals))
    bound = numbered([0]) * flat.equation_count
    rebound: Counter[Equation] = Counter()
    early: Counter[Equation] = Counter()
    for equation in flat.all_equations:
        results = lens.results(equation)
        if lens.shown[equation]:
            bound[equation] = len(results)
            for atom in lens.operands(equation):
                if atom >= 0 and not defined[atom]:
                    early[equation] += 1
        for value in results:
            if lens.shown[equation]:
                is_bound[value] = 1
                if defined[value]:
                    rebound[equation] += 1
            defined[value] = 1
    unbound_outputs = sum(1 for atom in flat.outputs if atom >= 0 and not defined[atom])
    distinct = is_bound.count(1)
    rows = []
    for group in grouped(lens.equations(), flat.source).values():
        again, soon = (
            sum(filter(None, map(faults.get, paced(group)))) for faults in (rebound, early)
        )
        faulty = [equation for equation in group if equation in rebound or equation in early]
        count = sum(map(bound.__getitem__, paced(group)))
        row = row_of(lens, faulty or group, count, rebound=again, early_uses=soon)
        row.count, row.note = count, f"{again} rebound, {soon} early" if faulty else ""
        rows.append(row)
    early_uses = early.total() + unbound_outputs
    return Report(
        "The single-assignment check: each variable is bound once, before any use",
        sorted(largest_first(rows), key=lambda row: not row.note),
        sum(paced(bound)),
        lambda number: f"{number:,} bound",
        fields={"distinct": distinct, "rebound": rebound.total(), "early_uses": early_uses},
        summary=f"{distinct:,} distinct · {rebound.total():,} rebound · "
        f"{counted(early_uses, 'use')} before the definition.",
    )
