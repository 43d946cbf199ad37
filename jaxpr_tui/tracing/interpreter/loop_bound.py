"""A bound on each `while` that runs on made-up inputs, which may never let it end."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxpr_tui.program.errors import user_error
from jaxpr_tui.tracing.convert.sources import line_of

MOST_ITERATIONS = 2_000_000
MOST_SECONDS = 10.0  # From the end of the first stretch on.
_STRETCH = 1024  # Iterations that a compiled loop makes without asking.


class LoopBound:
    def __init__(self) -> None:
        self._begun: dict[int, float] = {}  # By the id of each loop's equation.
        self._cut: tuple[Any, int] | None = None

    def allows(self, loop: Any, iterations: int) -> bool:
        """Whether a loop may go on. Once one may not, none may."""
        if iterations <= _STRETCH:
            self._begun[id(loop)] = time.monotonic()
        seconds = time.monotonic() - self._begun.setdefault(id(loop), time.monotonic())
        if self._cut is None and (iterations >= MOST_ITERATIONS or seconds > MOST_SECONDS):
            self._cut = loop, iterations
        return self._cut is None

    def give_up(self, loop: Any, iterations: int) -> None:
        self._cut = self._cut or (loop, iterations)

    def predicate(self, loop: Any) -> Callable[[Any, Any], Any]:
        """For a compiled loop: from its own predicate and its count, whether it goes on."""

        def allows(iterations: Any) -> Any:
            return np.bool_(self.allows(loop, int(iterations)))

        def goes_on(holds: Any, counts: Any) -> Any:
            count = jnp.max(counts, initial=0)
            ask = partial(jax.pure_callback, allows, jax.ShapeDtypeStruct((), bool))
            is_due = (count > 0) & (count % _STRETCH == 0)
            return holds & jax.lax.cond(is_due, ask, lambda count: count >= 0, count)

        return goes_on

    def check(self) -> None:
        """Raise if a loop has been cut short, since all that follows it is wrong."""
        if self._cut:
            loop, iterations = self._cut
            raise user_error(
                f"On made-up inputs, the while{line_of(loop)} had not ended after "
                f"{iterations:,} iterations.",
                "Give real values in place of the types, as in 'jnp.array(2)' for 'i32[]'.",
            )
