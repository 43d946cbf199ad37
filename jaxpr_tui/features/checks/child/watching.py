"""The observer that tests the watched equations, stepped or compiled, and can disturb them."""

from __future__ import annotations

import math
import threading
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxpr_tui.features.checks.analysis.watches import Seen, Watch, disturbed
from jaxpr_tui.program.paths import Address
from jaxpr_tui.tracing.interpreter.numbers import as_numbers
from jaxpr_tui.tracing.interpreter.observers import Application, Observer
from jaxpr_tui.tracing.interpreter.tapping import Copies
from jaxpr_tui.tracing.jax_compat import evaluation, rewriting, whole_arrays
from jaxpr_tui.tracing.kept.kept_trace import KeptTrace

_SAMPLE = 1 << 16  # Elements.


@dataclass(eq=False)
class Watched:
    """One check's watch on one equation, and what it has seen so far."""

    check: str
    watch: Watch
    example: str = ""
    elements: int = 0
    out_of: int = 0
    total: int = 0
    iterations: tuple[int, ...] = ()
    was_missed: bool = False  # Whether it has run where it could not be tested.


class Watching(Observer):
    def __init__(self, kept: KeptTrace, watched: Mapping[Address, Sequence[Watched]]) -> None:
        self._watched = watched
        self._inside: dict[Address, list[Watched]] = {}  # By each holder, and each of its calls.
        for address, members in watched.items():
            for end in range(2, len(address)):
                self._inside.setdefault(address[:end], []).extend(members)
        self._copies = Copies(kept.program, kept.bodies(), watched, self._testing, self._miss)
        self._disturbed: Collection[Watched] = ()
        self._lock = threading.Lock()  # XLA calls back from threads of its own.

    def disturb(self, chosen: Collection[Watched]) -> None:
        """In the runs that follow. They add nothing to what has been seen."""
        self._disturbed = chosen

    def _note(self, it: Watched, seen: Seen, iterations: tuple[int, ...]) -> Any:
        """Gives the mask of its faults."""
        step = 1
        if it.watch.is_statistical:
            seen, step = _sampled(seen)
        with np.errstate(all="ignore"), self._lock:
            mask = np.asarray(it.watch.test(np, seen))
            if mask.any() and not self._disturbed:
                elements = int(mask.sum()) * step
                if not it.total:
                    first = tuple(map(int, np.unravel_index(mask.argmax(), mask.shape)))
                    it.example, it.iterations = it.watch.describe(np, seen, first), iterations
                    it.elements, it.out_of = (
                        elements,
                        mask.size * step if it.watch.is_counted else 0,
                    )
                it.total += elements
        return mask

    # Stepped

    def applied(self, application: Application) -> None:
        address = application.position.address
        self._miss(address)  # It holds bodies, and has run whole.
        for it in self._watched.get(address, ()):
            if not self._disturbed or it in self._disturbed:
                self._test(it, application)

    def _miss(self, address: Address) -> None:
        for it in self._inside.get(address, ()):
            it.was_missed = True

    def _test(self, it: Watched, step: Application) -> None:
        watch, result = it.watch, step.results[0]
        shards = _as_seen(watch, step, with_result=watch.reads_result or it in self._disturbed)
        masks = [self._note(it, seen, step.position.iterations) for seen in shards]
        if it not in self._disturbed or not any(mask.any() for mask in masks):
            return

        def placed(arrays: list[Any], like: Any) -> Any:
            array = np.stack(arrays) if step.is_per_shard else arrays[0]
            if step.is_per_shard and len(like) < len(array):  # It is the same in some shards.
                array = array[: len(like)]
            return (
                whole_arrays.placed(array, like.sharding) if isinstance(like, jax.Array) else array
            )

        pairs = list(zip(shards, masks, strict=True))
        with np.errstate(all="ignore"):
            if watch.alter is None:
                result.array = placed(
                    [_with_disturbed(np, watch, *it) for it in pairs], result.array
                )
            elif step.again:
                altered = [watch.alter(np, *pair) for pair in pairs]
                operands = [operand.array for operand in step.operands]
                for position in altered[0]:
                    operands[position] = placed(
                        [it[position] for it in altered], operands[position]
                    )
                result.array = step.again(operands)[0]

    # Compiled

    def to_compile(self, holder: Address, call: int, jaxpr: Any) -> Any:
        return self._copies.of_body(holder, call, jaxpr)

    def _testing(self, address: Address, equation: Any) -> Any:
        members = self._watched[address]
        if any(not atom.aval.sharding.mesh.empty for atom in equation.outvars):
            for it in members:
                it.was_missed = True
            return equation
        return rewriting.in_place_of(equation, partial(self._apply_and_test, equation, members))

    def _apply_and_test(self, equation: Any, members: Sequence[Watched], *given: Any) -> list[Any]:
        """Python is called only where there is a fault, and says whether to disturb it."""
        (result,) = evaluation.bind(equation, given)
        shapes = list(map(jnp.shape, given))
        for it in members:
            watch = it.watch
            read = [jnp.asarray(x) if k in watch.reads else None for k, x in enumerate(given)]
            seen = Seen(equation.params, shapes, read, result)
            mask = watch.test(jnp, seen)
            tell = partial(
                jax.pure_callback,
                partial(self._tell, it, equation.params, shapes),
                jax.ShapeDtypeStruct((), bool),
            )
            is_notable = mask.mean() > 0.5 if watch.is_statistical else mask.any()
            shown = result if watch.reads_result else None
            mask &= jax.lax.cond(is_notable, tell, lambda *_: np.False_, read, shown)
            if watch.alter is None:
                result = _with_disturbed(jnp, watch, seen, mask)
            else:
                altered = watch.alter(jnp, seen, mask)
                (result,) = evaluation.bind(
                    equation, [altered.get(k, x) for k, x in enumerate(given)]
                )
        return [result]

    def _tell(self, it: Watched, params: Any, shapes: Any, operands: Any, result: Any) -> Any:
        if not self._disturbed:
            self._note(it, Seen(params, shapes, *jax.tree.map(np.asarray, (operands, result))), ())
        return np.bool_(it in self._disturbed)


def _with_disturbed(xp: Any, watch: Watch, seen: Seen, mask: Any) -> Any:
    return disturbed(xp, seen.result, watch.spread(xp, seen, mask) if watch.spread else mask)


def _as_seen(watch: Watch, step: Application, with_result: bool) -> list[Seen]:
    """One for each shard, or else just one."""
    values = [it if k in watch.reads else None for k, it in enumerate(step.operands)]
    values.append(step.results[0] if with_result else None)
    arrays = [None if it is None else as_numbers(it.array, it.aval) for it in values]
    shapes = [atom.aval.shape for atom in step.equation.invars]
    shards = [arrays]
    if step.is_per_shard:
        count = max(len(array) for array in (step.results[0].array, *arrays) if array is not None)
        shards = [
            [None if it is None else it[k % len(it), ...] for it in arrays] for k in range(count)
        ]
    return [Seen(step.equation.params, shapes, shard[:-1], shard[-1]) for shard in shards]


def _sampled(seen: Seen) -> tuple[Seen, int]:
    """Of an equation that works element by element. Also how many elements each stands for."""
    shape = np.broadcast_shapes(*seen.shapes)
    step = math.prod(shape) // _SAMPLE | 1  # An odd one seldom falls into the last axis's rhythm.
    if step == 1:
        return seen, 1
    samples = [np.broadcast_to(operand, shape).flat[::step] for operand in seen.operands]
    return seen._replace(operands=samples), step
