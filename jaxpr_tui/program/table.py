"""A list in which each distinct record appears once."""

from __future__ import annotations

from typing import TypeVar

Record = TypeVar("Record")


class Table(dict[Record, int]):
    """`table[record]` is the record's position, and adds it if it is new."""

    def __missing__(self, record: Record) -> int:
        position = self[record] = len(self)
        return position
