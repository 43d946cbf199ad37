"""Running a program, and testing each custom rule of the user's on the operands that it gets."""

from __future__ import annotations

import linecache
import math
import os
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from jaxpr_tui.features.numerics.child import errors, places
from jaxpr_tui.features.numerics.child.derivatives import subjects
from jaxpr_tui.features.numerics.child.derivatives.differences import Tester, Wrong
from jaxpr_tui.features.numerics.child.derivatives.subjects import Rule, Subject
from jaxpr_tui.features.numerics.record.common import Run
from jaxpr_tui.features.numerics.record.derivatives import Derivatives, Mismatch
from jaxpr_tui.program import paths
from jaxpr_tui.program.model import Program
from jaxpr_tui.program.paths import Address, PathTable
from jaxpr_tui.program.source_text import lines_of
from jaxpr_tui.protocol.messages import RunOptions
from jaxpr_tui.tracing.interpreter import fitting
from jaxpr_tui.tracing.interpreter.inputs import Inputs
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
from jaxpr_tui.tracing.interpreter.warming import compiling_ahead
from jaxpr_tui.tracing.interpreter.whole_runs import between_runs, observe, running_settings
from jaxpr_tui.tracing.jax_compat import jaxprs
from jaxpr_tui.tracing.jax_compat.whole_arrays import fetched
from jaxpr_tui.tracing.kept.kept_trace import KeptTrace
from jaxpr_tui.tracing.python import code_owners
from jaxpr_tui.tracing.recording.tracers import INCOMPLETE
from jaxpr_tui.tracing.user_code.failures import brief

_TRAINED = "is trained"
_EVERY_TIME = 32  # After so many tests of one call, only each power of two is made.


def answer(
    kept: KeptTrace, _request: None, options: RunOptions, report: Callable[[str], None]
) -> Derivatives:
    table = PathTable(kept.program)
    if kept.program.failure:
        fitting.check_runnable(kept)
    whole, apart = subjects.subjects(kept)
    is_incomplete = any(notice.startswith(INCOMPLETE) for notice in kept.program.notices)
    unseen = ("Some calls of rules may not have been recorded.",) if is_incomplete else ()
    if not (whole or apart):
        return Derivatives(table.paths, (), 0, Run(gaps=unseen))
    fitting.check_runnable(kept)
    inputs, testing = Inputs(kept, options), _Testing(kept, table, whole, apart)
    shared, settings = between_runs(kept, inputs, options), partial(running_settings, kept)
    fitting.check_memory(kept.program, inputs)
    with compiling_ahead(kept.program, kept.bodies(), shared.space, settings):
        observe(kept, options, [testing], report, inputs, shared)
    run = places.run_of(inputs, shared.space.runnable, options)
    mismatches = sorted(testing.mismatches.values(), key=lambda it: it.is_zero)
    return Derivatives(
        table.paths,
        tuple(mismatches),
        len(testing.tested),
        run._replace(gaps=(*testing.gaps(), *unseen)),
        tuple(testing.meant),
    )


