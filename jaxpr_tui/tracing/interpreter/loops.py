"""Running a `scan` or a `while`: a short one step by step, and a long one mostly compiled.

Of a long loop, the iterations that are stepped through are the first, those that the goal of the
run needs, and those that an observer asks for.
"""

from __future__ import annotations

import time
from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import numpy as np

from jaxpr_tui.tracing.interpreter import compiled_iterations
from jaxpr_tui.tracing.interpreter.compiled_iterations import (
    MOST_ITERATIONS,
    Invariants,
    LoopState,
)
from jaxpr_tui.tracing.interpreter.endless import EndlessLoop, Repetition
from jaxpr_tui.tracing.interpreter.observers import LiveValue, LoopObserver, LoopParts
from jaxpr_tui.tracing.interpreter.steps import Arrived, BodyRunner, Step, StepFailed
from jaxpr_tui.tracing.jax_compat import calls, evaluation, jaxprs, ranks, whole_arrays

# A loop is stepped through whole if that takes so many equations, or more if it has few iterations.
_SHORT, _FEW_ITERATIONS, _SHORT_WITH_FEW_ITERATIONS = 2_000, 32, 20_000
_NEIGHBOURS = 500  # Equations on either side of an iteration that is asked for, for the next key.
_CALL_SECONDS = 0.1  # A cancel waits for the compiled call that is under way.

_rows = jax.jit(compiled_iterations.rows)
_with_rows = jax.jit(compiled_iterations.with_rows, donate_argnums=0)
_where_going = jax.jit(compiled_iterations.where_going)


def run(runner: BodyRunner, step: Step, operands: list[LiveValue]) -> list[LiveValue]:
    loop = _LoopRun(runner, step, operands)
    try:
        with runner.progress.inside(loop):
            return loop.run()
    finally:
        loop.observers.clear()  # They hold the loop, and a cycle would hold its arrays.


