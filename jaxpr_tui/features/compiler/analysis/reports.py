"""The reports that XLA answers: buffers, collectives and donation."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from jaxpr_tui.analysis.doubts import Doubt
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.names import input_path, python_names
from jaxpr_tui.analysis.numbers import Equation, Item, Value, as_value
from jaxpr_tui.analysis.parameters import argument_of
from jaxpr_tui.analysis.reports.table import (
    ONE_TRIP,
    Figure,
    Report,
    ReportRow,
    grouped,
    largest_first,
    other_lines,
)
from jaxpr_tui.features.compiler.analysis import targets
from jaxpr_tui.features.compiler.analysis.compiled import compiled
from jaxpr_tui.features.compiler.record.hlo import NONE, Buffer, Collective
from jaxpr_tui.program.text import counted, size_text

_REMAINDER = "the rest: alignment, gaps between buffers, and tables of results"
_FIRST_CALL = "The script compiled it more than once, and this is as for its first call."
_ESTIMATE = "Our estimate from the schedule, since the file does not have XLA's own bytes"
_HIDDEN = "what the filter or DCE hides"
_BESIDE = "that XLA added near this line"
_MOST_RESULTS = 2


def _remark(lens: Lens, *sentences: str) -> str:
    usage = lens.flat.program.usage
    first = _FIRST_CALL if usage and usage.compiles[1:] else ""
    where, *caveats = targets.caveats(lens)
    return " ".join(filter(None, [where, *sentences, *caveats, first]))


def _facts(lens: Lens) -> dict[str, Figure]:
    record = compiled(lens).record
    facts: dict[str, Figure] = {"backend": record.backend, "devices": record.devices}
    if gpu := targets.gpu_of(lens):
        facts["device"] = gpu.kind
    return facts


def _equations(lens: Lens, paths: Sequence[int]) -> list[Equation]:
    found = (compiled(lens).equations[path] for path in paths if path != NONE)
    return [equation for equation in found if equation is not None]


def _row(
    lens: Lens, items: Sequence[Item], size: int, fields: dict[str, Figure], note: str
) -> ReportRow:
    flat = lens.flat
    equation = flat.equation_at(items[0]) if items else None
    if equation is None:
        return ReportRow(None, items, 1, size, fields, note)
    return ReportRow(flat.source(equation), items, 1, size, fields, note, flat.stacks[equation])


def _input(lens: Lens, binder: int) -> tuple[Item, str | None]:
    """Its row, and its path unless it is a const."""
    flat = lens.flat
    value = flat.top.binders[binder]
    if value not in flat.top.inputs:
        return flat.item_of_value(value), None
    return flat.item_of_value(value), flat.path(value) or f"input {flat.top.inputs.index(value)}"


def buffers(lens: Lens) -> Report:
    meaning = "XLA's bytes on each device: arguments, outputs, and the temporaries at their peak"
    if (memory := compiled(lens).record.memory) is None:
        remark = _remark(lens, "This backend does not tell its memory.")
        return Report(meaning, [], 0, size_text, False, _facts(lens), remark)

    def key(buffer: Buffer) -> tuple[object, ...]:
        sources = map(lens.flat.source, _equations(lens, [buffer.path]))
        if buffer.binder == NONE and "lines" in lens.flat.program.failed_abilities:
            return buffer.role, buffer.path
        if buffer.binder == NONE:
            return buffer.role, buffer.is_borrowed, buffer.is_at_peak, *sources
        item, path = _input(lens, buffer.binder)
        return argument_of(path or ""), buffer.is_reused, lens.shown[item]

    rows = [_buffers_row(lens, group) for group in grouped(memory.buffers, key).values()]
    listed = sum(buffer.size for buffer in memory.buffers)
    shown = [row for row in rows if not row.items or any(lens.shown[item] for item in row.items)]
    hidden = listed - sum(row.weight or 0 for row in shown)
    rest = [
        ReportRow(None, [], 1, size, {"bytes": size, "input": None, "role": role}, note)
        for size, role, note in (
            (hidden, "hidden", _HIDDEN),
            (memory.total - listed, "remainder", _REMAINDER),
        )
        if size
    ]
    parts = memory._asdict()
    del parts["buffers"], parts["is_estimate"]
    parts["bytes_from"] = "estimate" if memory.is_estimate else "xla"
    if memory.is_estimate:
        meaning = _ESTIMATE
    terms = [f"{name} {size_text(parts[name])}" for name in ("arguments", "outputs", "temporaries")]
    reused = f" − {size_text(memory.aliased)} donated and reused" if memory.aliased else ""
    offloaded = f" The host holds {size_text(memory.on_host)} more." if memory.on_host else ""
    report = Report(
        meaning,
        largest_first(shown) + rest,
        memory.total,
        size_text,
        fields=_facts(lens) | parts,
        remark=_remark(lens),
        summary=f"The total is {' + '.join(terms)}{reused}.{offloaded}",
        verdict="estimated" if memory.is_estimate else "",
        doubts=targets.doubts_about_memory(lens),
    )
    return targets.with_fit(lens, report)


def _buffers_row(lens: Lens, group: list[Buffer]) -> ReportRow:
    first, size = group[0], sum(buffer.size for buffer in group)
    items: list[Item] = list(dict.fromkeys(_equations(lens, [buffer.path for buffer in group])))
    # JAX passes a large const as an argument of its own making.
    path, note = None, "captured const" if first.role == "argument" else str(first.role)
    if first.binder != NONE:
        path = _input(lens, first.binder)[1]
        items = list(dict.fromkeys(_input(lens, buffer.binder)[0] for buffer in group))
        path = path and (argument_of(path) if items[1:] else path)
        note = f"argument {path or '(a const)'}"
        note += ", reused for an output" if first.is_reused else ""
    fields: dict[str, Figure] = {"bytes": size, "input": path, "role": first.role}
    fields |= {"borrowed": first.is_borrowed, "at_peak": first.is_at_peak}
    if not first.is_at_peak:
        note = "room for a temporary before or after the peak"
    elif first.is_borrowed:
        note = f"{note} {_BESIDE}"
    row = _row(lens, items, size, fields, note)
    if row.stack is not None and not row.source and lens.flat.program.read_from:
        row.note += f", of {lens.flat.name(lens.flat.results_of(Equation(items[0]))[0])}"
    row.count = len(group)
    return row


def collectives(lens: Lens) -> Report:
    record = compiled(lens).record
    rows = [_collective_row(lens, collective) for collective in record.collectives]
    rows = [row for row in rows if not row.items or any(lens.shown[item] for item in row.items)]
    notes, doubts = [], targets.doubts_about_collectives(lens)
    if record.devices == 1 and lens.flat.program.read_from:
        doubts += [] if rows else [Doubt("It runs on one device.", "Open a sharded module.")]
    elif record.devices == 1:
        notes.append("It runs on one device: --devices N fakes more.")
        doubts.append(Doubt("It runs on one device.", "Shard its inputs, with --devices N."))
    if any(row.fields["trips"] is None for row in rows):
        notes.append("A loop with an unknown number of iterations counts once.")
        doubts.append(ONE_TRIP)
    return Report(
        "Each collective, with the bytes of its results on one device in one call",
        largest_first(rows),
        sum(row.weight or 0 for row in rows),
        size_text,
        fields=_facts(lens),
        remark=_remark(lens, *notes),
        doubts=doubts,
    )


def _collective_row(lens: Lens, collective: Collective) -> ReportRow:
    trips, axes, equations = collective.trips, collective.axes, _equations(lens, collective.paths)
    size = collective.size * (collective.least_trips if trips is None else trips)
    words = [f"{'inserted' if collective.is_inserted else 'written'} {collective.kind}"]
    words += _results_words(collective)
    if axes or not lens.flat.program.read_from:  # HLO seldom names them.
        words.append(f"over {', '.join(axes)}" if axes else "over unknown axes")
    operands = _forcing(lens, collective)
    names = [_name(lens, value) for value in operands]
    if names:
        words.append(f"{'for' if collective.is_inserted else 'from'} {' and '.join(names)}")
    if own := _other_dtype(lens, collective, operands):
        words.append(f"({own} is sent as {collective.results[0].dtype})")
    if collective.is_borrowed and equations:
        words.append("beside this line")
    if trips != 1:
        words.append(
            f"in each of {'its iterations' if trips is None else counted(trips, 'iteration')}"
        )
    fields: dict[str, Figure] = {"kind": collective.kind, "axes": axes, "bytes": size}
    fields |= {"inserted": collective.is_inserted, "trips": trips, "bytes_a_trip": collective.size}
    fields |= {"results": [it.text for it in collective.results], "operands": names}
    fields["borrowed"] = collective.is_borrowed
    row = _row(lens, equations, size, fields, " ".join(words))
    row.advice = other_lines(lens, equations, "Combined with")
    return row


def _results_words(collective: Collective) -> list[str]:
    """A snapshot of release 0.1 has only their number."""
    texts = [result.text for result in sorted(collective.results, key=lambda it: -prod(it.shape))]
    if collective.arrays == 1:
        return [f"of {len(texts)} × {texts[0]}"] if texts[1:] else [f"of {it}" for it in texts]
    if not texts:
        return [f"of {collective.arrays} arrays"]
    more = ", …" if len(texts) > _MOST_RESULTS else ""
    return [f"of {collective.arrays} arrays ({', '.join(texts[:_MOST_RESULTS])}{more})"]


def _forcing(lens: Lens, collective: Collective) -> list[Value]:
    equations = _equations(lens, collective.paths[:1])
    atoms = lens.flat.operands_of(equations[0]) if equations else ()
    values = (as_value(atom) for k, atom in enumerate(atoms) if k in collective.operands)
    return list(dict.fromkeys(value for value in values if value is not None))


def _name(lens: Lens, value: Value) -> str:
    flat = lens.flat
    return input_path(flat, value) or next(iter(python_names(flat, value)), flat.name(value))


def _other_dtype(lens: Lens, collective: Collective, operands: list[Value]) -> str:
    """That of the jaxpr's value, if XLA sends another. A CPU widens bf16."""
    flat, equations = lens.flat, _equations(lens, collective.paths[:1])
    if "reduce" in collective.kind and equations and not collective.is_borrowed:
        operands = list(flat.results_of(equations[0]))
    own = {flat.aval(value).dtype or "" for value in operands}
    sent = {result.dtype for result in collective.results}
    is_float = (own | sent) <= {"f16", "bf16", "f32", "f64"}  # XLA spells the others otherwise.
    return own.pop() if len(own) == len(sent) == 1 and own != sent and is_float else ""


def donation(lens: Lens) -> Report:
    rows = []
    for binder, size, why_not in compiled(lens).record.donations:
        item, path = _input(lens, binder)
        fields: dict[str, Figure] = {"input": path, "bytes": size, "reused": not why_not}
        note = f"{path} is not reused: {why_not}" if why_not else f"{path} is reused"
        if lens.shown[item]:
            rows.append(_row(lens, [item], size, fields | {"why": why_not or None}, note))
    none = "" if lens.flat.program.donated else "Nothing is donated: only the outermost jit can."
    doubts = [Doubt(none, "Open the jit that has donate_argnums.")] if none else []
    if lens.flat.program.read_from:
        none = "HLO names only the donations that JAX could pass on, and JAX warns of the others."
        doubts = [Doubt(none, "Open the function itself.", True), *targets.if_unoptimized(lens)]
    return Report(
        "Bytes on each device that are donated and not reused, and each donated input",
        sorted(largest_first(rows), key=lambda row: bool(row.fields["reused"])),
        sum(row.weight or 0 for row in rows if not row.fields["reused"]),
        size_text,
        fields=_facts(lens),
        remark=_remark(lens, none),
        doubts=doubts,
    )
