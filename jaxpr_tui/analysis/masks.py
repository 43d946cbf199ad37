"""Sets of small integers as one byte each, so that Python's C loops do the work."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, count

from jaxpr_tui.analysis.chunks import paced

Mask = bytes | bytearray
_FLIP = bytes([1]) + bytes(255)


def of(members: Iterable[int], size: int) -> bytearray:
    mask = bytearray(size)
    for member in members:
        mask[member] = 1
    return mask


def members(mask: Mask) -> Iterator[int]:
    return compress(count(), paced(mask))


def looked_up(table: Sequence[int], keys: Sequence[int]) -> bytearray:
    return bytearray(map(table.__getitem__, paced(keys)))


def both(left: Mask, right: Mask) -> bytes:
    return (_number(left) & _number(right)).to_bytes(len(left), "big")


def either(left: Mask, right: Mask) -> bytes:
    return (_number(left) | _number(right)).to_bytes(len(left), "big")


def inverse(mask: Mask) -> Mask:
    return mask.translate(_FLIP)


def _number(mask: Mask) -> int:
    return int.from_bytes(mask, "big")