class _Testing(Observer):
    def __init__(
        self, kept: KeptTrace, table: PathTable, whole: dict[int, Subject], apart: list[Subject]
    ) -> None:
        self._program, self._bodies, self._table = kept.program, kept.bodies(), table
        self._whole, self._all = whole, [*whole.values(), *apart]
        self._is_training = any(body.differentiated for body in kept.program.bodies)
        # By each variable, the operands that it stands for, of calls that are no equations.
        self._roles: dict[Any, list[tuple[Subject, int]]] = {}
        for subject in apart:
            for number, operand in enumerate(subject.operands):
                for variable in operand.variables:
                    self._roles.setdefault(variable, []).append((subject, number))
        self._variables: dict[int, list[Any]] = {}
        self._body_at: dict[tuple[Address, int], int] = {}
        self._gathered: dict[int, dict[int, LiveValue]] = {}
        self._due: dict[int, tuple[Subject, Visit, Address]] = {}
        self._times: Counter[object] = Counter()
        self._testers: dict[object, Tester] = {}
        self._troubles: dict[str, str] = {}  # By the function's name.
        self._reached: set[tuple[str, int]] = set()
        self.tested: set[object] = set()
        self.mismatches: dict[object, Mismatch] = {}
        self.meant: dict[str, None] = {}

    def gaps(self) -> tuple[str, ...]:
        unreached = "the run did not come to it, or could not look into it"
        missed = {it.rule.name: unreached for it in self._all if it.rule.place not in self._reached}
        found = missed | self._troubles
        return tuple(f"The rule of {name} was not tested: {why}." for name, why in found.items())

    # Which values depend on one whose gradient is asked for

    def applied(self, application: Application) -> None:
        is_trained = any(_TRAINED in operand.notes for operand in application.operands)
        for result in application.results:
            result.notes.update({_TRAINED: True} if is_trained else {})

    def moved(self, old: Sequence[LiveValue], new: Sequence[LiveValue], move: Function) -> None:
        for before, after in zip(old, new, strict=True):
            after.notes.update(before.notes)

    def follow(self, loop: RunningLoop) -> LoopObserver | None:
        return _Loop(loop)

    # Gathering the operands

    def _body(self, visit: Visit) -> int:
        if (key := (visit.holder, visit.call)) not in self._body_at:
            self._body_at[key] = paths.calls_at(self._program, visit.holder)[visit.call].body
        return self._body_at[key]

    def _variable(self, body: int, number: int) -> Any:
        if body not in self._variables:
            jaxpr = self._bodies[body]
            results = (it for equation in jaxprs.opened(jaxpr).eqns for it in equation.outvars)
            self._variables[body] = list(dict.fromkeys([*jaxprs.binders(jaxpr), *results]))
        return self._variables[body][number]

    def bound(self, visit: Visit, number: int, value: LiveValue) -> None:
        body = self._body(visit)
        if number in self._program.bodies[body].differentiated:
            value.notes[_TRAINED] = True
        for subject, operand in (
            self._roles.get(self._variable(body, number), ()) if self._roles else ()
        ):
            gathered = self._gathered.setdefault(id(subject), {})
            gathered[operand] = value
            self._due[id(subject)] = subject, visit, _reader(self._program, body, visit, number)
            if not visit.holder or operand == len(subject.operands) == 1:
                self._test_if_whole(subject)

    def left(self, visit: Visit, is_shown: bool) -> None:
        for subject, latest, _ in list(self._due.values()):
            if latest == visit:
                self._test_if_whole(subject)

    def _test_if_whole(self, subject: Subject) -> None:
        gathered, operands = self._gathered[id(subject)], subject.operands
        if any(it.variables and k not in gathered for k, it in enumerate(operands)):
            return
        _, visit, address = self._due.pop(id(subject))
        values = [gathered.get(k) or LiveValue(it.array, None) for k, it in enumerate(operands)]
        self._test(subject, values, address, visit.iterations, id(subject))
        if not visit.holder:
            gathered.clear()

    def calling(self, equation: Any, position: Position, operands: Sequence[LiveValue]) -> None:
        if subject := self._whole.get(id(equation)):
            self._test(subject, operands, position.address, position.iterations, position.address)

    # Testing

    def _test(
        self,
        subject: Subject,
        values: Sequence[LiveValue],
        address: Address,
        iterations: tuple[int, ...],
        call: object,
    ) -> None:
        rule = subject.rule
        self._reached.add(rule.place)
        self._times[call] += 1
        if rule.name in self._troubles or not rule.floats:
            return
        if self._times[call] > _EVERY_TIME and self._times[call].bit_count() > 1:
            return
        try:
            if rule.has_effects:
                self._troubles[rule.name] = "it has an effect"
                return
            arrays = map(_member, (it.array for it in values), rule.shapes, subject.operands)
            outcome = rule.tester(self._testers).test(list(arrays))
        except Exception as error:  # The user's function and rule are traced and run here.
            self._troubles[rule.name] = f"it raised {brief(error)}".rstrip(".")
            return
        self.tested.add(rule.place)
        if outcome.is_meant:
            self.meant[rule.name] = None
        if outcome.unsure and self._times[call] == 1 and len(outcome.unsure) == len(rule.floats):
            self._reached.discard(rule.place)
        for wrong in outcome.wrong:
            is_frozen = self._is_training and _TRAINED not in values[wrong.operand].notes
            is_constant = not subject.operands[wrong.operand].variables
            if not (wrong.is_zero and (is_frozen or is_constant)):
                self._note(rule, wrong, address, iterations)

    def _note(
        self, rule: Rule, wrong: Wrong, address: Address, iterations: tuple[int, ...]
    ) -> None:
        name, (file, line) = rule.names[wrong.operand], rule.line_for(wrong.operand)
        if (key := (rule.place, rule.numbers[wrong.operand])) in self.mismatches:
            return
        of = f"{'the sum' if wrong.is_of_the_sum else 'a weighted sum'} of {rule.name}"
        by = f"along a random direction of {name}"
        if wrong.element is not None:
            by = f"by {errors.element_text(name, wrong.element, rule.shapes[wrong.operand])}"
        self.mismatches[key] = Mismatch(
            self._table.of(address),
            rule.name,
            name,
            file if file.startswith("<") else os.path.abspath(file),
            line,
            _code(file, line),
            f"{of} {by}",
            wrong.expected,
            wrong.got if math.isfinite(wrong.got) else None,
            wrong.is_zero and not self._is_training,
            iterations,
        )


