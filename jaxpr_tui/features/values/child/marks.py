"""Arrays of marks, which are as large as the values that they are of, and so are made in pieces.

An element's *mark* is 0 if it is finite, and otherwise the number of the set of its origins.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from jaxpr_tui.features.values.child.statistics import summary_of
from jaxpr_tui.program import cancelling
from jaxpr_tui.tracing.interpreter.observers import LiveValue

Piece = tuple[slice, ...]
_NOTE = "marks"
_PIECE = 1 << 18  # Elements.


def marks_of(value: LiveValue) -> Any:
    """None if all its elements are finite."""
    return value.notes.get(_NOTE)


def set_marks(value: LiveValue, marks: Any) -> None:
    value.notes[_NOTE] = marks


def is_bad(value: LiveValue) -> bool:
    summary = summary_of(value)
    return summary is not None and not summary.is_finite


def pieces(shape: tuple[int, ...]) -> Iterator[Piece]:
    """In the order of the elements. Each has a slice for some of the leading axes."""
    if math.prod(shape) <= _PIECE:
        yield ()
        return
    rows = max(1, _PIECE // math.prod(shape[1:]))
    for start in range(0, shape[0], rows):
        cancelling.check()
        for rest in pieces(shape[1:]):
            yield slice(start, start + rows), *rest


def piece_of(array: Any, shape: tuple[int, ...], piece: Piece) -> Any:
    """Of an array that broadcasts to the shape."""
    return np.broadcast_to(array, shape)[piece] if piece else array


def assembled(shape: tuple[int, ...], marks_in: Callable[[Piece], Any]) -> Any:
    """A large array takes no memory if its marks are all alike, and mostly a byte for each."""
    whole, first = None, None
    for piece in pieces(shape):
        part = np.asarray(marks_in(piece))
        if not piece:
            return np.broadcast_to(part, shape)
        highest = int(part.max())
        first = highest if first is None else first
        if whole is None and int(part.min()) == highest == first:
            continue
        if whole is None:
            whole = np.full(shape, first, np.min_scalar_type(max(first, highest)))
        elif highest > np.iinfo(whole.dtype).max:
            whole = whole.astype(np.min_scalar_type(highest))
        whole[piece] = part
    return np.broadcast_to(np.int32(first or 0), shape) if whole is None else whole


def distinct(marks: Any) -> list[int]:
    """Without 0."""
    if marks is None or not np.size(marks):
        return []
    marks = np.asarray(marks)
    unrepeated = marks[(*(slice(None if stride else 1) for stride in marks.strides), ...)]
    found: set[int] = set()
    for piece in pieces(unrepeated.shape):
        part = unrepeated[piece]
        highest = int(part.max())
        is_only = not np.any((part != highest) & (part != 0))  # As nearly always.
        found.update([highest] if is_only else np.unique(part).tolist())
    return sorted(found - {0})
