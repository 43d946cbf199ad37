"""A look inside one array: which part of it is asked for, and the answer."""

from __future__ import annotations

from typing import NamedTuple

from jaxpr_tui.program.paths import Address

KIND = "array"
# A cell of a heat map is a digit below `LEVELS`, or one of these if it covers such an element.
NAN_CELL, INF_CELL = "N", "I"
LEVELS = 5


class Window(NamedTuple):
    """`axes` are those that run down and across. None stands for an axis that the array lacks."""

    holder: Address
    call: int
    value: int  # Its number in that body.
    axes: tuple[int | None, int | None]
    cursor: tuple[int, ...]  # The index of one element.
    heat_size: tuple[int, int]  # The most lines and cells that the heat map may take.
    seek: int = 0  # 1 or -1 first moves the cursor to the next or the previous NaN or infinity.


class ArrayRequest(NamedTuple):
    iterations: tuple[tuple[Address, int], ...] = ()  # Of the loops around it.
    window: Window | None = None


class ArrayView(NamedTuple):
    window: Window  # With the cursor that a seek has led to.
    heat: tuple[str, ...]
    low: str  # The numbers that the ends of the heat map's scale stand for.
    high: str
    corner: tuple[int, int]  # Of `numbers`, along the two axes.
    numbers: tuple[tuple[str, ...], ...]  # The elements around the cursor.
    exact: tuple[tuple[str, ...], ...]  # The same, with every digit.
