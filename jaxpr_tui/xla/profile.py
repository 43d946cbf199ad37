"""The events of a profile, as the time of each kernel in each call."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

CALL = "jaxpr_tui_call"  # The annotation around each call.
_END = "end: "


Interval = tuple[int, int]  # From and to, in nanoseconds.


class ProfiledCall(NamedTuple):
    wall: int
    spans: dict[tuple[str, object], list[Interval]]  # By kernel and device.


def calls_in(profiles: Iterable[Any]) -> list[ProfiledCall]:
    """Each profile has `planes` of `lines` of `events`, as an XSpace does."""
    return _calls([event for profile in profiles for event in _events(profile)])


def _events(data: Any) -> Iterator[tuple[str, object, Interval]]:
    for plane in data.planes:
        for line in plane.lines:
            for event in line.events:
                name, span = event.name, (int(event.start_ns), int(event.end_ns))
                if name == CALL or name.startswith(_END):
                    yield name, None, span
                elif "hlo_op" in (facts := dict(event.stats)):
                    yield facts["hlo_op"], (plane.name, facts.get("device_ordinal")), span


def _calls(events: list[tuple[str, object, Interval]]) -> list[ProfiledCall]:
    events.sort(key=lambda event: event[2])
    windows = [span for name, _, span in events if name == CALL]
    calls = [ProfiledCall(end - start, defaultdict(list)) for start, end in windows]
    starts = [start for start, _ in windows]
    unended: dict[str, list[tuple[list[Interval], int]]] = defaultdict(list)
    for name, device, span in events:
        number = bisect_right(starts, span[0]) - 1
        if name == CALL or number < 0 or span[0] > windows[number][1]:
            continue
        if device is not None:
            spans = calls[number].spans[name, device]
            unended[name].append((spans, len(spans)))
            spans.append(span)
        elif waiting := unended.get(name.removeprefix(_END)):
            # A kernel that is spread over threads outlasts its own event, and ends here.
            spans, position = waiting.pop(0)
            spans[position] = spans[position][0], max(spans[position][1], span[0])
    return calls


def covered(spans: list[Interval]) -> int:
    """The time that lies in any of them."""
    total = reached = 0
    for start, end in sorted(spans):
        total += max(0, end - max(start, reached))
        reached = max(reached, end)
    return total
