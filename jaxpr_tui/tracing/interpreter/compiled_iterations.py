"""Many iterations of a loop in one compiled call, which stops where an observer's test says so."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxpr_tui.tracing.interpreter.observers import CompiledTest, LoopParts
from jaxpr_tui.tracing.interpreter.runnable import Runnable
from jaxpr_tui.tracing.jax_compat import evaluation

MOST_ITERATIONS = 4096  # Of one call.


class Invariants(NamedTuple):
    """The arrays that no iteration changes."""

    predicate_consts: list[Any]
    consts: list[Any]
    xs: list[Any]


class LoopState(NamedTuple):
    iteration: Any  # The next one.
    carry: list[Any]
    ys: list[Any]
    states: list[Any]  # Of each test.
    flags: list[Any]  # Whether each test has flagged the last iteration.


def rows(xs: Sequence[Any], row: Any) -> list[Any]:
    return [lax.dynamic_index_in_dim(x, beside(x, row), keepdims=False) for x in xs]


def with_rows(ys: Sequence[Any], new: Sequence[Any], row: Any) -> list[Any]:
    pairs = zip(ys, new, strict=True)
    return [lax.dynamic_update_index_in_dim(y, beside(y, r), beside(y, row), 0) for y, r in pairs]


def beside(array: Any, other: Any) -> Any:
    """The operands of one equation must lie in one memory space, and `remat` may offload."""
    wanted, found = (getattr(jax.typeof(it), "memory_space", None) for it in (array, other))
    return other if wanted == found else jax.device_put(other, wanted)


def where_going(goes_on: Any, new: Sequence[Any], old: Sequence[Any]) -> list[Any]:
    """Under `vmap`, a `while` runs until all are done, and those that are keep their carry."""
    axes = tuple(range(goes_on.ndim))
    return [
        lax.select(lax.broadcast_in_dim(goes_on, jnp.shape(after), axes), after, before)
        for after, before in zip(new, old, strict=True)
    ]


def compiled(
    parts: LoopParts, runnable: Runnable, tests: Sequence[CompiledTest]
) -> Callable[..., tuple[LoopState, Any]]:
    """The function runs from `start` up to `stop`, and reuses the memory of `ys`.

    It also says whether a `while` would go on.
    """
    body = runnable.body(parts.body)
    predicate = parts.predicate and runnable.body(parts.predicate)

    def run(
        fixed: Invariants, carry: Any, ys: Any, test_inputs: Any, start: Any, stop: Any
    ) -> tuple[LoopState, Any]:
        def holds(state: LoopState) -> Any:
            return evaluation.evaluate(predicate, [*fixed.predicate_consts, *state.carry])[0]

        def goes_on(state: LoopState) -> Any:
            is_due = state.iteration < stop
            for flag in state.flags:
                is_due &= ~flag
            return is_due & jnp.any(holds(state)) if predicate else is_due

        def iterate(state: LoopState) -> LoopState:
            row = parts.row(state.iteration)
            outputs = evaluation.evaluate(body, [*fixed.consts, *state.carry, *rows(fixed.xs, row)])
            if predicate and predicate.out_avals[0].shape:
                outputs = where_going(holds(state), outputs, state.carry)
            tested = [
                test.update(own, outputs, state.iteration - start)
                for test, own in zip(tests, state.states, strict=True)
            ]
            stacked = with_rows(state.ys, outputs[len(carry) :], row)
            states, flags = [own for own, _ in tested], [flag for _, flag in tested]
            return LoopState(state.iteration + 1, outputs[: len(carry)], stacked, states, flags)

        states = [test.begin(given, carry) for test, given in zip(tests, test_inputs, strict=True)]
        first = LoopState(start, carry, ys, states, [np.False_] * len(tests))
        last = lax.while_loop(goes_on, iterate, first)
        return last, jnp.any(holds(last)) if predicate else np.True_

    return jax.jit(run, donate_argnums=2)
