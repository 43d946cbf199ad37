"""What the interpreter shows of a run, and how an observer can steer a long loop."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from jaxpr_tui.program.paths import Address

Iterations = tuple[int, ...]  # Of the loops around something, outermost first.
Function = Callable[[Sequence[Any]], list[Any]]


class Position(NamedTuple):
    """An equation in certain iterations. With a binder, a const or an input of its body."""

    address: Address
    iterations: Iterations
    binder: tuple[int, int] | None = None


class Visit(NamedTuple):
    """One body at one call site, in certain iterations of the loops around it."""

    holder: Address
    call: int
    iterations: Iterations


@dataclass(eq=False)
class LiveValue:
    """A value during a run. Each observer may keep a note on it, under a key of its own."""

    array: Any
    aval: Any
    notes: dict[str, Any] = field(default_factory=dict)


class Application(NamedTuple):
    """An equation that has been applied as a whole."""

    equation: Any
    position: Position
    operands: Sequence[LiveValue]  # A Ref among them still has the notes of its old contents.
    results: Sequence[LiveValue]  # With a further one for the new contents of each written Ref.
    # Applies it to other arrays. None if it has effects, or values of a hijax type.
    again: Function | None
    is_backward: bool
    is_per_shard: bool  # Whether every array has a leading axis of shards.
    function_for: Callable[[Any], Function]  # Like `again`, for a changed copy of the equation.


class LoopParts(NamedTuple):
    """What a `scan` and a `while` have in common."""

    body: Any
    predicate: Any  # None for a scan.
    length: int | None  # None for a while.
    is_reversed: bool = False

    def row(self, iteration: Any) -> Any:
        """Of the scanned inputs and the stacked outputs."""
        return self.length - 1 - iteration if self.length and self.is_reversed else iteration


class CompiledTest(NamedTuple):
    """Two pure functions, which are compiled into a loop's body. They must hold no array."""

    # From what `LoopObserver.test_input` gave, and the carry, to a state.
    begin: Callable[[Any, Sequence[Any]], Any]
    # From the state, the body's outputs and the count of iterations in this call, to the new state
    # and whether this iteration is to be stepped through.
    update: Callable[[Any, Sequence[Any], Any], tuple[Any, Any]]


class RunningLoop(Protocol):
    """A `scan` or a `while` that is under way."""

    equation: Any
    position: Position
    length: int | None  # None for a while.
    is_reversed: bool
    is_shown: bool  # False inside an iteration of a long loop that nobody has asked to see.
    output_avals: Sequence[Any]  # Of its body: the carry, and then a row of each stacked output.
    carry: list[LiveValue]
    iteration: int  # The next one.

    @property
    def parts(self) -> LoopParts:
        """As they may be run."""

    @property
    def original_body(self) -> Any: ...

    @property
    def invariants(self) -> tuple[list[LiveValue], ...]:
        """The consts of the predicate, those of the body, and the scanned inputs."""

    @property
    def equations_applied(self) -> int:
        """In the whole run so far."""

    def rehearse(
        self, observer: LoopObserver, carry: Sequence[Any], test_input: Any, stop: int
    ) -> int | None:
        """The iteration before `stop` that the observer's test would flag, on another carry."""

    def announce(self, text: str) -> None:
        """Say this at once, and with all later progress."""


class LoopObserver:
    """It follows one execution of a loop, and may ask for iterations to be stepped through."""

    test: CompiledTest | None = None

    # Stepping

    def wants_step(self) -> bool:
        """Whether the next iteration is to be stepped through, also in a long loop."""
        return False

    def wants_compiled(self) -> bool:
        """Whether stepping is so dear that even a short loop should run compiled."""
        return False

    def took_row(self, whole: LiveValue, row: LiveValue, index: int) -> None: ...

    def wrote_row(self, before: LiveValue, after: LiveValue, row: LiveValue, index: int) -> None:
        """A scan over a Ref has written one row of it back."""

    def selected(self, goes_on: Any, new: LiveValue, old: LiveValue, kept: LiveValue) -> None:
        """Under `vmap`, the members of a `while` that are done keep their old carry."""

    def stepped(self, outputs: Sequence[LiveValue]) -> None:
        """`loop.iteration` is still the one that made them."""

    # Running compiled

    def test_input(self) -> Any:
        return None

    def next_to_step(self, stop: int) -> int | None:
        """An iteration before `stop` that its test alone would not flag."""
        return None

    def next_pause(self) -> int | None:
        """An iteration at which a compiled call is to end, so that it sees the carry there."""
        return None

    def wants_last(self) -> bool:
        """Whether the last iteration of a `while` is to be stepped through."""
        return False

    def ran_compiled(self, count: int, state: Any, has_stopped_it: bool) -> None:
        """`count` iterations, which may be none, have led to the `loop.carry` of now."""

    def ended(self, stacked: Sequence[LiveValue]) -> None: ...


class Observer:
    """Each method is called for all observers in turn, so that one can read an earlier one's notes.

    It must keep no `LiveValue` for later, since that would keep its array.
    """

    def made(self, value: LiveValue, identity: Hashable | None) -> None:
        """Any new value, before all else is said of it.

        Values with one `identity` are equal, also in another run on the same inputs. It is a
        `Visit` and a number for the result of an equation.
        """

    def given(self, value: LiveValue, position: Position, name: str) -> None:
        """An input or a const. A literal has no name."""

    def applied(self, application: Application) -> None: ...

    def calling(self, equation: Any, position: Position, operands: Sequence[LiveValue]) -> None:
        """The body of a plain call is about to be stepped through."""

    def branched(self, position: Position, index: LiveValue, results: Sequence[LiveValue]) -> None:
        """A `cond` has taken the branch of that index."""

    def moved(self, old: Sequence[LiveValue], new: Sequence[LiveValue], move: Function) -> None:
        """Values have entered or left a `shard_map`, by a function that only moves elements."""

    def entered(self, visit: Visit, count: int) -> None:
        """A body with that many values is about to be stepped through."""

    def bound(self, visit: Visit, number: int, value: LiveValue) -> None: ...

    def left(self, visit: Visit, is_shown: bool) -> None: ...

    def follow(self, loop: RunningLoop) -> LoopObserver | None:
        return None

    def to_compile(self, holder: Address, call: int, jaxpr: Any) -> Any:
        """A body of a loop is about to run compiled. It may give a copy that tests itself.

        That must be the same object each time, or it would be compiled again.
        """
        return jaxpr
