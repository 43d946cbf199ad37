"""Measured seconds by source line."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import median

from jaxpr_tui.analysis.devices import backend_caveat
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.reports.table import (
    Figure,
    Report,
    ReportRow,
    grouped,
    largest_first,
    other_lines,
)
from jaxpr_tui.features.timing.analysis.timed import TimedKernel, timed
from jaxpr_tui.features.timing.record.timing import Timing
from jaxpr_tui.program.text import counted, duration_text, size_text

_SECOND = 10**9
_ONLY_HANDING_ON = ("bitcast", "tuple")  # As a fusion's root, they say nothing of its work.
_LARGE_COPY = 64 << 10  # Bytes.


def time(lens: Lens) -> Report:
    found = timed(lens)
    record, flat = found.record, lens.flat

    def lines(kernel: TimedKernel) -> tuple[object, ...]:
        kind = kernel.kernel.is_callback, kernel.kernel.collective, kernel.kernel.is_unmatched
        sources = frozenset(map(flat.source, kernel.equations))
        is_of_a_file = flat.program.read_from and kernel.equations
        return kind, kernel.kernel.name if is_of_a_file and not any(sources) else sources

    shown = [k for k in found.kernels if not k.equations or any(lens.shown[e] for e in k.equations)]
    rows = largest_first(_row(lens, group) for group in grouped(shown, lines).values())
    if record.in_collectives is not None:
        return _of_a_profile(record, record.in_collectives, rows)
    share = median(
        part / max(wall, 1)
        for part, wall in zip(record.covered, record.profiled_walls, strict=True)
    )
    inputs = "" if record.call is None else f", with the arguments of call {record.call:,},"
    inputs = ", with made-up inputs," if record.made_up else inputs
    where = f"{record.devices} {record.backend} devices" if record.devices > 1 else record.backend
    sentences = [
        f"{counted(len(record.walls), 'call')} on {where}{inputs}",
        f"took {_spread(record.walls)}.",
        f"Under the profiler a call took {duration_text(round(median(record.profiled_walls)))},",
        f"and kernels account for {share:.0%} of that.",
    ]
    fields: dict[str, Figure] = {"backend": record.backend, "devices": record.devices}
    fields |= {"accounted": share, "calls": len(record.walls), **_extremes(record.walls)}
    fields["inputs_from"] = "made up" if record.made_up else "arguments"
    return Report(
        "The median time of a call, and of its kernels by source line",
        rows,
        round(median(record.walls)),
        duration_text,
        fields=fields,
        summary=" ".join(sentences),
        remark=" ".join(filter(None, [*record.remarks, backend_caveat(record.backend)])),
        per_unit=_SECOND,
    )


def _of_a_profile(record: Timing, in_collectives: int, rows: list[ReportRow]) -> Report:
    span, busy = max(record.profiled_walls[0], 1), record.covered[0]
    idle, exchanging = 1 - busy / span, in_collectives / span
    fields: dict[str, Figure] = {"backend": record.backend, "devices": record.devices}
    fields |= {"span": span / _SECOND, "idle": idle, "in_collectives": exchanging}
    whose = f"the {record.backend} was"
    if record.devices > 1:
        whose = f"each of {record.devices} {record.backend} devices was on average"
    return Report(
        "The time in which a device was busy, and that of its kernels by source line",
        rows,
        busy,
        duration_text,
        fields=fields,
        summary=(
            f"Of the {duration_text(span)} from the first kernel to the last, {whose} idle for"
            f" {idle:.0%} and in collectives for {exchanging:.0%}."
        ),
        per_unit=_SECOND,
    )


def _spread(times: Sequence[int]) -> str:
    (low, unit), high = duration_text(min(times)).split(), duration_text(max(times))
    return f"{low}–{high}" if high.endswith(f" {unit}") else f"{low} {unit}–{high}"


def _extremes(times: Sequence[int]) -> dict[str, Figure]:
    return {"fastest": min(times) / _SECOND, "slowest": max(times) / _SECOND}


def _row(lens: Lens, kernels: list[TimedKernel]) -> ReportRow:
    flat = lens.flat
    kernels.sort(key=lambda kernel: -kernel.nanoseconds)
    by_call = list(map(sum, zip(*(each.kernel.nanoseconds for each in kernels), strict=True)))
    equations = list(dict.fromkeys(equation for each in kernels for equation in each.equations))
    sources = tuple(filter(None, dict.fromkeys(map(flat.source, equations))))
    nanoseconds, slowest = round(median(by_call)), kernels[0]
    share = nanoseconds / timed(lens).total
    what = flat.operation(equations[0]).primitive if equations else slowest.kernel.name
    if flat.program.read_from and equations:  # Its instruction says what it is.
        operation = flat.operation(equations[0])
        what = operation.summary if operation.primitive == "custom-call" else what
        if what in _ONLY_HANDING_ON:
            what = slowest.kernel.name.partition(".")[0]
        what = what if sources else flat.name(flat.results_of(equations[0])[0])
    if slowest.kernel.collective == what:
        pass
    elif slowest.kernel.collective and equations:
        relation = "that XLA added near" if slowest.kernel.is_borrowed else "for"
        what = f"{slowest.kernel.collective} {relation} {what}"
    elif slowest.kernel.is_borrowed and equations:
        what = f"{slowest.kernel.name.partition('.')[0]} that XLA added near {what}"
    elif slowest.kernel.is_unmatched:
        what = (
            f"device time that matches no instruction, {'most' if kernels[1:] else 'all'} in {what}"
        )
    fields: dict[str, Figure] = {"seconds": nanoseconds / _SECOND, **_extremes(by_call)}
    fields |= {"sources": sources, "callback": slowest.kernel.is_callback}
    fields["collective"] = slowest.kernel.collective or None
    borrowed = sum(1 for each in kernels if each.kernel.is_borrowed and each.equations)
    fields |= {"borrowed": borrowed > 0, "unmatched": slowest.kernel.is_unmatched}
    if borrowed and not slowest.kernel.is_borrowed:
        what += f", and {counted(borrowed, 'kernel')} that XLA added near it"
    if slowest.kernel.copied >= _LARGE_COPY:
        what += f", which copies {size_text(slowest.kernel.copied)} in each iteration"
    return ReportRow(
        next(iter(sources), None),
        equations,
        len(kernels),
        nanoseconds,
        fields,
        f"{what} ({_spread(by_call) if by_call[1:] else f'{share:.0%}'})",
        next((flat.stacks[each] for each in equations if flat.source(each)), None),
        advice=other_lines(lens, equations, "Fused with"),
    )
