"""Writing an `XSpace` in protobuf's wire format, as a device's profiler does."""

from typing import NamedTuple

MICROSECOND = 10**6  # In picoseconds.


class Event(NamedTuple):
    label: str
    start: int  # In microseconds, like its length.
    length: int
    stats: dict
    about: dict | None = None  # The stats of its metadata.


def _varint(number):
    low, rest = number & 0x7F, number >> 7
    return bytes([low | 0x80]) + _varint(rest) if rest else bytes([low])


def message(*fields):
    data = b""
    for number, value in fields:
        if isinstance(value, int):
            data += _varint(number << 3) + _varint(value)
        else:
            value = value.encode() if isinstance(value, str) else value
            data += _varint(number << 3 | 2) + _varint(len(value)) + value
    return data


def plane(name, lines, metadata=()):
    """`metadata` are events that only describe themselves."""
    names, kinds = {}, {}

    def stats(field, values):
        for key, value in (values or {}).items():
            number = names.setdefault(key, len(names) + 1)
            yield field, message((1, number), ({int: 3, str: 5, bytes: 6}[type(value)], value))

    def event(it):
        kind = kinds.setdefault(it.label, (len(kinds) + 1, list(stats(5, it.about))))[0]
        times = (2, it.start * MICROSECOND), (3, it.length * MICROSECOND)
        return 4, message((1, kind), *times, *stats(4, it.stats))

    fields = [(3, message((2, title), *map(event, events))) for title, events in lines.items()]
    for it in metadata:
        event(it)
    for label, (key, about) in kinds.items():
        fields.append((4, message((1, key), (2, message((1, key), (2, label), *about)))))
    fields += [(5, message((1, key), (2, message((1, key), (2, it))))) for it, key in names.items()]
    return message((2, name), *fields)


def modules_plane(modules):
    events = [
        Event(it, 0, 0, {}, {"Hlo Proto": message((1, data))}) for it, data in modules.items()
    ]
    return plane("/host:metadata", {}, events)


def space(*planes):
    return message(*((1, it) for it in planes))
