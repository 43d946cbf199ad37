"""What the devices did, from the `XSpace` in an `xplane.pb`."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from jaxpr_tui.xla import wire
from jaxpr_tui.xla.wire import Message

CALL = "jaxpr_tui_call"  # The annotation around each call that we time.
_END = "end: "
_DEVICE = re.compile(r"/device:(GPU|TPU):\d+")
# A profile that has been through a viewer has these too. They tell the same time once more.
_DERIVED = re.compile(r"XLA |Steps|Source|Framework|TensorFlow|Launch Stats")
_WRITTEN_OUT = re.compile(r"%?([\w.$-]+) = ")
_PICOSECONDS = 1000  # In a nanosecond.

Interval = tuple[int, int]  # From and to, in nanoseconds.


class Operation(NamedTuple):
    """What an event says of itself. Any part may be empty."""

    label: str  # A kernel's name on a GPU, and the whole instruction on a TPU.
    instruction: str
    module: str
    program: int | None = None  # It tells modules of one name apart.
    op_name: str = ""
    source: str = ""  # Lines of `file:line`, the innermost first.


class Activity(NamedTuple):
    start: int
    end: int
    device: str
    operation: Operation


class Profile(NamedTuple):
    backend: str
    activities: list[Activity]  # In the order of their starts.
    calls: list[Interval]  # Of `CALL`.
    modules: dict[str, bytes]  # Each `HloProto`, by a name such as `jit_f(15)`.


def read(spaces: Iterable[bytes], backend: str | None = None) -> Profile:
    """The host's events count only for a CPU: for any other device they are launches."""
    planes = [_Plane(it) for data in spaces for it in Message(data).messages(1)]
    activities: list[Activity] = []
    for number, plane in enumerate(planes):
        if (found := _DEVICE.fullmatch(plane.name)) and backend in (None, found[1].lower()):
            own = list(plane.of_tpu(number) if found[1] == "TPU" else plane.of_gpu(number))
            activities += own
            backend = found[1].lower() if own else backend
    hosts = [(k, plane) for k, plane in enumerate(planes) if plane.name == "/host:CPU"]
    if backend in (None, "cpu"):
        activities = [it for number, plane in hosts for it in plane.of_cpu(number)]
    calls = sorted(span for _, plane in hosts for span in plane.spans_of(CALL))
    modules = {name: proto for plane in planes for name, proto in plane.modules()}
    return Profile(backend or "cpu", sorted(activities, key=lambda it: it[:2]), calls, modules)


