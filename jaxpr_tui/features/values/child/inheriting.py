"""Which marks of an equation's operands each element of its results inherits."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np

from jaxpr_tui.features.values.child.ledger import KINDS, Kind, Ledger
from jaxpr_tui.features.values.child.marks import (
    Piece,
    assembled,
    distinct,
    marks_of,
    piece_of,
    pieces,
)
from jaxpr_tui.program.primitives import ELEMENTWISE, is_decomposition
from jaxpr_tui.tracing.interpreter.numbers import as_numbers, is_inexact, widened
from jaxpr_tui.tracing.interpreter.observers import Application, Function, LiveValue
from jaxpr_tui.tracing.jax_compat import whole_arrays

Inherited = Callable[[Piece], Any]  # The marks for a piece of one result.
_MOVES = {
    *("reshape", "transpose", "broadcast_in_dim", "squeeze", "expand_dims", "rev", "slice", "pad"),
    *("concatenate", "split", "stack", "unstack", "tile", "dynamic_slice", "dynamic_update_slice"),
    *("gather", "scatter", "optimization_barrier", "all_gather", "all_to_all", "ppermute"),
    "pvary",
}
_REORDERS = {"sort", "top_k", "approx_top_k"}  # Taking one NaN out would move all the others.
_MOST_PROBES = 8  # For each kind. Beyond it, marks are probed in bundles.


def inherited(step: Application, results: Sequence[Any], ledger: Ledger) -> list[Inherited]:
    """`results` are NumPy's, or None where they are finite."""
    name = step.equation.primitive.name
    marks = sorted({mark for operand in step.operands for mark in distinct(marks_of(operand))})
    if not marks:
        return [lambda _: np.int32(0)] * len(results)
    if name in ELEMENTWISE:
        return [partial(_by_element, step, operand_numbers(step), results[0], ledger)]
    is_move = name in _MOVES and not step.equation.params.get("update_jaxpr")
    has_one_of_each = len(marks) == len(set(map(ledger.kind, marks)))
    is_plain_move = is_move and has_one_of_each and name != "gather"  # Which saves a compile.
    if step.again is None or name in _REORDERS or is_decomposition(name) or is_plain_move:
        nan, inf = (ledger.overall(map(marks_of, step.operands), kind) for kind in KINDS)
        return [partial(_from_all, result, nan, inf) for result in results]
    if is_move:
        found = moved(step.operands, step.again)
    else:
        found = _probed(step, step.again, results, marks, ledger)
    return [partial(_piece, it) for it in found]


def operand_numbers(step: Application) -> list[Any]:
    return [as_numbers(operand.array, operand.aval) for operand in step.operands]


def _piece(marks: Any, piece: Piece) -> Any:
    return marks[piece]


def _nans_first(nans: Any, infs: Any) -> Any:
    return np.where(nans != 0, nans, infs)


def _from_all(result: Any, nan: int, inf: int, piece: Piece) -> Any:
    """Every bad element is blamed on all that went in."""
    return np.where(np.isnan(widened(result[piece])), np.int32(nan or inf), np.int32(inf))


def _by_element(
    step: Application, numbers: list[Any], result: Any, ledger: Ledger, piece: Piece
) -> Any:
    name = step.equation.primitive.name

    def aligned(array: Any) -> Any:
        """A scalar has no axes, or just the one of the shards."""
        padded = array.reshape(array.shape + (1,) * (result.ndim - array.ndim))
        return piece_of(padded, result.shape, piece)

    operands = [widened(aligned(it)) for it in numbers]
    found: dict[Kind, Any] = dict.fromkeys(KINDS, np.zeros((), np.int32))
    for position, operand in enumerate(step.operands):
        if marks_of(operand) is None:
            continue
        marks, own = aligned(marks_of(operand)), operands[position]
        if name == "select_n":
            marks = np.where(operands[0] == position - 1, marks, 0)
        elif name in ("max", "min", "clamp"):
            is_chosen = np.isnan(own) | (own == widened(result[piece]))
            if numbers[position].size == 1 and name != "clamp":  # A tie is the array's doing.
                wins_tie = numbers[1 - position].size == 1 and position == 1
                is_chosen = is_chosen & ((operands[1 - position] != own) | wins_tie)
            marks = np.where(is_chosen, marks, 0)
        for kind in KINDS:
            found[kind] = ledger.merged(found[kind], ledger.of_kind(marks, kind))
    if step.is_backward and name in ("mul", "div"):
        is_zero = (operands[0] == 0) | (operands[1] == 0)
        times_zero = ledger.origins(distinct(np.where(is_zero, found["nan"], 0)))
        ledger.unmasked |= times_zero & ledger.masked
    return _nans_first(found["nan"], found["inf"])


