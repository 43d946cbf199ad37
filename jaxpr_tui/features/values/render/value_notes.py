"""A run's values in a few cells each: beside the rows, and in the header."""

from __future__ import annotations

import math
from collections.abc import Sequence

from jaxpr_tui.analysis.group_figures import last_result
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Equation, Item, Value, as_value
from jaxpr_tui.features.values.analysis.computed import Computed, computed
from jaxpr_tui.features.values.record.values import Loop, Reading
from jaxpr_tui.program.text import number_text
from jaxpr_tui.render.outline import Fold
from jaxpr_tui.render.spans import DOT, SPACE, Line, Span, joined

_LONGEST_PREVIEW = 22
FATES = {"not taken": "not taken", "no trip": "no iteration", "whole": "runs whole"}


def values_of(lens: Lens, item: Item) -> Sequence[Value]:
    """What a row computes, binds or returns."""
    flat = lens.flat
    if (equation := flat.equation_at(item)) is not None:
        return lens.results(equation)
    if (output := flat.output_at(item)) is None:
        return [flat.all_values[item - flat.equation_count]]
    value = as_value(flat.outputs[output])
    return [] if value is None else [value]


def alarms(nans: int, infs: int, is_harmful: bool) -> Line:
    """One that reaches an output differs without colour too."""
    counts = [f"{count:,} {name}" for count, name in ((nans, "NaN"), (infs, "inf")) if count]
    if not counts:
        return []
    text = ", ".join(counts)
    return [Span(f"!{text}", "error")] if is_harmful else [Span(text, "warning")]


def range_text(reading: Reading) -> str:
    if math.isnan(reading.low):
        return ""
    if reading.low == reading.high and not (reading.nans or reading.infs):
        return f"all {number_text(reading.low)}"
    return f"{number_text(reading.low)} … {number_text(reading.high)}"


def trip_text(loop: Loop) -> str:
    return f"iteration {loop.shown:,} of {loop.trips:,}" if loop.trips else "no iteration"


def note(lens: Lens, item: Item) -> Line:
    found, values = computed(lens), values_of(lens, item)
    equation = lens.flat.equation_at(item)
    remark = [] if equation is None else _remark(lens, equation)
    if not (found.nans[item] or found.infs[item]):
        text = "" if values[1:] and remark else _result_text(found, values)
        return joined([remark, [Span(text, "value")] if text else []], SPACE)
    readings = list(filter(None, map(found.reading, values)))
    nans, infs = sum(each.nans for each in readings), sum(each.infs for each in readings)
    alarm = next(iter(alarms(nans, infs, bool(found.harmful[item]))), Span(""))
    if any(map(found.is_harmful, found.origins_on_shown_trips(item))):
        alarm = alarm._replace(role="alarm")
    text = "" if values[1:] else _result_text(found, values)
    if text and readings[0].size == 1:
        scalar = alarm._replace(text=f"!{text}" if found.harmful[item] else text)
        return joined([remark, [scalar]], SPACE)
    return joined([remark, [Span(text, "value")] if text else [], [alarm]], SPACE)


def _result_text(found: Computed, values: Sequence[Value]) -> str:
    """Of the first, with an ellipsis for any more."""
    if not values or (reading := found.reading(values[0])) is None:
        return ""
    preview = found.preview(values[0])
    is_short = reading.size == 1 or 0 < len(preview) <= _LONGEST_PREVIEW
    return (preview if is_short else range_text(reading)) + (", …" if values[1:] else "")


def _remark(lens: Lens, equation: Equation) -> Line:
    flat, found = lens.flat, computed(lens)
    if not found.is_stepped(flat.site_of(equation)):
        return []
    if loop := found.loops.get(equation):
        return [Span(trip_text(loop), "keyword")]
    if runs_whole(lens, equation):
        return [Span(FATES["whole"], "dim")]
    return [Span("skipped", "dim")] if is_skipped(lens, equation) else []


def runs_whole(lens: Lens, equation: Equation) -> bool:
    """That a scatter's combiner is not stepped through goes without saying."""
    sites = lens.flat.bodies_of.get(equation, ())
    has_body = any(site.call and site.call.kind != "combiner" for site in sites)
    found = computed(lens)
    return has_body and equation not in found.loops and not found.is_stepped(*sites)


def is_skipped(lens: Lens, equation: Equation) -> bool:
    flat, operation = lens.flat, lens.flat.operation(equation)
    if not operation.effects or operation.calls:
        return False
    has_ref = any(flat.aval(atom).is_ref for atom in flat.operands_of(equation))
    return not has_ref and not any(map(computed(lens).reading, flat.results_of(equation)))


def fold_note(lens: Lens, fold: Fold, is_closed: bool) -> Line:
    found, start, stop = computed(lens), fold.contents.start, fold.contents.stop
    if fold.kind == "body":
        holder, position = Equation(fold.key.item), int(fold.key.tag.split()[-1])
        fate = found.fate(lens.flat.bodies_of[holder][position])
        if fate == "not taken":
            return [Span(FATES[fate], "warning")]
    if not is_closed:
        return []
    result = last_result(lens, *fold.equations) if fold.frame else None
    own = [] if result is None else note(lens, lens.flat.item_of_value(result))
    if result is not None and found.nans[lens.flat.item_of_value(result)]:
        return own
    is_harmful = found.harmful.find(1, start, stop) >= 0
    for mask, name in ((found.nans, "NaN"), (found.infs, "inf")):
        # If its own results have one, its row says so already.
        if mask.find(1, start, stop) >= 0 and not (fold.kind == "holder" and mask[fold.key.item]):
            return [Span(f"!hides {name}", "error") if is_harmful else Span(f"hides {name}", "dim")]
    return own


def header(lens: Lens, cursor: Item | None) -> Line:
    found = computed(lens)
    record, parts = found.record, []
    loops = [] if cursor is None else found.loops_around(cursor)
    if loops and (loop := found.loops.get(loops[-1])):
        parts.append([Span(trip_text(loop), "keyword")])
    if not record.made_up:
        call = f"call {record.call:,} " if record.call and not lens.flat.program.call else ""
        return joined([*parts, [Span(f"{call}run on {record.backend}", "dim")]], DOT)
    inputs = len(lens.flat.top.inputs)
    share = (
        "made-up inputs"
        if record.made_up >= inputs
        else f"{record.made_up:,} of {inputs:,} inputs made up"
    )
    return joined(
        [*parts, [Span(f"{share}, seed {record.seed}, on {record.backend}", "warning")]], DOT
    )
