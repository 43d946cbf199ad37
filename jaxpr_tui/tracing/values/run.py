"""The runs of a program on one set of inputs: a first one, and more to reach a trip or a value."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from jaxpr_tui.program.errors import UserError, user_error
from jaxpr_tui.program.model import Failure
from jaxpr_tui.program.paths import Place
from jaxpr_tui.protocol.messages import Wishes
from jaxpr_tui.tracing.kept_trace import KeptTrace
from jaxpr_tui.tracing.values import fitting
from jaxpr_tui.tracing.values.applying import StepFailed
from jaxpr_tui.tracing.values.inputs import Inputs
from jaxpr_tui.tracing.values.journal import Arrived, Goal, Journal, Visit
from jaxpr_tui.tracing.values.ledger import distinct
from jaxpr_tui.tracing.values.measuring import summarise
from jaxpr_tui.tracing.values.spaces import Space
from jaxpr_tui.tracing.values.stepper import Stepper
from jaxpr_tui.tracing.values.warming import compiling_ahead
from jaxpr_tui.tracing.values.whole_runs import (
    compiled_outputs,
    runnable_for,
    running,
    running_settings,
)

Report = Callable[[str], None]
_NOT_REPEATABLE = "The program took another course when it was run again, and never came there."


class Run:
    """It holds no array of its own between questions, but the one that was last looked into."""

    def __init__(self, kept: KeptTrace, wishes: Wishes, report: Report) -> None:
        fitting.check_runnable(kept)
        self.seed, self.inputs = wishes.seed, Inputs(kept, wishes)
        program, bodies, settings = kept.program, kept.bodies(), partial(running_settings, kept)
        self.runnable = runnable_for(bodies[-1], self.inputs, wishes)
        self.journal = Journal(Space(self.runnable))
        self.compiled_nans: tuple[int, ...] | None = None
        self._looked_into: tuple[tuple[Visit, int], Any] | None = None
        ledger = self.journal.ledger
        try:
            with (
                running(kept, self.inputs, self.runnable, report) as arrays,
                compiling_ahead(program, bodies, self.journal.space, settings),
            ):
                outputs = Stepper(program, bodies, self.journal, None, report).run(arrays)
        except StepFailed as error:
            raise UserError(self._explained(kept, error.failure, report)) from None
        # The origins that reach an output, with the infinities that took part in those.
        self.harmful = set(ledger.origins(mark for c in outputs for mark in distinct(c.marks)))
        self.has_nan = any(ledger.entries[origin].kind == "nan" for origin in self.harmful)
        self.harmful.update(*(ledger.entries[origin].causes for origin in list(self.harmful)))

    @classmethod
    def of(cls, kept: KeptTrace, wishes: Wishes, report: Report) -> Run:
        run: Run | None = kept.memory.get("run")
        if run is None or run.seed != wishes.seed:
            run = kept.memory["run"] = cls(kept, wishes, report)
        return run

    def _explained(self, kept: KeptTrace, failure: Failure, report: Report) -> Failure:
        """A step may fail where JAX, which compiles the program as a whole, does not."""
        if self.runnable.has_real_effects:
            hint = "Its effects are not repeated to learn whether it also fails under JAX alone."
            return failure._replace(message=f"The run failed at {failure.message}", hint=hint)
        try:
            compiled_outputs(kept, self.inputs, self.runnable, report)
        except UserError:
            return failure._replace(message=f"JAX cannot run {failure.message}")
        hint = "This is a limit of jaxpr-tui: JAX runs the compiled program. Please report it."
        message = f"jaxpr-tui cannot step through {failure.message}"
        return failure._replace(message=message, hint=hint)

    def _go_to(self, kept: KeptTrace, goal: Goal, report: Report) -> Any:
        self._looked_into = None
        with running(kept, self.inputs, self.runnable, report) as arrays:
            try:
                Stepper(kept.program, kept.bodies(), self.journal, goal, report).run(arrays)
            except Arrived as arrival:
                return arrival.array
            except StepFailed as error:
                raise UserError(self._explained(kept, error.failure, report)) from None
        return None

    # Trips

    def default_trips(self, kept: KeptTrace) -> dict[Place, int]:
        """Of the loops around the origins that reach an output, NaNs before infinities."""
        entries = self.journal.ledger.entries
        trips: dict[Place, int] = {}
        for origin in sorted(self.harmful, key=lambda n: (entries[n].kind != "nan", n)):
            spot = entries[origin].spot
            around = dict(zip(loops_around(kept, (*spot.place, 0, 0)), spot.trips, strict=False))
            if all(trips.get(place, trip) == trip for place, trip in around.items()):
                trips.update(around)
        return trips

    def reach(self, kept: KeptTrace, visit: Visit, report: Report) -> None:
        """Make sure that a trip of a loop's body has been stepped through."""
        if visit not in self.journal.visits:
            self._go_to(kept, Goal(self._trips_to(kept, visit), loop=visit.holder), report)
        if visit not in self.journal.visits:
            raise user_error(_NOT_REPEATABLE)

    def _trips_to(self, kept: KeptTrace, visit: Visit) -> Mapping[Place, int]:
        loops = loops_around(kept, (*visit.holder, visit.call, 0))
        return dict(zip(loops, visit.trips, strict=True))

    def array(self, kept: KeptTrace, visit: Visit, value: int, report: Report) -> Any:
        if self._looked_into is None or self._looked_into[0] != (visit, value):
            goal = Goal(self._trips_to(kept, visit), value=(visit, value))
            if (array := self._go_to(kept, goal, report)) is None:
                raise user_error(_NOT_REPEATABLE)
            self._looked_into = (visit, value), array
        return self._looked_into[1]

    # The compiled program

    def check_compiled(self, kept: KeptTrace, report: Report) -> None:
        """XLA fuses and rewrites, so it can make a NaN that no single equation does."""
        if self.has_nan or self.compiled_nans is not None or self.runnable.has_real_effects:
            return
        outputs = compiled_outputs(kept, self.inputs, self.runnable, report)
        self.compiled_nans = tuple(
            position
            for position, numbers in enumerate(outputs)
            if numbers is not None and summarise(numbers).reading.nans
        )


def loops_around(kept: KeptTrace, place: Place) -> list[Place]:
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
