"""Where the NaNs and infinities of a run come from."""

from __future__ import annotations

from jaxpr_tui.analysis.doubts import Doubt
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Equation, Item
from jaxpr_tui.analysis.reports.consts import first_reader
from jaxpr_tui.analysis.reports.table import Figure, Report, ReportRow, grouped
from jaxpr_tui.features.values.analysis import json_fields, remedies
from jaxpr_tui.features.values.analysis.computed import Computed, computed
from jaxpr_tui.features.values.record.values import Origin, Values
from jaxpr_tui.program.text import counted

NAMES = {"nan": "NaN", "inf": "inf"}
_PRESUMED = "Later iterations ran compiled, and are presumed to have passed it on."

_NOT_REPRODUCED = "The script's call gave a NaN, and this run of it does not."


def nans(lens: Lens) -> Report:
    found = computed(lens)
    rows = [_row(lens, found, number) for number in found.findings()]
    rows = [row for row in rows if lens.shown[row.items[0]]]

    def key(row: ReportRow) -> tuple[object, ...]:
        alike = ("kind", "reaches_output", "primitive", "backward", "input")
        return row.source, *(row.fields[name] for name in alike)

    merged: list[ReportRow] = []
    for first, *others in grouped(rows, key).values():
        first.items = [*first.items, *(row.items[0] for row in others)]
        first.count = len(first.items)
        if any(row.advice == first.advice for row in merged):
            first.advice = ""
        merged.append(first)
    if text := _only_when_compiled(lens):
        merged.insert(0, _compiled_row(lens, text))
    elif _is_not_reproduced(lens, found.record):
        merged.insert(0, _unreproduced_row())
    total = sum(row.count for row in merged if row.fields["reaches_output"])
    merged += _overflow_rows(lens, found)
    record = found.record
    doubts = [
        Doubt(f"An output of type {it} cannot be looked into.", "Return its arrays.", True)
        for it in record.unread
    ]
    remarks = [_about_inputs(record), *record.remarks, *(it.cause for it in doubts)]
    remarks.append(_about_compiled(found))
    return Report(
        "Where each NaN and infinity was made. A harmless one reaches no output as such",
        merged,
        total,
        _total_text,
        remark=" ".join(filter(None, remarks)),
        doubts=doubts,
        fields=json_fields.of_program(lens),
    )


def _overflow_rows(lens: Lens, found: Computed) -> list[ReportRow]:
    """For the integers that wrapped on the way to an origin that reaches an output."""
    flat, rows = lens.flat, dict[str | None, ReportRow]()
    for origin in found.record.origins:
        equation = found.equation_at(origin.wrapped_at)
        if origin.reaches_output and equation is not None and lens.shown[equation]:
            fields = _bare_fields(origin.wrap) | {"kind": "overflow"}
            fields["primitive"] = flat.operation(equation).primitive
            source, stack = flat.source(equation), flat.stacks[equation]
            row = ReportRow(source, [equation], 1, None, fields, origin.wrap, stack, "overflow")
            row.advice = "The row above was made of this integer. Compute it in a float."
            rows.setdefault(source, row)
    return list(rows.values())


def _has_nan(record: Values) -> bool:
    return any(origin.reaches_output and origin.kind == "nan" for origin in record.origins)


def _is_not_reproduced(lens: Lens, record: Values) -> bool:
    return (record.call_gave_nan or lens.flat.program.returned_nan) and not _has_nan(record)


def _unreproduced_row() -> ReportRow:
    text = _NOT_REPRODUCED
    cause = "A pure_callback, or the order of a sum on the device, may differ from call to call."
    return ReportRow(None, [], 1, None, _bare_fields(text), text, label="NaN", advice=cause)


def _bare_fields(why: str) -> dict[str, Figure]:
    fields: dict[str, Figure] = {"kind": "nan", "reaches_output": True, "primitive": None}
    return fields | {"backward": False, "trips": (), "input": None, "why": why}


def _total_text(total: int | None) -> str:
    if not total:
        return "none reaches an output"
    return f"{counted(total, 'origin')} {'reaches' if total == 1 else 'reach'} an output"


def _about_inputs(record: Values) -> str:
    if record.call is not None and not record.made_up:
        return f"It ran on {record.backend}, on the arguments of call {record.call:,}."
    if not record.made_up:
        return f"It ran on {record.backend}."
    return f"It ran on {record.backend}, on made-up inputs: give real ones to find a real NaN."


