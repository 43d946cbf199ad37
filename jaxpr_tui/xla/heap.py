"""The temporary buffers that are live at the peak, from XLA's own trace of its heap.

The trace is in an `HloProto`. Only a few numbered fields of it are needed, and the tracing Python
need not have the protobuf package.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

_ASSIGNMENT = 3  # Of an HloProto.
_VALUES, _ALLOCATIONS, _TRACES = 1, 3, 4  # Of a BufferAssignmentProto.
_ALLOCATE, _FREE, _SHARE = 0, 1, 2
_VARINT, _FIXED_64, _BYTES = 0, 1, 2


class LiveBuffer(NamedTuple):
    size: int
    # The instructions that have written it by then, the latest first, and those that will later.
    writers: list[str]


def _fields(data: bytes) -> Iterator[tuple[int, Any]]:
    position = 0

    def varint() -> int:
        nonlocal position
        number = shift = 0
        while True:
            byte = data[position]
            position += 1
            number |= (byte & 0x7F) << shift
            if byte < 0x80:
                return number
            shift += 7

    while position < len(data):
        field, kind = divmod(varint(), 8)
        if kind == _VARINT:
            yield field, varint()
            continue
        length = varint() if kind == _BYTES else 8 if kind == _FIXED_64 else 4
        position += length
        yield field, data[position - length : position]


def live_at_peak(proto: bytes) -> list[LiveBuffer]:
    parts: dict[int, list[bytes]] = {_VALUES: [], _ALLOCATIONS: [], _TRACES: []}
    for field, part in _fields(dict(_fields(proto)).get(_ASSIGNMENT, b"")):
        parts.setdefault(field, []).append(part)
    values = (dict(_fields(value)) for value in parts[_VALUES])
    # Another colour is another memory, such as the host's.
    sizes = {value.get(1, 0): value.get(2, 0) for value in values if not value.get(4)}
    return [live for trace in parts[_TRACES] for live in _replayed(trace, sizes)]


def _replayed(trace: bytes, sizes: dict[int, int]) -> list[LiveBuffer]:
    """Values that share a buffer count once, for as long as any of them lives."""
    events = [dict(_fields(event)) for field, event in _fields(trace) if field == 1]
    buffer_of: dict[int, int] = {}
    holders: dict[int, int] = {}
    writers: dict[int, list[tuple[int, str]]] = {}
    spans: dict[int, list[list[int]]] = {}  # When each buffer is taken, and when it is given up.
    live = most = peak = 0
    for time, event in enumerate(events):
        kind, value = event.get(1, _ALLOCATE), event.get(2, 0)
        if kind == _FREE:
            buffer = buffer_of.get(value, value)
            holders[buffer] = holders.get(buffer, 0) - 1
            if holders[buffer] == 0:
                live -= sizes.get(buffer, 0)
                spans[buffer][-1][1] = time
            continue
        shared = event.get(5, 0) if kind == _SHARE else value
        buffer = buffer_of[value] = buffer_of.get(shared, shared)
        writers.setdefault(buffer, []).append((time, event.get(4, b"").decode(errors="replace")))
        holders[buffer] = holders.get(buffer, 0) + 1
        if holders[buffer] == 1:
            live += sizes.get(buffer, 0)
            spans.setdefault(buffer, []).append([time, len(events)])
        if live > most:
            most, peak = live, time

    def in_order(written: list[tuple[int, str]]) -> list[str]:
        before = [name for time, name in reversed(written) if time <= peak]
        return before + [name for time, name in written if time > peak]

    return [
        LiveBuffer(sizes[buffer], in_order(writers[buffer]))
        for buffer, taken in spans.items()
        if sizes.get(buffer) and any(start <= peak < end for start, end in taken)
    ]
