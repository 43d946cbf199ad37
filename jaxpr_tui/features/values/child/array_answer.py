"""A heat map of two axes of one array, and the numbers around one of its elements."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxpr_tui.features.values.child.measuring import magnitudes
from jaxpr_tui.features.values.child.run import ValuesRun, loops_around
from jaxpr_tui.features.values.record.array_view import (
    INF_CELL,
    LEVELS,
    NAN_CELL,
    ArrayRequest,
    ArrayView,
    Window,
)
from jaxpr_tui.program.errors import user_error
from jaxpr_tui.program.text import number_text
from jaxpr_tui.protocol.messages import RunOptions
from jaxpr_tui.tracing.interpreter.numbers import as_numbers, widened
from jaxpr_tui.tracing.interpreter.observers import Visit
from jaxpr_tui.tracing.kept.kept_trace import KeptTrace

_REACH = 64, 48  # Rows and columns on each side of the cursor, so that a move seldom waits.
_PIECE = 1 << 20


def answer(
    kept: KeptTrace, request: ArrayRequest, options: RunOptions, report: Callable[[str], None]
) -> ArrayView:
    window, run = request.window, ValuesRun.of(kept, options, report)
    assert window is not None
    shown = dict(request.iterations)
    loops = loops_around(kept, (*window.holder, window.call, 0))
    visit = Visit(window.holder, window.call, tuple(shown[loop] for loop in loops))
    array = run.array(kept, visit, window.value, report)
    with kept.as_traced(), jax.transfer_guard("allow"):
        numbers = as_numbers(array, jax.typeof(array))
    if numbers is None or not numbers.size:
        raise user_error("It holds no numbers.")
    numbers = numbers.reshape(numbers.shape[numbers.ndim - len(window.cursor) :])  # A lone shard.
    if window.seek:
        window = window._replace(cursor=_sought(numbers, window.cursor, window.seek), seek=0)
    plane = _plane(numbers, window)
    cursor = [0 if axis is None else window.cursor[axis] for axis in window.axes]
    top, left = (max(0, position - reach) for position, reach in zip(cursor, _REACH, strict=True))
    patch = widened(plane[top : cursor[0] + _REACH[0], left : cursor[1] + _REACH[1]])
    texts = tuple(tuple(number_text(number, digits=4) for number in row) for row in patch.tolist())
    exact = tuple(tuple(str(number).replace("nan", "NaN") for number in row) for row in patch)
    return ArrayView(window, *_heat(plane, window.heat_size), (top, left), texts, exact)


def _plane(numbers: Any, window: Window) -> Any:
    index = [slice(None) if axis in window.axes else i for axis, i in enumerate(window.cursor)]
    plane, (down, across) = numbers[(*index, ...)], window.axes
    if down is None or across is None:
        return plane.reshape(1, -1) if down is None else plane.reshape(-1, 1)
    return plane if down < across else plane.T


def _sought(numbers: Any, index: tuple[int, ...], step: int) -> tuple[int, ...]:
    """The next NaN in reading order, going round at the end. An infinity if there is no NaN."""
    elements, here = numbers.reshape(-1)[::step], int(np.ravel_multi_index(index, numbers.shape))
    here = here if step > 0 else elements.size - 1 - here
    for test in (np.isnan, np.isinf):
        for first, end in ((here + 1, elements.size), (0, here + 1)):
            for start in range(first, end, _PIECE):
                if (hits := test(widened(elements[start : min(start + _PIECE, end)]))).any():
                    found = start + int(np.argmax(hits))
                    found = found if step > 0 else elements.size - 1 - found
                    return tuple(map(int, np.unravel_index(found, numbers.shape)))
    return index


def _heat(plane: Any, size: tuple[int, int]) -> tuple[tuple[str, ...], str, str]:
    """Each cell covers a block, and shows its mean, unless it holds a NaN or an infinity."""
    counts = [max(1, min(most, length)) for most, length in zip(size, plane.shape, strict=True)]
    rows, columns = (
        [math.ceil(cell * length / count) for cell in range(count + 1)]
        for count, length in zip(counts, plane.shape, strict=True)
    )
    sums, has_nan = np.zeros(counts), np.zeros(counts, bool)
    has_inf, step = has_nan.copy(), max(1, _PIECE // plane.shape[1])
    with np.errstate(all="ignore"):
        for cell in range(counts[0]):
            for start in range(rows[cell], rows[cell + 1], step):
                band = magnitudes(plane[start : min(start + step, rows[cell + 1])])
                sums[cell] += np.add.reduceat(band.sum(0, np.float64), columns[:-1])
                has_nan[cell] |= np.logical_or.reduceat(np.isnan(band).any(0), columns[:-1])
                has_inf[cell] |= np.logical_or.reduceat(np.isinf(band).any(0), columns[:-1])
        means = sums / np.outer(np.diff(rows), np.diff(columns))
        finite = means[np.isfinite(means)]
        low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
        levels = np.nan_to_num((means / 2 - low / 2) / (high / 2 - low / 2) * LEVELS)
    cells = np.clip(levels, 0, LEVELS - 1).astype(int).astype(str)
    cells = np.where(has_nan, NAN_CELL, np.where(has_inf, INF_CELL, cells))
    return tuple(map("".join, cells)), number_text(low), number_text(high)
