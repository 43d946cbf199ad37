"""Running a `scan` or a `while`: a short one trip by trip, and a long one mostly compiled.

Of a long loop, the trips that are stepped through are the first, the one that the user asks for,
those on which a NaN or an infinity is made or appears anew, and the last if it gets one.
Between two of those, each bad element keeps the blame that it had.
"""

from __future__ import annotations

import math
import time
from functools import partial
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from jaxpr_tui.tracing.internals import calls, evaluation, jaxprs
from jaxpr_tui.tracing.internals.arrays import is_in_host_memory
from jaxpr_tui.tracing.values import blame, fast_trips
from jaxpr_tui.tracing.values.applying import Holder, StepFailed, guarded, measured
from jaxpr_tui.tracing.values.carry_sizes import CarrySizes
from jaxpr_tui.tracing.values.fast_trips import INF_BIT, MOST_TRIPS, NAN_BIT, Fixed, Shape
from jaxpr_tui.tracing.values.journal import Arrived
from jaxpr_tui.tracing.values.ledger import KINDS, Cell, Ledger, distinct
from jaxpr_tui.tracing.values.measuring import as_numbers, widened

if TYPE_CHECKING:
    from jaxpr_tui.tracing.values.stepper import Stepper

# A loop is stepped through whole if that takes so many equations, or more if it has few trips.
_SHORT, _FEW_TRIPS, _SHORT_WITH_FEW_TRIPS = 2_000, 32, 20_000
_SHORT_WITH_NANS = 8_000  # From the first NaN or infinity in a carry on, blame is worth more.
_MOST_NEWS = 32  # After so many trips with news, only an output's first NaN or infinity counts.
_NEIGHBOURS = 500  # Equations on either side of a trip that is asked for, so that `}` is quick.
_CALL_SECONDS = 0.1  # A cancel waits for the compiled call that is under way.
_UNSEEN = "made on a trip that ran compiled, and not when that trip was stepped through"

_rows = jax.jit(fast_trips.rows)
_with_rows = jax.jit(fast_trips.with_rows, donate_argnums=0)
_where_going = jax.jit(fast_trips.where_going)


def run(stepper: Stepper, holder: Holder, operands: list[Cell]) -> list[Cell]:
    return _Loop(stepper, holder, operands).run()