class _LoopRun:
    """It is the `RunningLoop` of its observers."""

    def __init__(self, runner: BodyRunner, step: Step, operands: list[LiveValue]) -> None:
        self._runner, self._step = runner, step
        self.equation, self.position = step.equation, step.position
        params, body = self.equation.params, runner.bodies[step.calls[-1].body]
        if self.equation.primitive.name == "scan":
            self._parts = LoopParts(body, None, int(params["length"]), params["reverse"])
            counts = [0, *calls.scan_counts(params)]
        else:
            self._parts = LoopParts(body, runner.bodies[step.calls[0].body], None)
            counts = [params["cond_nconsts"], params["body_nconsts"], len(self.equation.outvars)]
        self.length, self.is_reversed = self._parts.length, self._parts.is_reversed
        self.is_shown = step.enclosing.is_shown
        self.output_avals: Sequence[Any] = [atom.aval for atom in jaxprs.opened(body).outvars]
        self._predicate_consts, self._consts, self.carry = (
            [operands.pop(0) for _ in range(count)] for count in counts
        )
        self._xs = list(map(_on_device, operands))
        operands.clear()
        self._stacked_avals = [y.aval for y in self.equation.outvars[len(self.carry) :]]
        self._ys = list(map(evaluation.zeros, self._stacked_avals))
        self.iteration = 0
        self._iterations_a_call = 1
        self._repetition = Repetition(self.equation) if self.length is None else None
        self.observers = list(filter(None, (it.follow(self) for it in runner.observers)))

    @property
    def parts(self) -> LoopParts:
        copy, parts = self._step.enclosing.space.runnable.body, self._parts
        return parts._replace(
            body=copy(parts.body), predicate=parts.predicate and copy(parts.predicate)
        )

    @property
    def original_body(self) -> Any:
        return self._parts.body

    @property
    def invariants(self) -> tuple[list[LiveValue], ...]:
        return self._predicate_consts, self._consts, self._xs

    @property
    def equations_applied(self) -> int:
        return self._runner.progress.equations

    def announce(self, text: str) -> None:
        self._runner.progress.announce(text)

    def run(self) -> list[LiveValue]:
        runnable = self._step.enclosing.space.runnable
        has_effects, started = runnable.has_effects(self.equation), self.equations_applied
        wanted, is_short, must_step = self._wanted(neighbours=0), True, False
        while self.iteration != self.length:
            if self.length is None and runnable.loop_bound:
                runnable.loop_bound.allows(self.equation, self.iteration)
                runnable.check()
            before, is_shown = self.iteration, is_short or must_step or self.iteration in wanted
            is_shown = is_shown or any(observer.wants_step() for observer in self.observers)
            if is_shown or has_effects:
                if not self._step_through(is_shown):
                    break
                spent, must_step = self.equations_applied - started, False
                is_short = is_short and self._is_short(spent)
                if self.iteration == 1:
                    wanted = self._wanted(_NEIGHBOURS // max(spent, 1))
            else:
                must_step, has_ended = self._run_compiled(wanted)
                if has_ended:
                    break
            if wanted and self.iteration >= wanted.stop:
                break
            if self.iteration > before:
                self._refuse_if_endless()
        if wanted:
            raise Arrived
        stacked = list(map(self._runner.value, self._ys, self._stacked_avals))
        for observer in self.observers:
            observer.ended(stacked)
        return [*self.carry, *stacked]

    def _refuse_if_endless(self) -> None:
        carry = [value.array for value in self.carry]
        if self._repetition is None or not self._repetition.has_come_before(carry):
            return
        runnable = self._step.enclosing.space.runnable
        if runnable.loop_bound:  # It says that the inputs are made up.
            runnable.loop_bound.give_up(self.equation, self.iteration)
            runnable.check()
        raise EndlessLoop(self.equation, self.iteration)

    def _is_short(self, spent: int) -> bool:
        if any(observer.wants_compiled() for observer in self.observers):
            return False
        if self.length is None:
            return spent <= _SHORT
        most = _SHORT_WITH_FEW_ITERATIONS if self.length <= _FEW_ITERATIONS else _SHORT
        return spent * self.length // self.iteration <= most

    def _wanted(self, neighbours: int) -> range:
        """The iterations that the goal of this run needs. Empty if it lies elsewhere."""
        goal, (address, outer, _) = self._runner.goal, self.position
        if goal is None or address not in goal.iterations:
            return range(0)
        if tuple(goal.iterations.values())[: len(outer)] != outer:
            return range(0)
        reach = min(neighbours, _FEW_ITERATIONS) if goal.loop == address else 0
        return range(max(goal.iterations[address] - reach, 0), goal.iterations[address] + reach + 1)

    # One iteration, equation by equation

    def _step_through(self, is_shown: bool) -> bool:
        """Says whether there was another iteration to make."""
        runner, step = self._runner, self._step
        enclosing = step.enclosing._replace(
            iterations=(*step.enclosing.iterations, self.iteration),
            is_shown=self.is_shown and is_shown,
        )
        goes_on: Any = np.True_
        if self._parts.predicate:
            inputs = [*self._predicate_consts, *self.carry]
            goes_on = whole_arrays.fetched(runner.enter(step, 0, inputs, enclosing)[0].array)
            if not goes_on.any():
                return False
        before = list(self.carry) if goes_on.ndim else []
        inputs = self._rows()
        ref_rows = [pair for pair in zip(self._xs, inputs, strict=True) if _is_ref(pair[0])]
        inputs[:0] = [*self._consts, *self.carry]
        count, self.carry = len(self.carry), []
        outputs = runner.enter(step, len(step.calls) - 1, inputs, enclosing)
        for ref, row in ref_rows:
            self._write_back(ref, row)
        if not goes_on.all():
            outputs = self._where_going(goes_on, outputs, before)
        self.carry, made = outputs[:count], [value.array for value in outputs[count:]]
        if made:
            self._ys = step.run(_with_rows, self._ys, made, np.int32(self._row))
        for observer in self.observers:
            observer.stepped(outputs)
        self.iteration += 1
        return True

    @property
    def _row(self) -> int:
        return int(self._parts.row(self.iteration))

    def _rows(self) -> list[LiveValue]:
        if not self._xs:
            return []
        plain = [x.array for x in self._xs if not _is_ref(x)]
        taken = iter(self._step.run(_rows, plain, np.int32(self._row)))
        binders, rows = jaxprs.opened(self._parts.body).invars[-len(self._xs) :], []
        for x, binder in zip(self._xs, binders, strict=True):
            array = evaluation.new_ref(x.array[self._row]) if _is_ref(x) else next(taken)
            rows.append(self._runner.value(array, binder.aval))
            for observer in self.observers:
                observer.took_row(x, rows[-1], self._row)
        return rows

    def _write_back(self, ref: LiveValue, row: LiveValue) -> None:
        """The body of a scan over a Ref gets a Ref to one row."""
        ref.array[self._row] = row.array[...]
        now = self._runner.value(ref.array, ref.aval)
        for observer in self.observers:
            observer.wrote_row(ref, now, row, self._row)
        ref.notes = now.notes

    def _where_going(
        self, goes_on: Any, new: list[LiveValue], old: list[LiveValue]
    ) -> list[LiveValue]:
        sides = ([value.array for value in side] for side in (new, old))
        arrays = self._step.run(_where_going, goes_on, *sides)
        kept = list(map(self._runner.value, arrays, self.output_avals))
        for values in zip(new, old, kept, strict=True):
            for observer in self.observers:
                observer.selected(goes_on, *values)
        return kept

    # Many iterations, compiled

    @property
    def _testers(self) -> list[LoopObserver]:
        return [observer for observer in self.observers if observer.test]

    def _call(
        self, carry: Sequence[Any], ys: list[Any], test_inputs: list[Any], stop: int
    ) -> tuple[LoopState, bool]:
        """From the present iteration on. It also says whether a `while` would go on."""
        space, tests = (
            self._step.enclosing.space,
            tuple(filter(None, (it.test for it in self.observers))),
        )
        parts = self._parts._replace(body=self._to_compile(len(self._step.calls) - 1))
        parts = parts._replace(predicate=parts.predicate and self._to_compile(0))
        make = partial(compiled_iterations.compiled, parts, space.runnable, tests)
        function = space.once((id(self.equation), id(parts.body), id(parts.predicate), tests), make)
        fixed = Invariants(*([value.array for value in group] for group in self.invariants))
        limits = np.int32(self.iteration), np.int32(stop)
        state, goes_on = self._step.run(function, fixed, list(carry), ys, test_inputs, *limits)
        return state, bool(goes_on)

    def _to_compile(self, call: int) -> Any:
        jaxpr = self._runner.bodies[self._step.calls[call].body]
        for observer in self._runner.observers:
            jaxpr = observer.to_compile(self._step.address, call, jaxpr)
        return jaxpr

    def rehearse(
        self, observer: LoopObserver, carry: Sequence[Any], test_input: Any, stop: int
    ) -> int | None:
        inputs = [test_input if it is observer else it.test_input() for it in self._testers]
        ys = list(map(evaluation.zeros, self._stacked_avals))
        try:
            state, _ = self._call(carry, ys, inputs, stop)
        except StepFailed:  # A check of the program's own has refused that carry.
            return self.iteration
        return int(state.iteration) - 1 if any(state.flags) else None

    def _next_stop(self, wanted: range) -> int:
        stop = self.iteration + self._iterations_a_call
        pauses = (observer.next_pause() for observer in self.observers)
        for edge in (self.length and self.length - 1, self.length, wanted.start, *pauses):
            if edge and self.iteration < edge < stop:
                stop = edge
        return stop

    def _run_compiled(self, wanted: range) -> tuple[bool, bool]:
        """Says whether to step through the next iteration, and whether the loop has ended."""
        if self._iterations_a_call == 1:  # The first call compiles, which may take long.
            self._runner.progress.tell()
        start, stop, began = self.iteration, self._next_stop(wanted), time.monotonic()
        carry = [value.array for value in self.carry]
        test_inputs = [observer.test_input() for observer in self._testers]

        def until(end: int) -> tuple[LoopState, bool]:
            state, goes_on = self._call(carry, self._ys, test_inputs, end)
            self._ys = state.ys
            return state, goes_on

        asked = {observer: observer.next_to_step(stop) for observer in self.observers}
        state, goes_on = until(min([stop, *(it for it in asked.values() if it is not None)]))
        if not ranks.first_of_all(time.monotonic() - began >= _CALL_SECONDS):
            self._iterations_a_call = min(self._iterations_a_call * 4, MOST_ITERATIONS)
        stoppers = [it for it, flag in zip(self._testers, state.flags, strict=True) if flag]
        has_just_ended = not goes_on and int(state.iteration) > start
        must_step = has_just_ended and any(observer.wants_last() for observer in self.observers)
        if stoppers or must_step:
            state, goes_on = until(int(state.iteration) - 1)  # The carry that went into that one.
        else:
            stoppers = [it for it in self.observers if asked[it] == int(state.iteration)]

        self.iteration = int(state.iteration)
        if self.iteration > start:
            self.carry = list(map(self._runner.value, state.carry, self.output_avals))
        states = dict(zip(self._testers, state.states, strict=True))
        for observer in self.observers:
            observer.ran_compiled(
                self.iteration - start, states.get(observer), observer in stoppers
            )
        self._runner.progress.tick()
        return must_step or bool(stoppers), not goes_on


def _is_ref(value: LiveValue) -> bool:
    return evaluation.holds_ref(value.array)


def _on_device(value: LiveValue) -> LiveValue:
    """Or a NumPy array would be copied in for every row."""
    if _is_ref(value):
        return value
    return LiveValue(jax.device_put(value.array), value.aval, value.notes)
