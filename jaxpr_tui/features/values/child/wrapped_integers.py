"""The observer that leads from a NaN or an infinity to an integer that wrapped before it."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from jaxpr_tui.features.values.child.ledger import Ledger
from jaxpr_tui.features.values.child.marks import marks_of
from jaxpr_tui.features.values.child.statistics import summary_of
from jaxpr_tui.program import number_types
from jaxpr_tui.program.primitives import ELEMENTWISE
from jaxpr_tui.tracing.interpreter.numbers import as_numbers
from jaxpr_tui.tracing.interpreter.observers import Application, Observer, Position
from jaxpr_tui.tracing.jax_compat import whole_arrays
from jaxpr_tui.tracing.jax_compat.avals import describe_aval

_NOTE = "wrapped"
_WRAPPING = ("add", "sub", "mul", "integer_pow", "square")
_LARGEST = 1 << 20  # Elements.


class _Wrapped(NamedTuple):
    elements: Any  # A mask.
    position: Position
    why: str


class WrappedIntegers(Observer):
    """It follows them while they keep their shape. `Blame` must come before it."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def applied(self, step: Application) -> None:
        name = step.equation.primitive.name
        if name not in ELEMENTWISE or step.is_per_shard or not step.results:
            return
        result, found = step.results[0], _inherited(step)
        if found is None and name in _WRAPPING and getattr(result.aval.dtype, "kind", "") == "i":
            found = _made(step) if result.aval.size <= _LARGEST and _may_wrap(step) else None
        if found is None:
            return
        result.notes[_NOTE] = found
        if (marks := marks_of(result)) is not None and np.any(found.elements & (marks != 0)):
            self._ledger.note_wrapped(step.position, found.position, found.why)


def _inherited(step: Application) -> _Wrapped | None:
    for position, operand in enumerate(step.operands):
        if (found := operand.notes.get(_NOTE)) is None:
            continue
        elements = np.broadcast_to(found.elements, step.results[0].aval.shape)
        if step.equation.primitive.name == "select_n":
            elements = elements & (whole_arrays.fetched(step.operands[0].array) == position - 1)
        if elements.any():
            inherited: _Wrapped = found._replace(elements=elements)
            return inherited
    return None


def _may_wrap(step: Application) -> bool:
    """By the operands' extremes, so that an array is fetched only if it must be looked into."""
    readings = [summary.reading for it in step.operands if (summary := summary_of(it))]
    if len(readings) < len(step.operands):
        return True
    sizes = [max(abs(reading.low), abs(reading.high), 1) for reading in readings]
    name = step.equation.primitive.name
    bits = math.log2(sum(sizes)) if name in ("add", "sub") else sum(map(math.log2, sizes))
    power = 2 if name == "square" else step.equation.params.get("y", 1)
    return not bits * power < 8 * step.results[0].aval.dtype.itemsize - 1.01


def _made(step: Application) -> _Wrapped | None:
    *operands, result = (as_numbers(it.array, it.aval) for it in (*step.operands, step.results[0]))
    name = step.equation.primitive.name
    with np.errstate(all="ignore"):
        exact = np.asarray(number_types.unwrapped(np, name, step.equation.params, operands))
        elements = np.asarray(number_types.has_wrapped(exact, result))
    if not elements.any():
        return None
    at = np.unravel_index(elements.argmax(), elements.shape)
    numbers = [int(np.broadcast_to(operand, result.shape)[at]) for operand in operands]
    dtype = str(describe_aval(step.results[0].aval).dtype)
    why = number_types.wrap_text(name, numbers, float(exact[at]), int(result[at]), dtype)
    return _Wrapped(elements, step.position, why)
