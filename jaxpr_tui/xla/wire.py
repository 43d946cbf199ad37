"""The fields of a protobuf message, by their numbers.

The tracing Python need not have the protobuf package, and XLA's schemas come in no package at all.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

_VARINT, _FIXED_64, _BYTES, _FIXED_32 = 0, 1, 2, 5
_MOST_BITS = 70


class Damaged(ValueError):
    """The bytes are no message, or not the one that was expected."""


def _varint(data: bytes, position: int) -> tuple[int, int]:
    number = shift = 0
    while position < len(data) and shift < _MOST_BITS:
        byte = data[position]
        position += 1
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            return number, position
        shift += 7
    raise Damaged("a number has no end")


def fields(data: bytes) -> Iterator[tuple[int, Any]]:
    """Each is a number or bytes."""
    position, end = 0, len(data)
    while position < end:
        key, position = data[position], position + 1
        if key >= 0x80:
            key, position = _varint(data, position - 1)
        kind = key & 7
        if kind in (_VARINT, _BYTES):
            if position < end and data[position] < 0x80:
                number, position = data[position], position + 1
            else:
                number, position = _varint(data, position)
            if kind == _VARINT:
                yield key >> 3, number
                continue
        elif kind in (_FIXED_64, _FIXED_32):
            number = 8 if kind == _FIXED_64 else 4
        else:
            raise Damaged("a field is of no known type")
        position += number
        if position > end:
            raise Damaged("it is cut off inside a field")
        yield key >> 3, data[position - number : position]


class Message:
    """A field that is absent has its default, and one of another type is `Damaged`."""

    __slots__ = ("_fields",)

    def __init__(self, data: bytes) -> None:
        self._fields: dict[int, list[Any]] = {}
        for number, value in fields(data):
            self._fields.setdefault(number, []).append(value)

    def has(self, field: int) -> bool:
        return field in self._fields

    def number(self, field: int) -> int:
        value = self._fields[field][-1] if field in self._fields else 0
        if not isinstance(value, int):
            raise Damaged("a field that should be a number is none")
        return value

    def numbers(self, field: int) -> list[int]:
        found = []
        for value in self._fields.get(field, ()):
            if isinstance(value, int):
                found.append(value)
                continue
            position = 0
            while position < len(value):
                number, position = _varint(value, position)
                found.append(number)
        return found

    def all_data(self, field: int) -> list[bytes]:
        values = self._fields.get(field, [])
        if int in map(type, values):
            raise Damaged("a field that should be a message is a number")
        return values

    def data(self, field: int) -> bytes:
        return self.all_data(field)[-1] if field in self._fields else b""

    def text(self, field: int) -> str:
        return self.data(field).decode(errors="replace")

    def message(self, field: int) -> Message:
        return Message(self.data(field))

    def messages(self, field: int) -> list[Message]:
        return list(map(Message, self.all_data(field)))