def moved(values: Sequence[LiveValue], move: Function) -> list[Any]:
    """The marks after a function that only moves elements about, found by moving the marks."""

    def stand_in(value: LiveValue) -> Any:
        if not jax.numpy.issubdtype(jax.typeof(value.array).dtype, np.inexact):
            return value.array
        numbers = np.zeros(np.shape(value.array), np.float32)
        numbers[...] = 0 if marks_of(value) is None else marks_of(value)
        return _placed_like(numbers, value.array)

    def as_marks(array: Any) -> Any:
        if array.dtype != np.float32:
            return None
        numbers = whole_arrays.fetched(array)

        def marks_in(piece: Piece) -> Any:
            """A gather may have filled in a NaN of its own."""
            return np.where(np.isfinite(numbers[piece]), numbers[piece], 0).astype(np.int32)

        return assembled(numbers.shape, marks_in)

    return list(map(as_marks, move(list(map(stand_in, values)))))


def _placed_like(numbers: Any, array: Any) -> Any:
    return jax.device_put(numbers, array.sharding) if isinstance(array, jax.Array) else numbers


def _probed(
    step: Application, again: Function, results: Sequence[Any], marks: list[int], ledger: Ledger
) -> list[Any]:
    """Apply it again with the elements of one mark left bad, and see which results go bad."""

    def bad_with(kept: Sequence[int]) -> list[Any]:
        found = results
        if len(kept) < len(marks):
            arrays = again([mended(operand, kept) for operand in step.operands])
            found = list(map(as_numbers, arrays, (result.aval for result in step.results)))
        return [~np.isfinite(it) if is_inexact(it) else np.False_ for it in found]

    def with_hits(earlier: Any, is_hit: Any, mark: int) -> Any:
        def marks_in(piece: Piece) -> Any:
            hits = np.where(is_hit[piece], np.int32(mark), np.int32(0))
            return ledger.merged(piece_of(earlier, is_hit.shape, piece), hits)

        return assembled(is_hit.shape, marks_in)

    bad_anyway = bad_with([])
    by_kind: dict[Kind, list[Any]] = {kind: [np.int32(0)] * len(results) for kind in KINDS}
    for kind, found in by_kind.items():
        own = [mark for mark in marks if ledger.kind(mark) == kind]
        for bundle in (own[start::_MOST_PROBES] for start in range(min(len(own), _MOST_PROBES))):
            mark = ledger.mark(ledger.origins(bundle))
            for position, bad in enumerate(bad_with(bundle)):
                if results[position] is not None:
                    is_hit = np.asarray(bad & ~bad_anyway[position])
                    found[position] = with_hits(found[position], is_hit, mark)

    def combined(result: Any, nans: Any, infs: Any) -> Any:
        def marks_in(piece: Piece) -> Any:
            return _nans_first(*(piece_of(it, result.shape, piece) for it in (nans, infs)))

        return None if result is None else assembled(result.shape, marks_in)

    return list(map(combined, results, by_kind["nan"], by_kind["inf"]))


def mended(value: LiveValue, kept: Sequence[int]) -> Any:
    """Its array, with 1 for each bad element whose mark is not kept."""
    if (marks := marks_of(value)) is None or not hasattr(value.array, "shape"):
        return value.array
    copy = np.array(as_numbers(value.array, value.aval))
    for piece in pieces(copy.shape):
        whole_piece: Any = (*piece, ...)  # It gives a view even of a scalar.
        copy[whole_piece][~np.isin(marks[piece], [0, *kept])] = 1
    return _placed_like(copy, value.array)