def _about_compiled(found: Computed) -> str:
    if found.record.compiled_nans == ():
        return "The compiled program gives no NaN either."
    is_open = found.record.compiled_nans is None and not _has_nan(found.record)
    return "The compiled program was not run." if is_open else ""


def _only_when_compiled(lens: Lens) -> str:
    """Empty unless the compiled program gave a NaN that stepping did not."""
    record, top = computed(lens).record, lens.flat.top
    if not record.compiled_nans:
        return ""
    first, more = record.compiled_nans[0], len(record.compiled_nans) - 1
    if first < len(top.outputs):
        where = top.body.output_names[first] or f"output {first}"
    else:
        where = lens.flat.path(top.binders[first - len(top.outputs)]) or "a Ref"
    where += f" and {more:,} more" if more else ""
    return f"The compiled program gives a NaN in {where}, and the stepped one does not."


def without_origin(lens: Lens) -> str:
    """What is known of the outputs, when no origin of this run reaches one."""
    found = computed(lens)
    if text := _only_when_compiled(lens):
        return text
    if _is_not_reproduced(lens, found.record):
        return _NOT_REPRODUCED
    if found.record.unread:
        return f"None was found, but an output of type {found.record.unread[0]} is not looked into."
    harmless = " The nans report lists the harmless ones." if found.findings() else ""
    return f"No NaN or infinity reaches an output.{harmless}"


def _compiled_row(lens: Lens, text: str) -> ReportRow:
    flat, positions = lens.flat, computed(lens).record.compiled_nans or ()
    ends = [*map(flat.item_of_output, flat.top.outputs), *map(flat.item_of_value, flat.top.binders)]
    items = [ends[position] for position in positions]
    cause = "XLA fuses and reorders arithmetic, so no single equation is to blame."
    return ReportRow(None, items, 1, None, _bare_fields(text), text, label="NaN", advice=cause)


def equation_of(lens: Lens, item: Item) -> Equation | None:
    """For a const, the equation that first reads it. An input has none."""
    flat, value = lens.flat, lens.flat.value_at(item)
    if value is None:
        return flat.equation_at(item)
    return None if value in flat.top.inputs else first_reader(lens, value)


def _row(lens: Lens, found: Computed, number: int) -> ReportRow:
    flat, origin = lens.flat, found.record.origins[number]
    item = found.item_of(origin)
    assert item is not None
    own, value, equation = flat.equation_at(item), flat.value_at(item), equation_of(lens, item)
    path = None
    if value is not None and value in flat.top.inputs:
        path = flat.path(value) or f"input {flat.top.inputs.index(value)}"
    fields: dict[str, Figure] = {
        "kind": origin.kind,
        "reaches_output": origin.reaches_output,
        "primitive": None if own is None else flat.operation(own).primitive,
        "backward": own is not None and flat.is_backward(own),
        "trips": origin.trips,
        "input": path,
        "why": origin.why,
    }
    return ReportRow(
        None if equation is None else flat.source(equation),
        [item],
        1,
        None,
        fields,
        explanation(lens, origin),
        None if equation is None else flat.stacks[equation],
        label=NAMES[origin.kind] if origin.reaches_output else f"harmless {NAMES[origin.kind]}",
        advice=advice(lens, origin),
    )


def _is_backward(lens: Lens, origin: Origin) -> bool:
    item = computed(lens).item_of(origin)
    equation = None if item is None else lens.flat.equation_at(item)
    return equation is not None and lens.flat.is_backward(equation)


def explanation(lens: Lens, origin: Origin) -> str:
    parts = [origin.why]
    if origin.trips:
        parts.append(f"in {_iterations_text(origin.trips)}")
    if (first := computed(lens).first_trips(origin)) < origin.trips:
        parts.append(f"and first in {_iterations_text(first)}")
    if _is_backward(lens, origin):
        parts.append("in the backward pass")
    return ", ".join(parts)


def _iterations_text(iterations: tuple[int, ...]) -> str:
    """They come outermost first."""
    *outer, innermost = (f"iteration {it:,}" for it in iterations)
    around = [f"{it} of the loop around it" for it in reversed(outer)]
    return ", during ".join([innermost, *around])


def advice(lens: Lens, origin: Origin) -> str:
    doubt = _PRESUMED if origin.is_presumed and origin.reaches_output else ""
    return " ".join(filter(None, [remedies.remedy(lens, origin), doubt]))
