"""Records to and from a JSON document plus a block of integer columns.

The records' annotations are the schema, and decoding checks every field against them. A field
that has its default is not written.
"""

from __future__ import annotations

import base64
import json
import sys
import types
import typing
from array import array
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from jaxpr_tui.program.model import Column, column

Record = TypeVar("Record")


class Malformed(ValueError):
    """The data does not describe a valid record."""


def encode(record: Any) -> tuple[bytes, bytes]:
    columns = column()

    def plain(item: Any) -> Any:
        if isinstance(item, array):
            columns.extend(item)
            return len(item)
        if hasattr(item, "_fields"):
            defaults = item._field_defaults
            # A reader that skips a field would not know to skip its column in the block.
            return {
                name: _inlined(field)
                if isinstance(field, array) and name in defaults
                else plain(field)
                for name, field in zip(item._fields, item, strict=True)
                if name not in defaults or field != defaults[name]
            }
        # Names are the one long tuple, and need no conversion.
        if isinstance(item, tuple) and not (item and type(item[0]) is str):
            return list(map(plain, item))
        return item

    document = json.dumps(plain(record), separators=(",", ":")).encode()
    return document, _little_endian(columns).tobytes()


def _little_endian(items: Column) -> Column:
    """Or the other way round."""
    if sys.byteorder == "big":
        items = items[:]
        items.byteswap()
    return items


def _inlined(items: Column) -> str:
    return base64.b64encode(_little_endian(items)).decode()


def _from_inlined(text: str) -> Column:
    items = column()
    try:
        items.frombytes(base64.b64decode(text, validate=True))
    except ValueError:
        raise Malformed("a column is not in base 64") from None
    return _little_endian(items)


def decode(kind: type[Record], document: bytes, columns: bytes) -> Record:
    try:
        data = json.loads(document)
    except (ValueError, RecursionError) as error:
        raise Malformed(f"invalid JSON ({error})") from None
    record: Record = _reader(typing.cast(Any, kind))(data, _Columns(columns))
    return record


class _Columns:
    """Columns lie end to end in field order, so no two can share, and multiply, their bytes."""

    def __init__(self, data: bytes) -> None:
        self.data, self.offset = memoryview(data), 0

    def take(self, length: Any) -> Any:
        if type(length) is not int or not 0 <= length * 4 <= len(self.data) - self.offset:
            raise Malformed("a column lies outside the data")
        items = column()
        items.frombytes(self.data[self.offset : self.offset + length * 4])
        self.offset += length * 4
        return _little_endian(items)


_Reader = Callable[[Any, _Columns], Any]
_SCALARS = {int, float, str, bool, type(None)}


def _require(holds: bool, expected: object) -> None:
    if not holds:
        raise Malformed(f"expected {getattr(expected, '__name__', expected)}")


def _scalar_types(kind: Any) -> set[type] | None:
    is_union = typing.get_origin(kind) in (typing.Union, types.UnionType)
    choices = set(typing.get_args(kind)) if is_union else {kind}
    return choices if choices <= _SCALARS else None


@cache
def _reader(kind: Any) -> _Reader:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if kind is array:
        return lambda data, columns: (
            _from_inlined(data) if type(data) is str else columns.take(data)
        )
    if hasattr(kind, "_fields"):
        return _record_reader(kind)
    if origin is tuple:
        return _tuple_reader(arguments)
    allowed = _scalar_types(kind)
    if allowed is None and origin is not typing.Literal:
        return _union_reader(arguments)

    def read_scalar(data: Any, _: _Columns) -> Any:
        _require(type(data) in allowed if allowed else data in arguments, kind)
        return data

    return read_scalar


def _union_reader(choices: tuple[Any, ...]) -> _Reader:
    """Either `X | None`, or records that are told apart by the names of their first fields."""
    if type(None) in choices:
        present = _reader(choices[0])
        return lambda data, columns: None if data is None else present(data, columns)

    def read(data: Any, columns: _Columns) -> Any:
        fitting = [it for it in choices if type(data) is dict and it._fields[0] in data]
        _require(len(fitting) == 1, choices)
        return _reader(fitting[0])(data, columns)

    return read


def _record_reader(kind: Any) -> _Reader:
    fields = {name: _reader(hint) for name, hint in typing.get_type_hints(kind).items()}
    required = fields.keys() - kind._field_defaults.keys()

    def read(data: Any, columns: _Columns) -> Any:
        _require(type(data) is dict and data.keys() >= required, kind)
        present = [(name, field) for name, field in fields.items() if name in data]
        return kind(**{name: field(data[name], columns) for name, field in present})

    return read


def _tuple_reader(arguments: tuple[Any, ...]) -> _Reader:
    repeated = arguments[-1] is Ellipsis
    readers = [_reader(argument) for argument in arguments if argument is not Ellipsis]
    scalars = _scalar_types(arguments[0]) if repeated else None

    def read(data: Any, columns: _Columns) -> Any:
        _require(type(data) is list and (repeated or len(data) == len(readers)), list)
        if scalars:
            # A loop in Python, since one in C over a million names would hold up the keys.
            _require({type(item) for item in data} <= scalars, arguments[0])
            return tuple(data)
        if repeated:
            return tuple([readers[0](item, columns) for item in data])
        return tuple([reader(item, columns) for reader, item in zip(readers, data, strict=True)])

    return read
