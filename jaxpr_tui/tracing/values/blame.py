"""Passing the blame for each NaN and infinity from an equation's operands to its results.

The first NaN is often the wrong one, since masks make harmless ones all the time. So blame goes
element by element, and an element that no operand accounts for makes the equation an origin.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxpr_tui.program.primitives import is_decomposition
from jaxpr_tui.tracing.values import reasons
from jaxpr_tui.tracing.values.ledger import KINDS, Cell, Kind, Ledger, Spot, distinct
from jaxpr_tui.tracing.values.measuring import as_numbers, is_inexact, widened

_MOVES = {
    *("reshape", "transpose", "broadcast_in_dim", "squeeze", "expand_dims", "rev", "slice", "pad"),
    *("concatenate", "split", "stack", "unstack", "tile", "dynamic_slice", "dynamic_update_slice"),
    *("gather", "scatter", "optimization_barrier", "all_gather", "all_to_all", "ppermute"),
    "pvary",
}
_REORDERS = {"sort", "top_k", "approx_top_k"}  # Taking one NaN out would move all the others.
_MOST_PROBES = 8  # For each kind. Beyond it, marks are probed in bundles.


class Application(NamedTuple):
    """An equation that has been applied, and has a result that is not finite."""

    equation: Any
    spot: Spot
    operands: Sequence[Cell]
    results: Sequence[Any]  # As NumPy's. None for one that is finite.
    # None if it has effects, or values of a hijax type, whose elements cannot be replaced.
    again: Callable[[Sequence[Any]], list[Any]] | None
    is_backward: bool
    is_per_shard: bool  # Whether every array has a leading axis of shards.


def marks_of(step: Application, ledger: Ledger) -> list[Any]:
    """For each result."""
    name = step.equation.primitive.name
    if all(cell.marks is None for cell in step.operands):
        inherited = [np.zeros((), np.int32)] * len(step.results)
    elif name in reasons.ELEMENTWISE:
        inherited = [_by_element(step, ledger)]
    elif step.again is None or name in _REORDERS or is_decomposition(name):
        inherited = _from_all(step, ledger)
    elif name in _MOVES and not step.equation.params.get("update_jaxpr"):
        inherited = _moved(step, ledger)
    else:
        inherited = _probed(step, ledger)
    pairs = zip(step.results, inherited, strict=True)
    return [None if result is None else _completed(step, result, m, ledger) for result, m in pairs]


def note_masking(operands: Sequence[Cell], result: Cell, ledger: Ledger) -> None:
    """For a select of the forward pass."""
    offered = ledger.origins(mark for cell in operands for mark in distinct(cell.marks))
    for origin in offered - ledger.origins(distinct(result.marks)):
        ledger.entries[origin].is_masked = True


def of_given(numbers: Any, spot: Spot, what: str, ledger: Ledger, is_constant: bool) -> Any:
    """The marks of an input, a const or a literal."""
    numbers = widened(numbers)
    marks = np.zeros(numbers.shape, np.int32)
    for kind, test in KINDS.items():
        if (bad := test(numbers)).any():
            why = partial(reasons.of_given, numbers, bad, what)
            marks[bad] = ledger.mark([ledger.origin(kind, spot, why, is_constant)])
    return marks


def moved(cells: Sequence[Cell], move: Callable[[Sequence[Any]], list[Any]]) -> list[Any]:
    """The marks after a function that only moves elements about, found by moving the marks."""

    def stand_in(cell: Cell) -> Any:
        if not jax.numpy.issubdtype(jax.typeof(cell.array).dtype, np.inexact):
            return cell.array
        marks = np.zeros(np.shape(cell.array), np.int32) if cell.marks is None else cell.marks
        return _placed_like(marks.astype(np.float32), cell.array)

    def as_marks(array: Any) -> Any:
        if array.dtype != np.float32:
            return None
        numbers = np.asarray(array)  # A gather may have filled in a NaN of its own.
        return np.where(np.isfinite(numbers), numbers, 0).astype(np.int32)

    return list(map(as_marks, move(list(map(stand_in, cells)))))


def _placed_like(numbers: Any, array: Any) -> Any:
    return jax.device_put(numbers, array.sharding) if isinstance(array, jax.Array) else numbers


def _completed(step: Application, result: Any, inherited: Any, ledger: Ledger) -> Any:
    result = widened(result)
    marks = np.zeros(result.shape, np.int32)
    for kind, test in KINDS.items():
        bad = test(result)
        if not bad.any():
            continue
        np.copyto(marks, ledger.of_kind(inherited, kind), where=bad)
        if (new := bad & (marks == 0)).any():
            marks[new] = ledger.mark([_new_origin(step, kind, new, inherited, ledger)])
    return marks


def _new_origin(step: Application, kind: Kind, new: Any, inherited: Any, ledger: Ledger) -> int:
    def why() -> str:
        element = tuple(map(int, np.unravel_index(np.argmax(new), new.shape)))
        operands = _numbers(step)
        if step.is_per_shard:
            shard = element[0]
            operands = [None if it is None else it[shard % len(it), ...] for it in operands]
            element = element[1:]
        return reasons.why(step.equation, operands, element, kind)

    origin = ledger.origin(kind, step.spot, why, is_constant=False)
    if kind == "nan":  # Where a NaN has inherited only infinities, they are its causes.
        causes = distinct(np.where(new, inherited, 0))
        ledger.entries[origin].causes.update(ledger.origins(causes))
    return origin


def _numbers(step: Application) -> list[Any]:
    pairs = zip(step.operands, step.equation.invars, strict=True)
    return [as_numbers(cell.array, atom.aval) for cell, atom in pairs]


def _nans_first(nans: Any, infs: Any) -> Any:
    return np.where(nans != 0, nans, infs)


def _by_element(step: Application, ledger: Ledger) -> Any:
    name, result = step.equation.primitive.name, step.results[0]

    def aligned(array: Any) -> Any:
        """A scalar has no axes, or just the one of the shards."""
        return array.reshape(array.shape + (1,) * (result.ndim - array.ndim))

    operands = [aligned(widened(numbers)) for numbers in _numbers(step)]
    found: dict[Kind, Any] = dict.fromkeys(KINDS, np.zeros((), np.int32))
    for position, cell in enumerate(step.operands):
        if cell.marks is None:
            continue
        marks = aligned(cell.marks)
        if name == "select_n":
            marks = np.where(operands[0] == position - 1, marks, 0)
        elif name in ("max", "min", "clamp"):
            is_chosen = np.isnan(operands[position]) | (operands[position] == widened(result))
            if operands[position].size == 1 and name != "clamp":  # A tie is the array's doing.
                other = operands[1 - position]
                is_chosen = is_chosen & (
                    (other != operands[position]) | (other.size == 1 and position == 1)
                )
            marks = np.where(is_chosen, marks, 0)
        for kind in KINDS:
            found[kind] = ledger.merged(found[kind], ledger.of_kind(marks, kind))
    if step.is_backward and name in ("mul", "div"):
        is_zero = (operands[0] == 0) | (operands[1] == 0)
        for origin in ledger.origins(distinct(np.where(is_zero, found["nan"], 0))):
            ledger.entries[origin].is_unmasked = ledger.entries[origin].is_masked
    return _nans_first(found["nan"], found["inf"])


def _from_all(step: Application, ledger: Ledger) -> list[Any]:
    """Every bad element is blamed on all that went in."""
    nan, inf = (ledger.overall((cell.marks for cell in step.operands), kind) for kind in KINDS)
    return [
        None if result is None else np.where(np.isnan(widened(result)), nan or inf, inf)
        for result in step.results
    ]


def _moved(step: Application, ledger: Ledger) -> list[Any]:
    assert step.again is not None
    marks = {mark for cell in step.operands for mark in distinct(cell.marks)}
    is_plain = len(marks) == len(set(map(ledger.kind, marks)))  # Which saves a compile.
    if is_plain and step.equation.primitive.name != "gather":
        return _from_all(step, ledger)
    return moved(step.operands, step.again)


def _probed(step: Application, ledger: Ledger) -> list[Any]:
    """Apply it again with the elements of one mark left bad, and see which results go bad."""
    marks = sorted({mark for cell in step.operands for mark in distinct(cell.marks)})
    operands = _numbers(step)

    def bad_with(kept: Sequence[int]) -> list[Any]:
        assert step.again is not None
        results = step.results
        if len(kept) < len(marks):
            pairs = zip(step.operands, operands, strict=True)
            arrays = step.again([mended(cell, numbers, kept) for cell, numbers in pairs])
            results = list(map(as_numbers, arrays, (v.aval for v in step.equation.outvars)))
        return [~np.isfinite(widened(r)) if is_inexact(r) else np.False_ for r in results]

    bad_anyway = bad_with([])
    found: dict[Kind, list[Any]] = {kind: [0] * len(step.results) for kind in KINDS}
    for kind, inherited in found.items():
        own = [mark for mark in marks if ledger.kind(mark) == kind]
        for bundle in (own[start::_MOST_PROBES] for start in range(min(len(own), _MOST_PROBES))):
            mark = ledger.mark(ledger.origins(bundle))
            for position, bad in enumerate(bad_with(bundle)):
                hit = np.where(bad & ~bad_anyway[position], np.int32(mark), np.int32(0))
                inherited[position] = ledger.merged(inherited[position], hit)
    return list(map(_nans_first, found["nan"], found["inf"]))


def mended(cell: Cell, numbers: Any, kept: Sequence[int]) -> Any:
    """Its array, with 1 for each bad element whose mark is not kept."""
    if cell.marks is None or not hasattr(cell.array, "shape"):
        return cell.array
    copy = np.array(numbers)
    copy[~np.isin(cell.marks, [0, *kept])] = 1
    return _placed_like(copy, cell.array)
