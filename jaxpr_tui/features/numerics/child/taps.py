"""A copy of a program whose equations hand a sample of their results to Python."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxpr_tui.program.paths import Address
from jaxpr_tui.tracing.interpreter import tapping
from jaxpr_tui.tracing.interpreter.runnable import Runnable
from jaxpr_tui.tracing.jax_compat import evaluation, rewriting
from jaxpr_tui.tracing.kept.kept_trace import KeptTrace

_BUDGET = 1 << 25  # Elements, of all samples together.
_LEAST_SAMPLE = 64


def sample_of(xp: Any, array: Any, most: int) -> Any:
    flat = xp.reshape(array, -1)
    return flat[:: flat.size // most | 1] if flat.size > most else flat


class Taps:
    """`sizes` has the elements of each chosen equation's results, and how often it is applied."""

    def __init__(
        self,
        kept: KeptTrace,
        runnable: Runnable,
        chosen: Collection[Address],
        sizes: Sequence[tuple[int, int]],
    ) -> None:
        self._kept, self._runnable = kept, runnable
        self._times = dict(zip(chosen, (times for _, times in sizes), strict=True))
        self._samples: dict[Address, list[Any]] = {address: [] for address in chosen}
        self.most_elements = _BUDGET
        while self.most_elements > _LEAST_SAMPLE:
            if sum(min(size, self.most_elements) * times for size, times in sizes) <= _BUDGET:
                break
            self.most_elements //= 2

    def seen(self, address: Address, time: int) -> Sequence[Any] | None:
        """None if it was not looked into, as when XLA has dropped it."""
        found = self._samples.get(address, ())
        return found[time] if time < len(found) else None

    def copy(self) -> Any:
        copies = tapping.Copies(
            self._kept.program, self._kept.bodies(), self._samples, self._tapped
        )
        return self._runnable.body(copies.of_body((), 0, self._kept.bodies()[-1]))

    def _tapped(self, address: Address, equation: Any) -> Any:
        avals = [atom.aval for atom in equation.outvars]
        is_plain = all(type(it) is jax.core.ShapedArray and it.sharding.mesh.empty for it in avals)
        if equation.effects or evaluation.holds_code(equation) or not is_plain:
            return equation
        return rewriting.in_place_of(equation, partial(self._apply, address, equation))

    def _apply(self, address: Address, equation: Any, *operands: Any) -> list[Any]:
        results = evaluation.bind(equation, operands)
        samples = [
            sample_of(jnp, it, self.most_elements) if _has_numbers(it.dtype) else None
            for it in results
        ]
        jax.debug.callback(partial(self._keep, address), samples)
        return results

    def _keep(self, address: Address, samples: list[Any]) -> None:
        if len(self._samples[address]) < self._times[address]:
            self._samples[address].append(jax.tree.map(np.array, samples))


def _has_numbers(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype != jax.dtypes.float0
