"""The shapes of HLO, and the bytes that they take."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

HOST = 5  # Its number as a memory space, and as the colour of a buffer.
_ARRAY = re.compile(r"\b([a-z]\w*)\[([\d,<=?]*)\](?:\{([^{}]*)\})?")
_NUMBER = re.compile(r"\d{1,18}")


class Array(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    layout: str = ""  # As in `1,0:T(8,128)S(1)`.

    @property
    def bits(self) -> int:
        found = _NUMBER.search(self.dtype)
        return int(found[0]) if found else 8 if self.dtype == "pred" else 0

    @property
    def size(self) -> int:
        """Of its elements alone."""
        return _bytes(self.shape, self.bits)

    @property
    def stored_size(self) -> int:
        """With the padding of its tiles. An element takes a whole byte unless it is packed."""
        order = numbers_in(self.layout.partition(":")[0])
        is_order = sorted(order) == list(range(len(self.shape)))
        sizes = [self.shape[axis] for axis in order] if is_order else list(self.shape[::-1])
        tile = self._setting("T")[::-1]  # Both now begin with the most minor dimension.
        sizes += [1] * (len(tile) - len(sizes))
        for axis, multiple in enumerate(tile):
            sizes[axis] += -sizes[axis] % max(multiple, 1)
        bits = next(iter(self._setting("E")), max(self.bits, 8) if self.bits else 0)
        return _bytes(sizes, bits)

    @property
    def space(self) -> int:
        return next(iter(self._setting("S")), 0)

    def _setting(self, letter: str) -> list[int]:
        found = re.search(rf"[:)]{letter}\(([^)]*)\)", self.layout) if ":" in self.layout else None
        return numbers_in(found[1]) if found else []


def _bytes(sizes: Sequence[int], bits: int) -> int:
    """A damaged file can give a number that is too long to print."""
    return min((math.prod(sizes) * bits + 7) // 8, 1 << 80)


def numbers_in(text: str) -> list[int]:
    return list(map(int, _NUMBER.findall(text)))


@lru_cache(maxsize=4096)
def arrays_in(shape: str) -> tuple[Array, ...]:
    """One, or each of a tuple's."""
    found = _ARRAY.findall(shape)
    return tuple(Array(dtype, tuple(numbers_in(sizes)), layout) for dtype, sizes, layout in found)


def size_of(shape: str) -> int:
    return sum(array.size for array in arrays_in(shape))


def is_main_memory(space: int, backend: str) -> bool:
    """A TPU's other spaces are small memories of their own. A GPU's are parts of its main one."""
    return space == 0 if backend == "tpu" else space != HOST


def size_on_device(array: Array, backend: str) -> int:
    return array.stored_size if is_main_memory(array.space, backend) else 0


def elements_of(shape: str) -> list[str]:
    """Of a tuple, whose own elements may be tuples. Any other shape is its only one."""
    return split(shape[1:-1]) if shape.startswith("(") else [shape]


def arrays_of_element(shape: str, index: str) -> slice:
    """Where one element of a tuple lies among all its arrays."""
    starts, position = _starts_of_elements(shape), next(iter(numbers_in(index)), 0)
    return slice(*starts[position : position + 2]) if position + 1 < len(starts) else slice(0)


@lru_cache(maxsize=64)
def _starts_of_elements(shape: str) -> list[int]:
    return list(accumulate((len(arrays_in(it)) for it in elements_of(shape)), initial=0))


def split(text: str) -> list[str]:
    """At the commas that lie in no bracket and no string."""
    parts, depth, start = [], 0, 0
    for mark in re.finditer(r'"(?:[^"\\]|\\.)*"?|[][(){},]', text):
        if mark[0] in "([{":
            depth += 1
        elif mark[0] in ")]}":
            depth -= 1
        elif mark[0] == "," and depth == 0:
            parts.append(text[start : mark.start()])
            start = mark.end()
    parts.append(text[start:])
    return [part for it in parts if (part := re.sub(r"^\s*/\*[^*]*\*/", "", it).strip())]
