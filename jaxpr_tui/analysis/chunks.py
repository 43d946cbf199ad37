"""Keeping each call into C short, since no other thread runs until it returns."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, TypeVar

from jaxpr_tui.program import cancelling

CHUNK = 4096
Element = TypeVar("Element")


def paced(elements: Sequence[Element]) -> Iterable[Element]:
    """The same elements, for the head of a pipeline of `map`, `zip` and the like.

    A generator runs between two chunks. That is where Python lets another thread in, and where
    work that has been cancelled ends.
    """
    if len(elements) <= CHUNK:
        return elements
    return chain.from_iterable(_chunks(elements))


def _chunks(elements: Sequence[Element]) -> Iterable[Sequence[Element]]:
    for start in range(0, len(elements), CHUNK):
        cancelling.check()
        yield elements[start : start + CHUNK]


def release(elements: list[Any]) -> None:
    """Empty a long list of tuples, which would otherwise be freed in one go."""
    while elements:
        del elements[-CHUNK:]
