"""XLA's buffer assignment, from a profile's proto or from the text beside a dump."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from jaxpr_tui.xla import heap, shapes, wire
from jaxpr_tui.xla.heap import LiveBuffer

_ALLOCATION = re.compile(r"^allocation \d+: (?:0x\w+, )?size (\d{1,18})(.*)", re.MULTILINE)
_VALUE = re.compile(
    r"value: <\d+ ([\w.$-]+)(\{[\d,]*\})?[^>]*> \(size=(\d{1,18}),offset=(\d{1,18})\)"
)
_RANGE = re.compile(r"^ +([\w.$-]+\{[\d,]*\}):(\d{1,9})-(\d{1,9})\b", re.MULTILINE)


class Assignment(NamedTuple):
    """The figures are those of `memory_analysis()`."""

    arguments: int
    outputs: int
    temporaries: int
    aliased: int
    on_host: int
    live: list[LiveBuffer]  # What makes up the temporaries.
    is_estimate: bool = False


class _Allocation(NamedTuple):
    size: int
    colour: int
    is_argument: bool
    is_output: bool
    is_temporary: bool


def from_proto(proto: bytes, backend: str) -> Assignment | None:
    """None if the `HloProto` has none."""
    allocations = [
        _Allocation(
            it.number(2),
            it.number(8),
            is_argument=bool(it.number(5)),
            is_output=bool(it.number(7)),
            is_temporary=not any(map(it.number, (3, 5, 7, 12))),
        )
        for it in wire.Message(proto).message(3).messages(3)
    ]
    return _summed(allocations, backend, heap.live_at_peak(proto, backend)) if allocations else None


def from_text(text: str, live_ranges: str, backend: str) -> Assignment | None:
    """An older XLA writes the live ranges into the same text."""
    ranges = {name: (int(a), int(b)) for name, a, b in _RANGE.findall(live_ranges or text)}
    parts = _ALLOCATION.split(text.partition("\nTotal bytes used")[0])
    allocations, live = [], []
    for size, traits, values in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        colour = re.search(r", color (\d{1,9})", traits)
        kinds = (word in traits for word in (", parameter ", "maybe-live-out", "preallocated-temp"))
        allocations.append(it := _Allocation(int(size), int(colour[1]) if colour else 0, *kinds))
        if it.is_temporary and shapes.is_main_memory(it.colour, backend):
            live += _at_peak(_VALUE.findall(values), ranges)
    return _summed(allocations, backend, live) if allocations else None


def _summed(allocations: list[_Allocation], backend: str, live: list[LiveBuffer]) -> Assignment:
    own = [it for it in allocations if shapes.is_main_memory(it.colour, backend)]
    return Assignment(
        arguments=sum(it.size for it in own if it.is_argument),
        outputs=sum(it.size for it in own if it.is_output),
        temporaries=sum(it.size for it in own if it.is_temporary),
        aliased=sum(it.size for it in own if it.is_argument and it.is_output),
        on_host=sum(it.size for it in allocations if it.colour == shapes.HOST),
        live=live,
    )


def _at_peak(
    values: Iterable[tuple[str, str, str, str]], ranges: dict[str, tuple[int, int]]
) -> list[LiveBuffer]:
    """Values that have one place at one time are one buffer."""
    by_place: dict[tuple[int, int], list[tuple[int, int, str]]] = defaultdict(list)
    for name, index, size, offset in values:
        start, end = ranges.get(name + (index or "{}"), (0, -1))
        by_place[int(offset), int(size)].append((start, end, name))
    spans = [span for place, own in by_place.items() for span in _joined(place, sorted(own))]
    changes: Counter[int] = Counter()
    for span in spans:
        changes[span.start] += span.size
        changes[span.end + 1] -= span.size
    peak = most = live = 0
    for time in sorted(changes):
        live += changes[time]
        if live > most:
            most, peak = live, time
    buffers = [
        LiveBuffer(it.size, heap.in_order(it.writers, peak), it.offset, it.start <= peak <= it.end)
        for it in spans
    ]
    return heap.with_gaps_charged(buffers)


class _Span(NamedTuple):
    offset: int
    size: int
    start: int
    end: int
    writers: list[tuple[int, str]]


def _joined(place: tuple[int, int], values: list[tuple[int, int, str]]) -> list[_Span]:
    spans: list[_Span] = []
    for start, end, name in values:
        if spans and start <= spans[-1].end:
            spans[-1] = spans[-1]._replace(end=max(end, spans[-1].end))
        else:
            spans.append(_Span(*place, start, end, []))
        spans[-1].writers.append((start, name))
    return spans