class _Loop:
    def __init__(self, stepper: Stepper, holder: Holder, operands: list[Cell]) -> None:
        self._stepper, self._holder, self._ledger = stepper, holder, stepper.ledger
        equation, params = holder.equation, holder.equation.params
        body = stepper.bodies[holder.calls[-1].body]
        if equation.primitive.name == "scan":
            self._shape = Shape(body, None, int(params["length"]), params["reverse"])
            counts = [0, *calls.scan_counts(params)]
        else:
            self._shape = Shape(body, stepper.bodies[holder.calls[0].body], None)
            counts = [params["cond_nconsts"], params["body_nconsts"], len(equation.outvars)]
        self._predicate_consts, self._consts, self._carry = (
            [operands.pop(0) for _ in range(count)] for count in counts
        )
        self._xs = [
            x
            if evaluation.holds_ref(x.array)
            else Cell(jax.device_put(x.array), x.summary, x.marks)
            for x in operands
        ]
        operands.clear()
        self._ys = [evaluation.zeros(y.aval) for y in equation.outvars[len(self._carry) :]]
        self._avals = [atom.aval for atom in jaxprs.opened(body).outvars]
        self._sizes = CarrySizes(len(self._carry))
        # For each output of the body, its marks on each trip that was stepped through.
        self._history: list[dict[int, Any]] = [{} for _ in self._avals]
        self._news = 0
        self._went_bad: tuple[int, int] | None = None  # The trip, and the count of equations.
        self._trips_a_call = 1
        self._has_hurried = False  # Since it went bad.

    @property
    def _trip(self) -> int:
        return self._sizes.trips

    def run(self) -> list[Cell]:
        stepper, holder, length = self._stepper, self._holder, self._shape.length
        runnable = holder.context.space.runnable
        has_effects, started = runnable.has_effects(holder.equation), stepper.count
        wanted, is_short, must_step = self._wanted(neighbours=0), True, False
        while self._trip != length:
            if length is None and runnable.leash:
                runnable.leash.allows(holder.equation, self._trip)
                runnable.check()
            is_shown = is_short or must_step or self._trip in wanted or self._needs_blame()
            if is_shown or has_effects:
                if not self._step(is_shown):
                    break
                must_step = False
                is_short = is_short and self._is_short(stepper.count - started)
                if self._trip == 1:
                    wanted = self._wanted(_NEIGHBOURS // max(stepper.count - started, 1))
            else:
                must_step, has_ended = self._hurry(wanted)
                if has_ended:
                    break
            if wanted and self._trip >= wanted.stop:
                break
        if wanted:
            raise Arrived
        if holder.context.is_noted:
            stepper.journal.loops.setdefault((holder.place, holder.context.trips), self._sizes)
        return [*self._carry, *map(self._stacked, range(len(self._ys)))]

    def _is_short(self, spent: int) -> bool:
        if (length := self._shape.length) is None:
            return spent <= _SHORT
        projected = spent * length // self._trip
        return projected <= (_SHORT_WITH_FEW_TRIPS if length <= _FEW_TRIPS else _SHORT)

    @property
    def _is_bad(self) -> bool:
        return any(cell.marks is not None for cell in self._carry)

    def _needs_blame(self) -> bool:
        """A bad carry may be overwritten by another, and only stepping shows that."""
        if not self._is_bad:
            return False
        self._went_bad = self._went_bad or (self._trip, self._stepper.count)
        (since, count), length = self._went_bad, self._shape.length
        spent = self._stepper.count - count
        if length is None:
            return spent <= _SHORT_WITH_NANS
        projected = spent * (length - since) // max(self._trip - since, 1)
        return self._trip + 1 == length or (projected <= _SHORT_WITH_NANS and not self._has_hurried)

    def _wanted(self, neighbours: int) -> range:
        """The trips that the goal of this run needs. Empty if it lies elsewhere."""
        goal, place = self._stepper.goal, self._holder.place
        if goal is None or place not in goal.trips:
            return range(0)
        outer = self._holder.context.trips
        if tuple(goal.trips.values())[: len(outer)] != outer:
            return range(0)
        reach = min(neighbours, _FEW_TRIPS) if goal.loop == place else 0
        return range(max(goal.trips[place] - reach, 0), goal.trips[place] + reach + 1)

    # One trip, equation by equation

    def _step(self, is_noted: bool) -> bool:
        """Says whether there was another trip to make."""
        stepper, holder, trip = self._stepper, self._holder, self._trip
        context = holder.context._replace(
            trips=(*holder.context.trips, trip), is_noted=holder.context.is_noted and is_noted
        )
        goes_on: Any = np.True_
        if self._shape.predicate:
            inputs = [*self._predicate_consts, *self._carry]
            goes_on = np.asarray(stepper.enter(holder, 0, inputs, context)[0].array)
            if not goes_on.any():
                return False
        before = list(self._carry) if goes_on.ndim else []
        inputs = [*self._consts, *self._carry, *self._rows()]
        count, self._carry = len(self._carry), []
        rows = zip(self._xs, inputs[len(inputs) - len(self._xs) :], strict=True)
        ref_rows = [(x, row) for x, row in rows if evaluation.holds_ref(x.array)]
        del rows
        outputs = stepper.enter(holder, len(holder.calls) - 1, inputs, context)
        for x, row in ref_rows:
            self._write_back(x, row)
        if not goes_on.all():
            outputs = self._where_going(goes_on, outputs, before)
        for position, (history, cell) in enumerate(zip(self._history, outputs, strict=True)):
            if position < count and len(history) > _MOST_NEWS:  # A carry needs only its latest.
                del history[min(history)]
            if history or cell.marks is not None:
                history[trip] = cell.marks
        self._carry, made = outputs[:count], [cell.array for cell in outputs[count:]]
        if made:
            self._ys = guarded(holder, _with_rows, self._ys, made, self._row)
        self._sizes.extend(np.array([list(map(_size, self._carry))]))
        return True

    @property
    def _row(self) -> Any:
        return np.int32(self._shape.row(self._trip))

    def _rows(self) -> list[Cell]:
        if not self._xs:
            return []
        plain = [x.array for x in self._xs if not evaluation.holds_ref(x.array)]
        rows = iter(guarded(self._holder, _rows, plain, self._row))
        arrays = [
            evaluation.new_ref(x.array[self._row]) if evaluation.holds_ref(x.array) else next(rows)
            for x in self._xs
        ]
        binders, cells = jaxprs.opened(self._shape.body).invars[-len(arrays) :], []
        for array, binder, x in zip(arrays, binders, self._xs, strict=True):
            cell, numbers = measured(array, binder.aval)
            cell.marks = None if numbers is None else np.array(x.marks[self._row])
            cells.append(cell)
        return cells

    def _write_back(self, ref: Cell, row: Cell) -> None:
        """The body of a scan over a Ref gets a Ref to one row."""
        ref.array[self._row] = row.array[...]
        now, numbers = measured(ref.array, jax.typeof(ref.array))
        marks = None
        if numbers is not None:
            marks = np.zeros(numbers.shape, np.int32) if ref.marks is None else np.array(ref.marks)
            marks[self._row] = 0 if row.marks is None else row.marks
        ref.summary, ref.marks = now.summary, marks

    def _where_going(self, goes_on: Any, new: list[Cell], old: list[Cell]) -> list[Cell]:
        sides = ([cell.array for cell in cells] for cells in (new, old))
        arrays, kept = guarded(self._holder, _where_going, goes_on, *sides), []
        for array, aval, *pair in zip(arrays, self._avals, new, old, strict=True):
            cell, numbers = measured(array, aval)
            if numbers is not None:
                mask = goes_on.reshape(goes_on.shape + (1,) * (numbers.ndim - goes_on.ndim))
                marks = (0 if side.marks is None else side.marks for side in pair)
                cell.marks = np.broadcast_to(np.where(mask, *marks), numbers.shape)
            kept.append(cell)
        return kept

    # Many trips, compiled

    def _hurry(self, wanted: range) -> tuple[bool, bool]:
        """Says whether the next trip must be stepped through, and whether the loop has ended."""
        stepper, holder, start = self._stepper, self._holder, self._trip
        length = self._shape.length
        stop = start + self._trips_a_call
        for edge in (length and length - 1, length, wanted.start):
            stop = edge if edge and start < edge < stop else stop
        groups = (self._predicate_consts, self._consts, self._xs, self._carry)
        *fixed, carry = ([cell.array for cell in cells] for cells in groups)
        space = holder.context.space
        function = space.once(
            holder.equation, partial(fast_trips.compiled, self._shape, space.runnable)
        )
        seen, forgets = list(map(self._seen, range(len(self._avals)))), self._news < _MOST_NEWS

        def until(end: int) -> tuple[Any, bool]:
            limits = np.int32(start), np.int32(end), np.bool_(forgets)
            given = Fixed(*fixed), carry, self._ys, seen
            progress, goes_on = guarded(holder, function, *given, *limits)
            self._ys = progress.ys
            return progress, bool(goes_on)

        began = time.monotonic()
        fresh = self._scout(function, Fixed(*fixed), stop) if forgets and self._is_bad else None
        progress, goes_on = until(stop if fresh is None else fresh)
        if time.monotonic() - began < _CALL_SECONDS:
            self._trips_a_call = min(self._trips_a_call * 4, MOST_TRIPS)
        self._news += bool(progress.has_news)
        self._has_hurried = self._went_bad is not None
        ends_badly = not goes_on and self._is_bad and int(progress.trip) > start
        if must_step := bool(progress.has_news) or ends_badly:
            progress, goes_on = until(int(progress.trip) - 1)  # The carry that went into that trip.
        reached = int(progress.trip)
        if reached == fresh and not must_step:
            must_step, self._news = True, self._news + 1
        if reached > start:
            self._carry = [self._remembered(k, array) for k, array in enumerate(progress.carry)]
            marks = {mark for cell in self._carry for mark in distinct(cell.marks)}
            if len(marks) > 1 or not forgets:  # They may have traded places, or been overwritten.
                for origin in self._ledger.origins(marks):
                    self._ledger.entries[origin].is_presumed = True
            self._sizes.extend(np.asarray(progress.sizes)[: reached - start])
        stepper.tell((*holder.context.trips, reached))
        return must_step, not goes_on

    def _scout(self, function: Any, fixed: Fixed, stop: int) -> int | None:
        """The next trip that would make a bad element even if the carry were mended now."""
        carry = [
            blame.mended(cell, as_numbers(cell.array, aval), kept=[])
            for cell, aval in zip(self._carry, self._avals, strict=False)
        ]
        ys = [evaluation.zeros(y.aval) for y in self._holder.equation.outvars[len(carry) :]]
        seen = list(map(self._seen, range(len(self._avals))))
        seen[: len(carry)] = [None if bits is None else bits * 0 for bits in seen[: len(carry)]]
        limits = np.int32(self._trip), np.int32(stop), np.True_
        try:
            progress, _ = guarded(self._holder, function, fixed, carry, ys, seen, *limits)
        except StepFailed:  # A check of the program's own has refused the mended carry.
            return self._trip
        return int(progress.trip) - 1 if progress.has_news else None

    def _seen(self, output: int) -> Any:
        aval, history = self._avals[output], self._history[output]
        if not fast_trips.is_float(aval):
            return None
        bits = np.zeros(aval.shape, np.uint8)
        if self._news >= _MOST_NEWS:
            kinds = {
                self._ledger.kind(mark) for each in history.values() for mark in distinct(each)
            }
            bits[...] = sum(NAN_BIT if kind == "nan" else INF_BIT for kind in kinds)
        elif (marks := history[max(history)] if history else None) is not None:
            is_nan = self._ledger.of_kind(marks, "nan") != 0
            bits[...] = np.where(is_nan, NAN_BIT, INF_BIT * (marks != 0))
        if not aval.shape or is_in_host_memory(like := evaluation.zeros(aval)):
            return bits
        return jax.device_put(bits, like.sharding)

    def _remembered(self, output: int, array: Any) -> Cell:
        cell, numbers = measured(array, self._avals[output])
        if numbers is not None:
            history = self._history[output]
            latest = history[max(history)] if history else None
            cell.marks = self._filled(output, numbers, 0 if latest is None else latest)
        return cell

    def _stacked(self, position: int) -> Cell:
        output = len(self._carry) + position
        cell, numbers = measured(self._ys[position], self._holder.equation.outvars[output].aval)
        if numbers is not None:
            history, marks = self._history[output], np.zeros(numbers.shape, np.int32)
            by_trip, trips = marks[::-1] if self._shape.is_reversed else marks, sorted(history)
            for trip, end in zip(trips, [*trips[1:], len(marks)], strict=False):
                by_trip[trip:end] = 0 if history[trip] is None else history[trip]
            cell.marks = self._filled(output, numbers, marks)
        return cell

    def _filled(self, output: int, numbers: Any, marks: Any) -> Any:
        """A bad element that has no mark of its kind gets all that this output has ever had."""
        ledger: Ledger = self._ledger
        filled = np.zeros(numbers.shape, np.int32)
        for kind, test in KINDS.items():
            bad = test(widened(numbers))
            np.copyto(filled, ledger.of_kind(np.asarray(marks, np.int32), kind), where=bad)
            if (missing := bad & (filled == 0)).any():
                filled[missing] = ledger.overall(
                    self._history[output].values(), kind
                ) or ledger.mark(
                    [ledger.origin(kind, self._holder.spot, lambda: _UNSEEN, is_constant=False)]
                )
        return filled


def _size(cell: Cell) -> float:
    if cell.summary is None or not cell.summary.reading.size:
        return 0.0
    reading = cell.summary.reading
    if reading.nans or reading.infs:
        return math.nan if reading.nans else math.inf
    return max(abs(reading.low), abs(reading.high))