class _Loop(LoopObserver):
    """Of a long loop, iterations ever further apart are stepped through."""

    def __init__(self, loop: RunningLoop) -> None:
        self._loop, self._notes = loop, [dict(value.notes) for value in loop.carry]

    def next_to_step(self, stop: int) -> int | None:
        done, length = self._loop.iteration, self._loop.length
        wanted = [
            it for it in (8 ** -(-done.bit_length() // 3), (length or 0) - 1) if done <= it < stop
        ]
        return min(wanted, default=None) if not self._loop.position.iterations else None

    def took_row(self, whole: LiveValue, row: LiveValue, index: int) -> None:
        row.notes.update(whole.notes)

    def stepped(self, outputs: Sequence[LiveValue]) -> None:
        self._notes = [dict(value.notes) for value in outputs]

    def ran_compiled(self, count: int, state: Any, has_stopped_it: bool) -> None:
        for value, notes in zip(self._loop.carry, self._notes, strict=False):
            value.notes.update(notes)

    def ended(self, stacked: Sequence[LiveValue]) -> None:
        for value, notes in zip(stacked, self._notes[len(self._loop.carry) :], strict=False):
            value.notes.update(notes)


def _member(array: Any, shape: tuple[int, ...], operand: Any) -> Any:
    """Of a batch or of shards, the first. Those axes are known, or else they lead."""
    if not isinstance(getattr(array, "dtype", np.dtype(float)), np.dtype):
        return array  # A key.
    array = fetched(array)
    for axes in operand.batch_axes or [()]:
        if array.ndim - len(axes) >= len(shape) and all(axis < array.ndim for axis in axes):
            found = array
            for axis in axes:
                found = found.take(0, axis)
            found = found[(0,) * (found.ndim - len(shape))]
            if found.shape == tuple(shape):
                return found
    raise ValueError("its operands cannot be told apart from their batch")


def _reader(program: Program, body: int, visit: Visit, value: int) -> Address:
    """The first equation that reads it."""
    own = program.bodies[body]
    readers = (it for it in range(len(own.operations)) if value in own.operands_of(it))
    position = next(readers, None)
    return visit.holder if position is None else (*visit.holder, visit.call, position)


def _code(file: str, line: int) -> str:
    text = code_owners.loaded_text.get(os.path.abspath(file))
    lines = lines_of(text) if text else linecache.getlines(file)
    return lines[line - 1].strip() if 0 < line <= len(lines) else ""