class _Plane:
    def __init__(self, plane: Message) -> None:
        self._plane, self.name = plane, plane.text(2)
        self._stat_names = {it.number(1): it.message(2).text(2) for it in plane.messages(5)}
        self._kinds = {it.number(1): it.message(2) for it in plane.messages(4)}
        self._stats_read: dict[bytes, tuple[str, str | int | bytes]] = {}
        self._operations: dict[tuple[object, ...], Operation] = {}
        wanted = ("hlo_op", "hlo_module", "program_id", "device_ordinal")
        # A stat begins with its id, by which the many others are passed over unread.
        self._starts = tuple(
            bytes([8, key]) if key < 0x80 else b"\x08"
            for key, name in self._stat_names.items()
            if name in wanted
        )

    def _stat(self, data: bytes) -> tuple[str, str | int | bytes]:
        stat = Message(data)
        value: str | int | bytes = stat.number(3) or stat.number(4)
        if stat.has(5) or stat.has(7):
            value = stat.text(5) or self._stat_names.get(stat.number(7), "")
        return self._stat_names.get(stat.number(1), ""), stat.data(6) or value

    def _lines(self) -> Iterator[tuple[str, Message]]:
        return ((line.text(2), line) for line in self._plane.messages(3))

    def _events(
        self, line: Message
    ) -> Iterator[tuple[Interval, int, dict[str, str | int | bytes]]]:
        origin = line.number(3)
        for data in line.all_data(4):
            numbers, stats = {1: 0, 2: 0, 3: 0}, {}
            for field, value in wire.fields(data):
                if isinstance(value, int):
                    numbers[field] = value
                elif field == 4 and value.startswith(self._starts):
                    if value not in self._stats_read:
                        self._stats_read[value] = self._stat(value)
                    name, stats[name] = self._stats_read[value]
            start = origin + numbers[2] // _PICOSECONDS
            yield (start, start + numbers[3] // _PICOSECONDS), numbers[1], stats

    def _operation(self, kind: int, stats: dict[str, str | int | bytes]) -> Operation:
        key = kind, *stats.items()
        if key not in self._operations:
            about = self._kinds.get(kind) or Message(b"")
            known = dict(map(self._stat, about.all_data(5))) | stats
            texts = {name: value for name, value in known.items() if isinstance(value, str)}
            program, written = known.get("program_id"), _WRITTEN_OUT.match(about.text(2))
            self._operations[key] = Operation(
                about.text(2),
                written[1] if written else texts.get("hlo_op", ""),
                texts.get("hlo_module", ""),
                program if isinstance(program, int) else None,
                texts.get("tf_op", "").removesuffix(":"),
                texts.get("source_stack") or texts.get("source", ""),
            )
        return self._operations[key]

    def of_gpu(self, number: int) -> Iterator[Activity]:
        for name, line in self._lines():
            for span, kind, stats in () if _DERIVED.match(name) else self._events(line):
                yield Activity(*span, f"{number}", self._operation(kind, stats))

    def of_tpu(self, number: int) -> Iterator[Activity]:
        """`Async XLA Ops` overlap these. An event that holds others is left out."""
        lines = dict(self._lines())
        calls = sorted(it[:2] for it in self._events(lines.get("XLA Modules", Message(b""))))
        starts = [span[0] for span, _ in calls]
        events = list(self._events(lines.get("XLA Ops", Message(b""))))
        events.sort(key=lambda event: (event[0][0], -event[0][1]))
        for position, ((start, end), kind, stats) in enumerate(events):
            following = events[position + 1][0] if position + 1 < len(events) else None
            if following and following[0] < following[1] <= end:
                continue
            stats.pop("hlo_op", None)
            around = bisect_right(starts, start) - 1
            if around >= 0 and start <= calls[around][0][1]:
                module, program = module_and_program(self._operation(calls[around][1], {}).label)
                stats |= {"hlo_module": module} | (
                    {} if program is None else {"program_id": program}
                )
            operation = self._operation(kind, stats)
            instruction = operation.instruction or operation.label
            yield Activity(start, end, f"{number}", operation._replace(instruction=instruction))

    def of_cpu(self, number: int) -> list[Activity]:
        events = [event for _, line in self._lines() for event in self._events(line)]
        ends = {k: it.text(2) for k, it in self._kinds.items() if it.text(2).startswith(_END)}
        found: list[Activity] = []
        unended: dict[str, deque[int]] = defaultdict(deque)
        for span, kind, stats in sorted(events, key=lambda event: event[0]):
            if kind in ends:
                # A kernel that is spread over threads outlasts its own event, and ends here.
                if waiting := unended.get(ends[kind].removeprefix(_END)):
                    position = waiting.popleft()
                    found[position] = found[position]._replace(
                        end=max(found[position].end, span[0])
                    )
            elif "hlo_op" in stats:
                device = f"{number}:{stats.pop('device_ordinal', 0)!r}"
                operation = self._operation(kind, stats)
                unended[operation.instruction].append(len(found))
                found.append(Activity(*span, device, operation))
        return found

    def spans_of(self, name: str) -> list[Interval]:
        kinds = {key for key, about in self._kinds.items() if about.text(2) == name}
        events = (it for _, line in self._lines() for it in self._events(line)) if kinds else ()
        return [span for span, kind, _ in events if kind in kinds]

    def modules(self) -> Iterator[tuple[str, bytes]]:
        for about in self._kinds.values() if self.name == "/host:metadata" else ():
            for name, value in map(self._stat, about.all_data(5)):
                if name.lower() == "hlo proto" and isinstance(value, bytes):
                    yield about.text(2), value


def module_and_program(title: str) -> tuple[str, int | None]:
    found = re.fullmatch(r"(.*)\((\d{1,20})\)", title, re.DOTALL)
    return (found[1], int(found[2])) if found else (title, None)


def event_name(operation: Operation) -> str:
    """For its instruction where its module is not at hand. Empty if it names none."""
    parts = operation.module, str(operation.program or ""), operation.instruction
    return re.sub(r"[^\w.-]", "_", ".".join(filter(None, parts))) if operation.instruction else ""


def within(profile: Profile, span: Interval) -> list[Activity]:
    return [it for it in profile.activities if span[0] <= it.start <= span[1]]


def covered(activities: Iterable[Activity]) -> int:
    """The time that lies in any of them."""
    total = reached = 0
    for start, end in sorted(it[:2] for it in activities):
        total += max(0, end - max(start, reached))
        reached = max(reached, end)
    return total
