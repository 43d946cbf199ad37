"""Blame along a loop, most of whose iterations run compiled.

It has an iteration stepped through if a NaN or an infinity is made or appears anew in it, and the
last if that gets one. Between two of those, each bad element keeps the blame that it had.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxpr_tui.features.values.child.inheriting import mended
from jaxpr_tui.features.values.child.ledger import KINDS, Kind, Ledger, OriginFacts, members
from jaxpr_tui.features.values.child.marks import (
    Piece,
    assembled,
    distinct,
    is_bad,
    marks_of,
    piece_of,
    set_marks,
)
from jaxpr_tui.tracing.interpreter.compiled_iterations import beside
from jaxpr_tui.tracing.interpreter.numbers import as_numbers, widened
from jaxpr_tui.tracing.interpreter.observers import (
    CompiledTest,
    LiveValue,
    LoopObserver,
    Position,
    RunningLoop,
)
from jaxpr_tui.tracing.jax_compat import arrays, evaluation

_NAN_BIT, _INF_BIT = 1, 2
_SHORT = 8_000  # Equations that are worth stepping, from the first bad element in a carry on.
_MOST_NEWS = 32  # After so many iterations with news, only an output's first NaN or inf counts.
_MOST_NESTED = 150  # Likewise after so many bad equations in a loop inside a loop.
_UNSEEN = "made in an iteration that ran compiled, and not when that was stepped through"


class NestedWork:
    """What blame has cost inside one outermost loop. Each level would multiply it."""

    def __init__(self) -> None:
        self._bad_equations = 0

    def note(self, position: Position) -> None:
        if len(position.iterations) > 1:
            self._bad_equations += 1

    @property
    def is_too_much(self) -> bool:
        return self._bad_equations > _MOST_NESTED


def _is_float(aval: Any) -> bool:
    return bool(jnp.issubdtype(getattr(aval, "dtype", bool), jnp.inexact))


def _begin(given: Any, _carry: Sequence[Any]) -> Any:
    return given


def _update(state: Any, outputs: Sequence[Any], _count: Any) -> tuple[Any, Any]:
    """The state has the bits of what has been seen in each element, and whether to forget them.

    If it forgets, an element is news whenever it was otherwise in the iteration before.
    """
    seen, forgets = list(state[0]), state[1]
    has_news: Any = np.False_
    for position, before in enumerate(seen):
        if before is not None:
            output = beside(0, outputs[position])
            bits = jnp.where(jnp.isnan(output), _NAN_BIT, _INF_BIT * jnp.isinf(output))
            bits = bits.astype(np.uint8)
            has_news |= jnp.any(bits & ~before)
            seen[position] = jnp.where(forgets, bits, before)
    return (seen, forgets), has_news


class LoopBlame(LoopObserver):
    test = CompiledTest(_begin, _update)

    def __init__(self, loop: RunningLoop, ledger: Ledger, nested: NestedWork) -> None:
        self._loop, self._ledger, self._nested = loop, ledger, nested
        # For each output of the body, its marks in each iteration that was stepped through.
        self._history: list[dict[int, Any]] = [{} for _ in loop.output_avals]
        self._news = 0
        self._went_bad: tuple[int, int] | None = None  # The iteration, and the count of equations.
        self._has_run_compiled = False  # Since it went bad.
        self._was_thorough = True  # When the compiled call that is under way began.

    @property
    def _is_thorough(self) -> bool:
        return self._news < _MOST_NEWS and not self._nested.is_too_much

    @property
    def _is_bad(self) -> bool:
        return any(marks_of(value) is not None for value in self._loop.carry)

    # Stepping

    def wants_step(self) -> bool:
        """A bad carry may be overwritten by another, and only stepping shows that."""
        loop = self._loop
        if not self._is_bad or self._nested.is_too_much:
            return False
        self._went_bad = self._went_bad or (loop.iteration, loop.equations_applied)
        since, count = self._went_bad
        spent = loop.equations_applied - count
        if loop.length is None:
            return spent <= _SHORT
        projected = spent * (loop.length - since) // max(loop.iteration - since, 1)
        is_last = loop.iteration + 1 == loop.length
        return is_last or (projected <= _SHORT and not self._has_run_compiled)

    def wants_compiled(self) -> bool:
        return self._nested.is_too_much and any(self._history)

    def wants_last(self) -> bool:
        return self._is_bad and not self._nested.is_too_much

    def took_row(self, whole: LiveValue, row: LiveValue, index: int) -> None:
        if is_bad(row):
            set_marks(row, np.asarray(marks_of(whole)[index]))

    def wrote_row(self, before: LiveValue, after: LiveValue, row: LiveValue, index: int) -> None:
        if is_bad(after):
            marks = np.zeros(after.array.shape, np.int32)
            marks[...] = _or_zero(marks_of(before))
            marks[index] = _or_zero(marks_of(row))
            set_marks(after, marks)

    def selected(self, goes_on: Any, new: LiveValue, old: LiveValue, kept: LiveValue) -> None:
        if is_bad(kept):
            shape = np.shape(kept.array)
            mask = goes_on.reshape(goes_on.shape + (1,) * (len(shape) - goes_on.ndim))
            marks = np.where(mask, _or_zero(marks_of(new)), _or_zero(marks_of(old)))
            set_marks(kept, np.broadcast_to(marks, shape))

    def stepped(self, outputs: Sequence[LiveValue]) -> None:
        carries = len(self._loop.carry)
        for position, (history, value) in enumerate(zip(self._history, outputs, strict=True)):
            if position < carries and len(history) > _MOST_NEWS:  # A carry needs only its latest.
                del history[min(history)]
            if position < carries and not history and marks_of(value) is not None:
                self._announce(marks_of(value))
            if history or marks_of(value) is not None:
                history[self._loop.iteration] = marks_of(value)

    def _announce(self, marks: Any) -> None:
        """A NaN in a carry is most likely the one that is sought, and the rest may take long."""
        for origin in members(self._ledger.origins(distinct(marks))):
            facts = self._ledger.facts[origin]
            if facts.kind == "nan" and facts.line:
                iteration = facts.position.iterations[0]
                self._loop.announce(f"NaN{facts.line} in iteration {iteration:,}: {facts.why}.")
                return

    # Running compiled

    def test_input(self) -> Any:
        self._was_thorough = self._is_thorough
        return list(map(self._seen, range(len(self._history)))), np.bool_(self._was_thorough)

    def _seen(self, output: int) -> Any:
        aval, history = self._loop.output_avals[output], self._history[output]
        if not _is_float(aval):
            return None
        bits = np.zeros(aval.shape, np.uint8)
        if not self._is_thorough:
            kinds = {self._ledger.kind(mark) for it in history.values() for mark in distinct(it)}
            bits[...] = sum(_NAN_BIT if kind == "nan" else _INF_BIT for kind in kinds)
        elif (marks := history[max(history)] if history else None) is not None:
            is_nan = self._ledger.of_kind(marks, "nan") != 0
            bits[...] = np.where(is_nan, _NAN_BIT, _INF_BIT * (marks != 0))
        # Without a mesh it lies anywhere, and asking would compile zeros for every shape.
        if not aval.shape or aval.sharding.mesh.empty:
            return bits
        like = evaluation.zeros(aval)
        return bits if arrays.is_in_host_memory(like) else jax.device_put(bits, like.sharding)

    def next_to_step(self, stop: int) -> int | None:
        """The next iteration that would make a bad element even if the carry were mended now."""
        if not (self._is_thorough and self._is_bad):
            return None
        carry = [mended(value, kept=[]) for value in self._loop.carry]
        seen, forgets = self.test_input()
        seen[: len(carry)] = [None if bits is None else bits * 0 for bits in seen[: len(carry)]]
        return self._loop.rehearse(self, carry, (seen, forgets), stop)

    def ran_compiled(self, count: int, state: Any, has_stopped_it: bool) -> None:
        self._news += has_stopped_it
        self._has_run_compiled = self._went_bad is not None
        if not count:
            return
        for output, value in enumerate(self._loop.carry):
            if is_bad(value):
                history = self._history[output]
                self._fill(output, value, _or_zero(history[max(history)] if history else None))
        marks = {mark for value in self._loop.carry for mark in distinct(marks_of(value))}
        if len(marks) > 1 or not self._was_thorough:  # They may have been overwritten, or moved.
            self._ledger.presumed |= self._ledger.origins(marks)

    def ended(self, stacked: Sequence[LiveValue]) -> None:
        for output, value in enumerate(stacked, len(self._loop.carry)):
            if is_bad(value):
                self._fill(output, value, self._stacked_marks(output, value.array.shape))

    def _stacked_marks(self, output: int, shape: tuple[int, ...]) -> Any:
        history = self._history[output]
        highest = max((mark for it in history.values() for mark in distinct(it)), default=0)
        marks, stepped = np.zeros(shape, np.min_scalar_type(highest)), sorted(history)
        in_order = marks[::-1] if self._loop.is_reversed else marks
        for start, end in zip(stepped, [*stepped[1:], len(marks)], strict=False):
            in_order[start:end] = _or_zero(history[start])
        return marks

    def _fill(self, output: int, value: LiveValue, earlier: Any) -> None:
        """A bad element that has no mark of its kind gets all that this output has ever had."""
        ledger, numbers = self._ledger, as_numbers(value.array, value.aval)

        def marks_in(piece: Piece) -> Any:
            part = widened(np.asarray(numbers[piece]))
            filled = np.zeros(part.shape, np.int32)
            for kind, test in KINDS.items():
                bad, known = test(part), piece_of(earlier, numbers.shape, piece)
                np.copyto(filled, ledger.of_kind(known, kind), where=bad, casting="unsafe")
                if (missing := bad & (filled == 0)).any():
                    ever = ledger.overall(self._history[output].values(), kind)
                    filled[missing] = ever or self._unseen(kind)
            return filled

        set_marks(value, assembled(numbers.shape, marks_in))

    def _unseen(self, kind: Kind) -> int:
        facts = OriginFacts(kind, self._loop.position, _UNSEEN)
        return self._ledger.mark(1 << self._ledger.origin(kind, facts.position, lambda: facts))


def _or_zero(marks: Any) -> Any:
    return np.int32(0) if marks is None else marks
