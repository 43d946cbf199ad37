"""The observer that sums up each value, and the size of each carry along a loop."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxpr_tui.features.values.child import on_device
from jaxpr_tui.features.values.child.carry_sizes import CarrySizes
from jaxpr_tui.features.values.child.measuring import ArraySummary, summarise
from jaxpr_tui.tracing.interpreter.compiled_iterations import MOST_ITERATIONS, beside, with_rows
from jaxpr_tui.tracing.interpreter.numbers import as_numbers
from jaxpr_tui.tracing.interpreter.observers import (
    CompiledTest,
    LiveValue,
    LoopObserver,
    Observer,
    Position,
    RunningLoop,
    Visit,
)
from jaxpr_tui.tracing.jax_compat import whole_arrays

_NOTE = "summary"


def summary_of(value: LiveValue) -> ArraySummary | None:
    """None for what holds no numbers."""
    return value.notes.get(_NOTE)


class Statistics(Observer):
    """It serves all the runs on one set of inputs. A run may end anywhere, so entries are whole."""

    def __init__(self) -> None:
        self.visits: dict[Visit, list[ArraySummary | None]] = {}
        self.loops: dict[Position, CarrySizes] = {}
        self._under_way: dict[Visit, list[ArraySummary | None]] = {}
        self._literals: dict[Hashable, ArraySummary] = {}

    def made(self, value: LiveValue, identity: Hashable | None) -> None:
        visit, number = identity if isinstance(identity, tuple) else (None, 0)
        if isinstance(visit, Visit):
            known = self.visits[visit][number] if visit in self.visits else None
        else:
            known = self._literals.get(identity)
        if known and known.is_finite:
            value.notes[_NOTE] = known
        elif on_device.is_worth_it(value.array):
            value.notes[_NOTE] = on_device.summarise(value.array)
        elif (numbers := as_numbers(value.array, value.aval)) is not None:
            value.notes[_NOTE] = summarise(numbers)
            if identity is not None and not isinstance(visit, Visit):
                self._literals[identity] = value.notes[_NOTE]

    def entered(self, visit: Visit, count: int) -> None:
        self._under_way[visit] = [None] * count

    def bound(self, visit: Visit, number: int, value: LiveValue) -> None:
        self._under_way[visit][number] = summary_of(value)

    def left(self, visit: Visit, is_shown: bool) -> None:
        summaries = self._under_way.pop(visit)
        if is_shown:
            self.visits.setdefault(visit, summaries)

    def follow(self, loop: RunningLoop) -> LoopObserver:
        return _CarryStatistics(loop, self.loops)


def _begin(_given: None, carry: Sequence[Any]) -> Any:
    return lax.broadcast(_compiled_sizes(carry), (MOST_ITERATIONS,))  # It lies on the same mesh.


def _update(sizes: Any, outputs: Sequence[Any], count: Any) -> tuple[Any, Any]:
    return with_rows([sizes], [_compiled_sizes(outputs[: sizes.shape[1]])], count)[0], np.False_


def _compiled_sizes(carry: Sequence[Any]) -> Any:
    return jnp.array(list(map(_compiled_size, carry)), np.float32)


def _compiled_size(array: Any) -> Any:
    if not jnp.issubdtype(getattr(array, "dtype", object), jnp.number):
        return np.float32(0)
    array = beside(0, array)
    if not jnp.issubdtype(array.dtype, jnp.inexact):
        array = array.astype(np.float32)
    return jnp.max(jnp.abs(array).astype(np.float32), initial=0)


class _CarryStatistics(LoopObserver):
    test = CompiledTest(_begin, _update)

    def __init__(self, loop: RunningLoop, finished: dict[Position, CarrySizes]) -> None:
        self._loop, self._finished = loop, finished
        self._sizes = CarrySizes(len(loop.carry))

    def stepped(self, outputs: Sequence[LiveValue]) -> None:
        self._sizes.extend(np.array([list(map(_size, self._loop.carry))]))

    def ran_compiled(self, count: int, state: Any, has_stopped_it: bool) -> None:
        if count:
            self._sizes.extend(whole_arrays.fetched(state)[:count])

    def ended(self, stacked: Sequence[LiveValue]) -> None:
        if self._loop.is_shown:
            self._finished.setdefault(self._loop.position, self._sizes)


def _size(value: LiveValue) -> float:
    if (summary := summary_of(value)) is None or not summary.reading.size:
        return 0.0
    reading = summary.reading
    if reading.nans or reading.infs:
        return math.nan if reading.nans else math.inf
    return max(abs(reading.low), abs(reading.high))
