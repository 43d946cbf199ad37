"""A run's values in the detail pane: origins, statistics, and a loop's carries over its trips."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Atom, Equation, Item, Value
from jaxpr_tui.features.values.analysis import nans
from jaxpr_tui.features.values.analysis.computed import computed
from jaxpr_tui.features.values.record.values import Loop
from jaxpr_tui.features.values.render import value_notes
from jaxpr_tui.program.source_text import traced_line
from jaxpr_tui.program.text import counted, number_text
from jaxpr_tui.render.places import place
from jaxpr_tui.render.spans import SPACE, Line, Span, plain, width_of, wrap

_BLOCKS = " ▁▂▃▄▅▆▇█"
_MOST_LISTED = 6
_WHOLE = "Its body cannot be stepped into, so it runs whole."
_NO_VALUES = {
    "not taken": "This branch was not taken.",
    "no trip": "This loop made no iteration.",
    "whole": "This body runs whole, so the values inside it are not known.",
}


def section(lens: Lens, item: Item, width: int) -> list[Line]:
    flat, found = lens.flat, computed(lens)
    if (fate := found.fate(flat.site_of_item(item))) != "ran":
        return list(wrap([Span(_NO_VALUES[fate], "dim")], width))
    lines = list(_origins(lens, item, width))
    if (equation := flat.equation_at(item)) is None:
        values = value_notes.values_of(lens, item)
        return lines + [line for value in values for line in _statistics(lens, value, [], width)]
    if loop := found.loops.get(equation):
        lines += _loop(lens, equation, loop, width)
    elif value_notes.runs_whole(lens, equation):
        lines += wrap([Span(_WHOLE, "dim")], width)
    elif value_notes.is_skipped(lens, equation):
        lines += wrap([Span("Skipped: it is an effect whose result nothing reads.", "dim")], width)
    lines += _listed(lens, "out ", lens.results(equation), width)
    return lines + list(_listed(lens, "in  ", lens.operands(equation), width))


def _origins(lens: Lens, item: Item, width: int) -> Iterator[Line]:
    flat, found = lens.flat, computed(lens)
    for number in found.origins_on_shown_trips(item):
        origin = found.record.origins[number]
        name, why = nans.NAMES[origin.kind], Span(nans.explanation(lens, origin))
        if found.is_harmful(number):
            yield from wrap([Span(f"!{name} starts here", "alarm"), SPACE, why], width, 2)
        else:
            yield from wrap([Span(f"A harmless {name}: ", "warning"), why], width, 2)
            continue
        equation = flat.equation_at(item)
        if equation is not None and (frame := flat.provenance.frame(flat.stacks[equation])):
            code = (traced_line(flat.program.files[frame.file], frame.line) or "").strip()[:200]
            where = Span(place(flat, flat.stacks[equation]), "heading")
            yield from wrap([where, SPACE, Span(code)], width, 2)
        if advice := nans.advice(lens, origin):
            yield from wrap([Span(advice, "dim")], width)


def _listed(lens: Lens, keyword: str, atoms: Sequence[Atom], width: int) -> Iterator[Line]:
    """Where there are many, those that are not finite come first."""
    found, first = computed(lens), lens.flat.equation_count
    values = [Value(atom) for atom in dict.fromkeys(atoms) if atom >= 0]
    if len(values) > _MOST_LISTED:
        values.sort(key=lambda value: not (found.nans[first + value] or found.infs[first + value]))
    for value in values[:_MOST_LISTED]:
        name = Span(lens.flat.name(value), "variable", ("select", value))
        yield from _statistics(lens, value, [Span(keyword, "keyword"), name, SPACE], width)
    if rest := values[_MOST_LISTED:]:
        yield [Span(keyword, "keyword"), Span(f"{len(rest):,} more: w selects one", "dim")]


def _statistics(lens: Lens, value: Value, label: Line, width: int) -> Iterator[Line]:
    found = computed(lens)
    if (reading := found.reading(value)) is None:
        return
    is_harmful = bool(found.harmful[lens.flat.item_of_value(value)])
    alarms = value_notes.alarms(reading.nans, reading.infs, is_harmful)
    preview, indent = found.preview(value), 4 if label else 2
    if reading.size <= 1 and found.record.has_numbers:
        yield from wrap(
            [*label, Span(preview, alarms[0].role if alarms else "value")], width, indent
        )
        return
    figures = {"min": reading.low, "max": reading.high, "mean": reading.mean}
    measures = [
        [Span(f"{name} ", "dim"), Span(number_text(number), "value")]
        for name, number in figures.items()
        if not math.isnan(number)
    ]
    histogram = "".join(_BLOCKS[min(level, 8)] for level in reading.histogram)
    if preview:
        yield from wrap([*label, Span(preview, "value")], width, indent)
    lead = [Span(" " * indent)] if preview and label else label
    yield from _packed(lead, measures, width, indent)
    zeros = [Span(f"{counted(reading.zeros, 'zero')} of {reading.size:,}", "dim")]
    bars = [Span(histogram, "bar")] if histogram and not preview else []
    yield from _packed([Span(" " * indent)] if label else [], [bars, alarms, zeros], width, indent)


def _packed(lead: Line, parts: list[Line], width: int, indent: int) -> Iterator[Line]:
    """As many parts on a line as fit, and none of them broken."""
    line = lead
    gap: Line = []
    for part in filter(None, parts):
        if gap and width_of(line + gap + part) > width:
            yield line
            line, gap = [Span(" " * indent)], []
        line, gap = line + gap + part, [Span("  ")]
    if plain(line):
        yield line


def _loop(lens: Lens, equation: Equation, loop: Loop, width: int) -> Iterator[Line]:
    title = [Span(value_notes.trip_text(loop), "keyword")]
    yield from wrap([*title, Span(", counting from 0" if loop.trips else "", "dim")], width)
    if not (loop.trips > 0 and any(loop.sizes)):
        return
    yield from wrap(
        [Span("Each carry's largest magnitude over the iterations, on a log scale:", "dim")], width
    )
    carries = [list(map(float, sizes)) for sizes in loop.sizes[:100]]
    order = sorted(range(len(carries)), key=lambda k: all(map(math.isfinite, carries[k])))
    site = lens.flat.bodies_of[equation][-1]
    binders = [site.binders[binder] for _, _, binder in site.call.carries] if site.call else []
    for position in order[:_MOST_LISTED]:
        if position < len(binders) and (sizes := carries[position]):
            ends = f"{number_text(sizes[0])} → {number_text(sizes[-1])}"
            name = Span(
                lens.flat.name(binders[position]), "variable", ("select", binders[position])
            )
            yield [name, SPACE, Span(ends, "value")]
            yield [Span("  "), *_plot(sizes, width - 2)]
    columns = min(len(carries[0]), width - 2)
    yield [Span(" " * (2 + loop.shown * columns // loop.trips)), Span("↑", "keyword")]
    if len(loop.sizes) > _MOST_LISTED:
        yield [Span(f"{len(loop.sizes) - _MOST_LISTED:,} more carries", "dim")]


def _plot(sizes: Sequence[float], width: int) -> Line:
    """A cell covers one stretch of trips or several, and shows the worst among them."""
    columns = max(1, min(len(sizes), width))
    edges = [len(sizes) * column // columns for column in range(columns + 1)]
    stretches = (sizes[edges[column] : edges[column + 1]] for column in range(columns))
    worst = [math.nan if any(map(math.isnan, each)) else max(each) for each in stretches]
    logarithms = [math.log(size) for size in worst if 0 < size < math.inf]
    low, high = min(logarithms, default=0), max(logarithms, default=0)

    def cell(size: float) -> Span:
        if not math.isfinite(size):
            return Span("N" if math.isnan(size) else "∞", "error")
        if size <= 0:
            return Span("_", "bar")
        share = (math.log(size) - low) / (high - low) if high > low else 0
        return Span(_BLOCKS[1 + round(7 * share)], "bar")

    return list(map(cell, worst))
