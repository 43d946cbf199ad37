"""The temporary buffers that make up XLA's heap, from its own trace of that heap."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from jaxpr_tui.xla import shapes, wire

_ASSIGNMENT = 3  # Of an HloProto.
_VALUES, _ALLOCATIONS, _TRACES = 1, 3, 4  # Of a BufferAssignmentProto.
_ASSIGNED = 9  # Of an allocation.
_FREE, _SHARE = 1, 2  # Any other event allocates.
_SMALLEST_GAP = 1 / 200  # Of the heap. One below that is left as alignment.


class LiveBuffer(NamedTuple):
    size: int
    # The instructions that have written it by the peak, the latest first, and those that will.
    writers: list[str]
    offset: int | None = None
    is_at_peak: bool = True  # Otherwise `size` is room that it needs at another moment.


def live_at_peak(proto: bytes, backend: str) -> list[LiveBuffer]:
    """From an `HloProto`, in the device's main memory."""
    assignment = wire.Message(proto).message(_ASSIGNMENT)
    sizes = {
        value.number(1): value.number(2)
        for value in assignment.messages(_VALUES)
        if shapes.is_main_memory(value.number(4), backend)
    }
    offsets = {
        place.number(1): place.number(2)
        for allocation in assignment.messages(_ALLOCATIONS)
        for place in allocation.messages(_ASSIGNED)
    }
    heaps = (_replayed(trace, sizes, offsets) for trace in assignment.messages(_TRACES))
    return [buffer for heap in heaps for buffer in with_gaps_charged(heap)]


def with_gaps_charged(heap: list[LiveBuffer]) -> list[LiveBuffer]:
    """Those at the peak, and for each gap between them the largest that lies there otherwise."""
    found = [buffer for buffer in heap if buffer.is_at_peak]
    placed = [(it.offset, it.offset + it.size, it) for it in heap if it.offset is not None]
    end = max((end for _, end, _ in placed), default=0)
    smallest = max(end * _SMALLEST_GAP, 1)
    gaps = _between(sorted((it[0], it[1]) for it in placed if it[2].is_at_peak), end)
    for start, end, buffer in sorted(placed, key=lambda it: -it[2].size):
        gaps = [gap for gap in gaps if gap[1] - gap[0] >= smallest]
        if buffer.size < smallest or not gaps:
            break
        taken = sum(max(0, min(end, high) - max(start, low)) for low, high in gaps)
        if taken >= smallest:
            found.append(buffer._replace(size=taken))
            gaps = [it for a, b in gaps for it in ((a, min(b, start)), (max(a, end), b))]
    return found


def _between(ranges: Iterable[tuple[int, int]], end: int) -> list[tuple[int, int]]:
    gaps, reached = [], 0
    for low, high in (*ranges, (end, end)):
        gaps.append((reached, low))
        reached = max(reached, high)
    return gaps


def _replayed(
    trace: wire.Message, sizes: dict[int, int], offsets: dict[int, int]
) -> list[LiveBuffer]:
    """Values that share a buffer count once, for as long as any of them lives."""
    events = trace.messages(1)
    buffer_of: dict[int, int] = {}
    holders: dict[int, int] = {}
    writers: dict[int, list[tuple[int, str]]] = {}
    spans: dict[int, list[list[int]]] = {}  # When each buffer is taken, and when it is given up.
    live = most = peak = 0
    for time, event in enumerate(events):
        kind, value = event.number(1), event.number(2)
        if kind == _FREE:
            buffer = buffer_of.get(value, value)
            holders[buffer] = holders.get(buffer, 0) - 1
            if holders[buffer] == 0:
                live -= sizes.get(buffer, 0)
                spans[buffer][-1][1] = time
            continue
        shared = event.number(5) if kind == _SHARE else value
        buffer = buffer_of[value] = buffer_of.get(shared, shared)
        writers.setdefault(buffer, []).append((time, event.text(4)))
        holders[buffer] = holders.get(buffer, 0) + 1
        if holders[buffer] == 1:
            live += sizes.get(buffer, 0)
            spans.setdefault(buffer, []).append([time, len(events)])
        if live > most:
            most, peak = live, time
    return [
        LiveBuffer(
            sizes[buffer],
            in_order(writers[buffer], peak),
            offsets.get(buffer),
            any(start <= peak < end for start, end in taken),
        )
        for buffer, taken in spans.items()
        if sizes.get(buffer)
    ]


def in_order(written: list[tuple[int, str]], peak: int) -> list[str]:
    """From the time and the name of each writer, by time."""
    before = [name for time, name in reversed(written) if time <= peak]
    return before + [name for time, name in written if time > peak]
