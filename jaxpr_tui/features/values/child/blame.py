"""The observer that passes the blame for each NaN and infinity from operands to results.

The first NaN is often the wrong one, since masks make harmless ones all the time. So blame goes
element by element, and an element that no operand accounts for makes the equation an origin.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from jaxpr_tui.features.values.child import inheriting, reasons
from jaxpr_tui.features.values.child.inheriting import Inherited
from jaxpr_tui.features.values.child.ledger import KINDS, Kind, Ledger, OriginFacts, members
from jaxpr_tui.features.values.child.loop_blame import LoopBlame, NestedWork
from jaxpr_tui.features.values.child.marks import (
    Piece,
    assembled,
    distinct,
    is_bad,
    marks_of,
    set_marks,
)
from jaxpr_tui.features.values.child.statistics import summary_of
from jaxpr_tui.tracing.convert.sources import line_of
from jaxpr_tui.tracing.interpreter.numbers import as_numbers, widened
from jaxpr_tui.tracing.interpreter.observers import (
    Application,
    Function,
    LiveValue,
    LoopObserver,
    Observer,
    Position,
    RunningLoop,
    Visit,
)


class Blame(Observer):
    """It reads the notes of `Statistics`, which must come before it."""

    def __init__(self) -> None:
        self.ledger = Ledger()
        # For each bad value of a body, the mark of all its NaNs, or else of all its infinities.
        self.visits: dict[Visit, dict[int, int]] = {}
        self._under_way: dict[Visit, dict[int, int]] = {}
        self._nested = NestedWork()

    def given(self, value: LiveValue, position: Position, name: str) -> None:
        if not is_bad(value):
            return
        numbers = as_numbers(value.array, value.aval)

        def describe(kind: Kind, element: tuple[int, ...]) -> OriginFacts:
            why = reasons.of_given(numbers, element, name)
            return OriginFacts(kind, position, why, is_constant=not name)

        set_marks(value, self._completed(numbers, lambda _: np.int32(0), position, describe))

    def applied(self, step: Application) -> None:
        results = [as_numbers(it.array, it.aval) if is_bad(it) else None for it in step.results]
        if any(numbers is not None for numbers in results):
            self._nested.note(step.position)
            with np.errstate(all="ignore"):
                sources = inheriting.inherited(step, results, self.ledger)
                for value, numbers, source in zip(step.results, results, sources, strict=True):
                    if numbers is not None:
                        describe = partial(_made_by, step)
                        set_marks(value, self._completed(numbers, source, step.position, describe))
        if step.equation.primitive.name == "select_n" and not step.is_backward:
            offered = (mark for it in step.operands for mark in distinct(marks_of(it)))
            chosen = self.ledger.origins(distinct(marks_of(step.results[0])))
            self.ledger.masked |= self.ledger.origins(offered) & ~chosen

    def _completed(
        self, numbers: Any, inherited: Inherited, position: Position, describe: Any
    ) -> Any:
        """`describe` takes a kind and the index of an element that has inherited no such mark."""
        ledger = self.ledger

        def marks_in(piece: Piece) -> Any:
            part, earlier = widened(np.asarray(numbers[piece])), inherited(piece)
            marks = np.zeros(part.shape, np.int32)
            for kind, test in KINDS.items():
                if not (bad := test(part)).any():
                    continue
                np.copyto(marks, ledger.of_kind(earlier, kind), where=bad, casting="unsafe")
                if not (new := bad & (marks == 0)).any():
                    continue
                origin = ledger.origin(kind, position, partial(describe, kind, _first(new, piece)))
                if kind == "nan":  # Where a NaN has inherited only infinities, they are its causes.
                    causes = ledger.origins(distinct(np.where(new, earlier, 0)))
                    ledger.facts[origin].causes.update(members(causes))
                marks[new] = ledger.mark(1 << origin)
            return marks

        return assembled(numbers.shape, marks_in)

    def moved(self, old: Sequence[LiveValue], new: Sequence[LiveValue], move: Function) -> None:
        if any(map(is_bad, new)):
            for value, marks in zip(new, inheriting.moved(old, move), strict=True):
                if is_bad(value):
                    set_marks(value, marks)

    def entered(self, visit: Visit, count: int) -> None:
        self._under_way[visit] = {}

    def bound(self, visit: Visit, number: int, value: LiveValue) -> None:
        if marks_of(value) is not None and (summary := summary_of(value)):
            kind: Kind = "nan" if summary.reading.nans else "inf"
            self._under_way[visit][number] = self.ledger.overall([marks_of(value)], kind)

    def left(self, visit: Visit, is_shown: bool) -> None:
        marks = self._under_way.pop(visit)
        if is_shown and marks:
            self.visits.setdefault(visit, marks)

    def follow(self, loop: RunningLoop) -> LoopObserver:
        if not loop.position.iterations:
            self._nested = NestedWork()
        return LoopBlame(loop, self.ledger, self._nested)


def _first(is_new: Any, piece: Piece) -> tuple[int, ...]:
    """The index, in the whole array, of the first of them in this piece."""
    index = list(map(int, np.unravel_index(np.argmax(is_new), is_new.shape)))
    for axis, part in enumerate(piece):
        index[axis] += part.start
    return tuple(index)


def _made_by(step: Application, kind: Kind, element: tuple[int, ...]) -> OriginFacts:
    operands = inheriting.operand_numbers(step)
    if step.is_per_shard:
        shard, element = element[0], element[1:]
        operands = [None if it is None else it[shard % len(it), ...] for it in operands]
    why = reasons.why(step.equation, operands, element, kind)
    line = line_of(step.equation) if step.position.iterations else ""
    return OriginFacts(kind, step.position, why, line=line)
