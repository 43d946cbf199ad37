"""The runs of a program on one set of inputs: a first one, and more to reach a trip or a value."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from jaxpr_tui.features.values.child.blame import Blame
from jaxpr_tui.features.values.child.ledger import members
from jaxpr_tui.features.values.child.marks import distinct, marks_of
from jaxpr_tui.features.values.child.measuring import summarise
from jaxpr_tui.features.values.child.statistics import Statistics
from jaxpr_tui.features.values.child.wrapped_integers import WrappedIntegers
from jaxpr_tui.program.errors import user_error
from jaxpr_tui.program.paths import Address
from jaxpr_tui.protocol.messages import RunOptions
from jaxpr_tui.tracing.interpreter import fitting
from jaxpr_tui.tracing.interpreter.inputs import Inputs
from jaxpr_tui.tracing.interpreter.interpreter import Interpreter
from jaxpr_tui.tracing.interpreter.observers import LiveValue, Visit
from jaxpr_tui.tracing.interpreter.steps import Arrived, Goal, StepFailed
from jaxpr_tui.tracing.interpreter.warming import compiling_ahead
from jaxpr_tui.tracing.interpreter.whole_runs import (
    between_runs,
    compiled_outputs,
    explained,
    running,
    running_settings,
)
from jaxpr_tui.tracing.kept.kept_trace import KeptTrace

Tell = Callable[[str], None]
_NOT_REPEATABLE = "The program took another course when it was run again, and never came there."


class ValuesRun:
    """It holds no array of its own between questions, but the one that was last looked into."""

    def __init__(self, kept: KeptTrace, options: RunOptions, report: Tell) -> None:
        fitting.check_runnable(kept)
        self.seed, self.inputs = options.seed, Inputs(kept, options)
        program, bodies, settings = kept.program, kept.bodies(), partial(running_settings, kept)
        self._shared = between_runs(kept, self.inputs, options)
        self.runnable = self._shared.space.runnable
        self.statistics, self.blame = Statistics(), Blame()
        self.compiled_nans: tuple[int, ...] | None = None
        self._looked_into: tuple[tuple[Visit, int], Any] | None = None
        fitting.check_memory(program, self.inputs)  # XLA can crash in compiling for a huge array.
        with compiling_ahead(program, bodies, self._shared.space, settings):
            outputs = self._step(kept, report)
        ledger = self.blame.ledger
        # The origins that reach an output, with the infinities that took part in those.
        self.harmful = ledger.origins(mark for it in outputs for mark in distinct(marks_of(it)))
        reaching = [ledger.facts[origin] for origin in members(self.harmful)]
        self.has_nan = any(facts.kind == "nan" for facts in reaching)
        for cause in {cause for facts in reaching for cause in facts.causes}:
            self.harmful |= 1 << cause

    @classmethod
    def of(cls, kept: KeptTrace, options: RunOptions, report: Tell) -> ValuesRun:
        run: ValuesRun | None = kept.memory.get("run")
        if run is None or run.seed != options.seed:
            run = kept.memory["run"] = cls(kept, options, report)
        return run

    def _step(self, kept: KeptTrace, report: Tell, goal: Goal | None = None) -> list[LiveValue]:
        observers = self.statistics, self.blame, WrappedIntegers(self.blame.ledger)
        interpreter = Interpreter(
            kept.program, kept.bodies(), self._shared, observers, report, goal
        )
        try:
            with running(kept, self.inputs, self.runnable, report) as arrays:
                return interpreter.run(arrays)
        except StepFailed as error:
            raise explained(error, kept, self.inputs, self.runnable, report) from None

    def _go_to(self, kept: KeptTrace, goal: Goal, report: Tell) -> Any:
        self._looked_into = None
        try:
            self._step(kept, report, goal)
        except Arrived as arrival:
            return arrival.array
        return None

    # Iterations

    def default_iterations(self, kept: KeptTrace) -> dict[Address, int]:
        """Of the loops around the origins that reach an output, NaNs before infinities."""
        facts = self.blame.ledger.facts
        chosen: dict[Address, int] = {}
        for origin in sorted(members(self.harmful), key=lambda n: (facts[n].kind != "nan", n)):
            address, iterations, _ = facts[origin].position
            around = dict(zip(loops_around(kept, (*address, 0, 0)), iterations, strict=False))
            if all(chosen.get(loop, iteration) == iteration for loop, iteration in around.items()):
                chosen.update(around)
        return chosen

    def reach(self, kept: KeptTrace, visit: Visit, report: Tell) -> None:
        """Make sure that an iteration of a loop's body has been stepped through."""
        if visit not in self.statistics.visits:
            self._go_to(kept, Goal(self._way_to(kept, visit), loop=visit.holder), report)
        if visit not in self.statistics.visits:
            raise user_error(_NOT_REPEATABLE)

    def _way_to(self, kept: KeptTrace, visit: Visit) -> Mapping[Address, int]:
        loops = loops_around(kept, (*visit.holder, visit.call, 0))
        return dict(zip(loops, visit.iterations, strict=True))

    def array(self, kept: KeptTrace, visit: Visit, value: int, report: Tell) -> Any:
        if self._looked_into is None or self._looked_into[0] != (visit, value):
            goal = Goal(self._way_to(kept, visit), value=(visit, value))
            if (array := self._go_to(kept, goal, report)) is None:
                raise user_error(_NOT_REPEATABLE)
            self._looked_into = (visit, value), array
        return self._looked_into[1]

    # The compiled program

    def check_compiled(self, kept: KeptTrace, report: Tell) -> None:
        """XLA fuses and rewrites, so it can make a NaN that no single equation does."""
        if self.has_nan or self.compiled_nans is not None or self.runnable.has_real_effects:
            return
        outputs = compiled_outputs(kept, self.inputs, self.runnable, report)
        self.compiled_nans = tuple(
            position
            for position, numbers in enumerate(outputs)
            if numbers is not None and summarise(numbers).reading.nans
        )


def loops_around(kept: KeptTrace, place: Address) -> list[Address]:
    """The loops that enclose an equation, outermost first."""
    program, loops = kept.program, []
    body = program.bodies[-1]
    for end in range(2, len(place), 2):
        operation = program.operations[body.operations[place[end - 1]]]
        if operation.primitive in ("scan", "while"):
            loops.append(place[:end])
        if operation.calls:
            body = program.bodies[operation.calls[place[end]].body]
    return loops
