"""One equation as the interpreter comes to it, and what a loop may ask of the interpreter."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np

from jaxpr_tui.program.errors import UserError
from jaxpr_tui.program.model import Call, Failure
from jaxpr_tui.program.paths import Address
from jaxpr_tui.tracing.interpreter.observers import Iterations, LiveValue, Observer, Position, Visit
from jaxpr_tui.tracing.interpreter.progress import RunProgress
from jaxpr_tui.tracing.interpreter.spaces import Shards, Space
from jaxpr_tui.tracing.jax_compat import arrays, evaluation
from jaxpr_tui.tracing.user_code.failures import brief


class StepFailed(UserError):
    """Its message lacks a beginning, since only a compiled run tells who is at fault."""


class Goal(NamedTuple):
    """A later run goes only as far as an iteration of the innermost of some loops, or one value."""

    iterations: Mapping[Address, int]  # Of each loop on the way.
    loop: Address | None = None
    value: tuple[Visit, int] | None = None


class Arrived(BaseException):
    """Ends a run at its goal."""

    def __init__(self, array: Any = None) -> None:
        self.array = array


@dataclass
class BetweenRuns:
    """What the runs of one program on the same inputs share."""

    space: Space  # With all that has been compiled.
    shards: dict[Any, Shards] = field(default_factory=dict)  # Likewise, by the mesh.
    # The results of effects, which happen only once however often the program is run.
    effect_results: dict[Position, list[Any]] = field(default_factory=dict)


class Enclosing(NamedTuple):
    """What holds for everything inside an equation."""

    iterations: Iterations
    space: Space
    is_backward: bool = False
    is_shown: bool = True  # False in the later iterations of a long loop.


class Step(NamedTuple):
    """An equation that is about to be applied, with the bodies that it holds."""

    equation: Any
    calls: tuple[Call, ...]
    address: Address
    enclosing: Enclosing

    @property
    def position(self) -> Position:
        return Position(self.address, self.enclosing.iterations)

    def run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Anything can go wrong in here: it runs any rule and any callback."""
        try:
            results = jax.block_until_ready(function(*arguments))
        except UserError:
            raise
        except Exception as error:
            message = f"this {self.equation.primitive.name}: {brief(error)}"
            raise StepFailed(Failure(message)) from None
        self.enclosing.space.runnable.check()
        may_call_back = jax.device_count() > 1 and evaluation.holds_code(self.equation)
        return jax.tree.map(_usable, results) if may_call_back else results


def _usable(result: Any) -> Any:
    if arrays.is_on_one_device_of_many(result):
        return jax.numpy.asarray(np.asarray(result))
    return result


class BodyRunner(Protocol):
    bodies: Sequence[Any]
    observers: Sequence[Observer]
    goal: Goal | None
    progress: RunProgress

    def value(self, array: Any, aval: Any, identity: Hashable | None = None) -> LiveValue:
        """A new one, which the observers have seen."""

    def enter(
        self, step: Step, call: int, inputs: list[LiveValue], enclosing: Enclosing
    ) -> list[LiveValue]:
        """Step through one of the bodies that an equation holds."""
