"""The program as a whole: its inputs and costs, and then what looks wrong in it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from jaxpr_tui.analysis.checks import checking
from jaxpr_tui.analysis.checks.records import Finding
from jaxpr_tui.analysis.chunks import paced
from jaxpr_tui.analysis.devices import devices
from jaxpr_tui.analysis.doubts import Doubt
from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Equation, Value
from jaxpr_tui.analysis.parameters import argument_of, elements, parameters
from jaxpr_tui.analysis.repeats import stem
from jaxpr_tui.analysis.reports import findings, flops, memory
from jaxpr_tui.analysis.reports.gradients import is_recorded
from jaxpr_tui.analysis.reports.table import Fact, Figure, Report, ReportRow, grouped, total
from jaxpr_tui.extension.installed import CHECKS
from jaxpr_tui.program import read_files
from jaxpr_tui.program.text import amount_text, counted, flops_text, size_text

_PASSES = ("forward", "backward", "rest")
_INPUT_HEADINGS = ("elements", "bytes", "dtype")
_MOST_ARGUMENTS = 8
_NO_GRADIENTS = Doubt(
    "Which inputs get a gradient was not recorded.", "Trace the function itself.", True
)


def overview(lens: Lens) -> Report:
    lens = lens.whole()
    flat, costs = lens.flat, flops.costs(lens)
    weights, arithmetic = parameters(flat), total(costs.values())
    peak, inputs, shares = memory.peak(lens), _inputs(flat), _shares(lens, costs)
    count = total(elements(flat.aval(value)) for value in weights) if weights else None
    facts = []
    if weights:
        where = ", ".join(list(dict.fromkeys(argument_of(flat.path(it)) for it in weights))[:3])
        text = f"{_exact(count)} in {where}".removesuffix(" in ")
        facts.append(Fact("parameters", text, items=list(map(flat.item_of_value, weights))))
    dearest = sorted(costs, key=lambda equation: -(costs[equation] or 0))
    facts.append(Fact("FLOPs", flops_text(arithmetic) + _doubts(lens), items=dearest))
    facts += _busiest(flat, costs)
    has_peak = read_files.JAXPR not in flat.program.failed_abilities
    facts += _peak_facts(lens, peak) if has_peak else []
    facts += _pass_facts(flat, shares, dearest)
    facts += _input_facts(flat, inputs)
    fields: dict[str, Figure] = {"equations": lens.count(), "parameters": count}
    fields |= {
        "flops": arithmetic,
        "peak": peak.known_total if has_peak and peak.is_complete else None,
    }
    if devices(lens).number != 1:
        fields |= {"devices": devices(lens).number, "peak_per_device": peak.per_device}
    fields |= {"inputs": inputs, "passes": shares}
    found = checking.checked(lens)
    rows, none = [_row(flat, finding) for finding in found.findings], findings.none_text(found)
    fields["skipped"] = [skipped._asdict() for skipped in found.skipped]
    return Report(
        "The program as a whole, and what looks wrong in it",
        rows,
        len(rows),
        lambda number: counted(number, "finding") if number else none,
        fields=fields,
        facts=facts,
        remark=checking.skipped_text(found.skipped),
        doubts=[] if is_recorded(flat) else [_NO_GRADIENTS],
    )


def _row(flat: Flat, finding: Finding) -> ReportRow:
    row = findings.row_of(flat.program, finding)
    title = CHECKS[finding.check].load().title or finding.check.replace("-", " ")
    row.fields |= {"finding": title, "why": finding.message}
    return row


def _peak_facts(lens: Lens, peak: Report) -> list[Fact]:
    live = [item for row in peak.rows if row.source for item in row.items]
    live = live or [item for row in peak.rows for item in row.items]
    if not (summed := devices(lens).words):
        return [Fact("peak", f"{peak.total_text}, estimated", items=live)]
    text = f"{peak.total_text} {summed}"
    if peak.per_device is not None:
        text = f"{size_text(peak.per_device)} a device"
    return [Fact("peak", f"{text}, estimated", items=live), Fact("inputs", f"in bytes {summed}")]


def _doubts(lens: Lens) -> str:
    report = flops.flops(lens)
    left_out = sum(row.count for row in report.not_counted or ())
    doubts = [f", without {counted(left_out, 'opaque equation')}"] if left_out else []
    if any(row.fields["one_trip"] for row in report.rows):
        doubts.append(", with one iteration of each while")
    return "".join(doubts)


def _exact(count: int | None) -> str:
    return "unknown" if count is None else f"{count:,}"


def _by_argument(flat: Flat) -> dict[str, list[Value]]:
    def name(value: Value) -> str:
        if value in flat.top.consts:
            return "(consts)"
        return argument_of(flat.path(value)) or "(unnamed)"

    return grouped(flat.top.binders, name)


def _inputs(flat: Flat) -> list[dict[str, Any]]:
    return [
        {
            "argument": argument,
            "arrays": len(values),
            "elements": total(elements(flat.aval(value)) for value in values),
            "bytes": total(map(flat.nbytes, values)),
            "dtypes": _dtypes(flat, values),
        }
        for argument, values in _by_argument(flat).items()
    ]


def _dtypes(flat: Flat, values: Iterable[Value]) -> list[str]:
    """The one with the most bytes comes first."""
    sizes: Counter[str] = Counter()
    for aval in map(flat.aval, values):
        sizes[aval.dtype or aval.text] += aval.nbytes or 0
    return [dtype for dtype, _ in sizes.most_common()]


def _input_facts(flat: Flat, inputs: list[dict[str, Any]]) -> list[Fact]:
    shown, others = inputs, _by_argument(flat)
    if len(inputs) > _MOST_ARGUMENTS:
        shown = sorted(inputs, key=lambda it: -(it["bytes"] or 0))[: _MOST_ARGUMENTS - 1]
    facts = (
        [Fact("input", "elements      bytes dtype", "heading", _INPUT_HEADINGS)] if inputs else []
    )
    for it in shown:
        cells = amount_text(it["elements"]), size_text(it["bytes"]), " ".join(it["dtypes"])
        items = list(map(flat.item_of_value, others.pop(it["argument"])))
        facts.append(Fact(it["argument"], "{:>8} {:>10} {}".format(*cells), "row", cells, items))
    if len(shown) < len(inputs):
        items = [flat.item_of_value(value) for values in others.values() for value in values]
        facts.append(Fact(f"{len(others):,} more", "", "row", ("", "", ""), items))
    return facts


def _pass_facts(
    flat: Flat, shares: dict[str, dict[str, int]], dearest: list[Equation]
) -> list[Fact]:
    """The FLOPs lead to the products, and the equations to the start of the backward pass."""
    if not shares["equations"]["backward"]:
        return []
    facts = [Fact("share of", " ".join(_PASSES), "heading", _PASSES)]
    for measure, by_pass in shares.items():
        if whole := sum(by_pass.values()):
            parts = [f"{by_pass[name] / whole:>{len(name)}.0%}" for name in _PASSES]
            backward = islice(filter(flat.is_backward, flat.all_equations), 1)
            items = dearest if measure == "FLOPs" else list(backward)
            facts.append(Fact(measure, " ".join(parts), "row", parts, items))
    return facts


def _shares(lens: Lens, costs: Mapping[Equation, int | None]) -> dict[str, dict[str, int]]:
    flat = lens.flat
    passes = [
        "backward" if scope.backward else "forward" if scope.is_forward else "rest"
        for scope in flat.provenance.scopes
    ]
    arithmetic, equations = dict.fromkeys(_PASSES, 0), dict.fromkeys(_PASSES, 0)
    for equation, cost in costs.items():
        arithmetic[passes[flat.scopes[equation]]] += cost or 0
    for scope, count in Counter(map(flat.scopes.__getitem__, paced(lens.equations()))).items():
        equations[passes[scope]] += count
    return {"FLOPs": arithmetic, "equations": equations}


def _busiest(flat: Flat, costs: Mapping[Equation, int | None]) -> list[Fact]:
    """The module with the most, over all its repeats. Without scopes, a function stands for one."""

    def module_of(equation: Equation) -> str:
        module = "/".join(map(stem, flat.provenance.scopes[flat.scopes[equation]].names[-2:]))
        frame = None if module else flat.provenance.frame(flat.stacks[equation])
        return frame.function if frame else module

    members = grouped(costs, module_of)
    by_module = Counter({name: sum(costs[it] or 0 for it in own) for name, own in members.items()})
    if len(by_module) < 2 or not by_module.total():
        return []
    module, most = by_module.most_common(1)[0]
    text = f"{module}, {most / by_module.total():.0%}"
    return [Fact("most FLOPs", text, items=members[module])] if module else []
