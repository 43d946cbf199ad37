"""Learning whether the harm of a fault reaches an output.

Where a mask could drop a fault on its way, the program is run again with other numbers in its
place. It is harmless if no output changes.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np

from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.features.checks.analysis import watches
from jaxpr_tui.features.checks.child.watching import Watched, Watching
from jaxpr_tui.program.errors import UserError, user_error
from jaxpr_tui.program.paths import Address
from jaxpr_tui.protocol.messages import RunOptions
from jaxpr_tui.tracing.interpreter import fitting
from jaxpr_tui.tracing.interpreter.inputs import Inputs
from jaxpr_tui.tracing.interpreter.numbers import as_numbers, widened
from jaxpr_tui.tracing.interpreter.warming import compiling_ahead
from jaxpr_tui.tracing.interpreter.whole_runs import between_runs, observe, running_settings
from jaxpr_tui.tracing.jax_compat import ranks, whole_arrays
from jaxpr_tui.tracing.kept.kept_trace import KeptTrace

_MOST_RERUNS = 8
_PATIENCE = 10.0  # Seconds that a disturbed run may take, beyond five times the first run's.
_NOISE = 1e-3  # An accelerator may add in another order each time.


class WatchedRun:
    """`judged` are the positions of the outputs that count, if not all do."""

    def __init__(
        self,
        kept: KeptTrace,
        options: RunOptions,
        lens: Lens,
        watched: Sequence[Watched],
        report: Callable[[str], None],
        judged: Sequence[int] | None = None,
    ) -> None:
        fitting.check_runnable(kept)
        self._kept, self._options, self._flat = kept, options, lens.flat
        self._watched, self._report, self._inputs = watched, report, Inputs(kept, options)
        if self._inputs.made_up and options.seed is None:
            raise user_error("Some of its inputs have no data, so nothing was run.")
        by_address: dict[Address, list[Watched]] = {}
        for it in watched:
            by_address.setdefault(lens.flat.place_of(it.watch.equation), []).append(it)
        self._watching = Watching(kept, by_address)
        self._shared = between_runs(kept, self._inputs, options)
        self._seconds, self._judged = 0.0, judged

    def _outputs(self, report: Callable[[str], None]) -> list[Any]:
        kept, observers = self._kept, [self._watching]
        outputs = observe(kept, self._options, observers, report, self._inputs, self._shared)
        if self._judged is not None:
            outputs = [outputs[position] for position in self._judged]
        return [(value.array, value.aval) for value in outputs]

    def harmful(self) -> tuple[list[Watched], list[Watched]]:
        """And those that could not be judged."""
        kept, began = self._kept, time.monotonic()
        fitting.check_memory(kept.program, self._inputs)
        settings = partial(running_settings, kept)
        with compiling_ahead(kept.program, kept.bodies(), self._shared.space, settings):
            outputs = self._outputs(self._report)
        self._seconds = time.monotonic() - began
        lines: dict[object, list[Watched]] = {}
        for it in filter(lambda it: it.total, self._watched):
            lines.setdefault((it.check, self._flat.source(it.watch.equation)), []).append(it)
        harmful: list[list[Watched]] = []
        doubtful: list[list[Watched]] = []
        for line in lines.values():
            (harmful if any(map(self._surely_harms, line)) else doubtful).append(line)
        if not doubtful:
            return _joined(harmful), []
        expected = [_numbers(*output) for output in outputs]
        outputs.clear()
        if len(doubtful) > 1 and not self._changes(_joined(doubtful), expected):
            return _joined(harmful), []
        harmful += [line for line in doubtful[:_MOST_RERUNS] if self._changes(line, expected)]
        return _joined(harmful), _joined(doubtful[_MOST_RERUNS:])

    def _surely_harms(self, it: Watched) -> bool:
        return it.watch.is_statistical or watches.surely_arrives(self._flat, it.watch.equation)

    def _changes(self, chosen: list[Watched], expected: list[Any]) -> bool:
        deadline = time.monotonic() + 5 * self._seconds + _PATIENCE

        def report(_text: str) -> None:
            self._report("Running it again, to see whether a fault is masked")
            if ranks.first_of_all(time.monotonic() > deadline):
                raise user_error("It takes another course.")

        self._watching.disturb(chosen)
        try:
            outputs = self._outputs(report)
        except UserError:  # A loop no longer ends, or a check of the program's own objects.
            return True
        pairs = zip(outputs, expected, strict=True)
        return not all(_are_alike(_numbers(*output), before) for output, before in pairs)


def _joined(lines: list[list[Watched]]) -> list[Watched]:
    return [it for line in lines for it in line]


def _numbers(array: Any, aval: Any) -> Any:
    is_key = jax.numpy.issubdtype(getattr(aval, "dtype", bool), jax.dtypes.prng_key)
    return whole_arrays.fetched(jax.random.key_data(array)) if is_key else as_numbers(array, aval)


def _are_alike(now: Any, before: Any) -> bool:
    if before is None:
        return True
    now, before = widened(now), widened(before)
    if jax.default_backend() == "cpu" or before.dtype.kind not in "fc":
        return np.array_equal(now, before, equal_nan=before.dtype.kind in "fc")
    scale = np.abs(before[np.isfinite(before)]).max(initial=0)
    return np.allclose(now, before, _NOISE, _NOISE * scale, equal_nan=True)
