"""Keeping each call into C short, since no other thread runs until it returns."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, TypeVar

CHUNK = 4096
Element = TypeVar("Element")


def paced(elements: Sequence[Element]) -> Iterable[Element]:
    """The same elements, for the head of a pipeline of `map`, `zip` and the like.

    A generator runs between two chunks, and that is where Python lets another thread in.
    """
    if len(elements) <= CHUNK:
        return elements
    starts = range(0, len(elements), CHUNK)
    return chain.from_iterable(elements[start : start + CHUNK] for start in starts)


def release(elements: list[Any]) -> None:
    """Empty a long list of tuples, which would otherwise be freed in one go."""
    while elements:
        del elements[-CHUNK:]
