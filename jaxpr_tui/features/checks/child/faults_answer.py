"""Running a program with the checks' watches, and keeping the faults whose harm reaches an output.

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

from jaxpr_tui.analysis.checks import walking
from jaxpr_tui.analysis.checks.checking import all_checks
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.features.checks.analysis import watches
from jaxpr_tui.features.checks.child.watching import Watched, Watching
from jaxpr_tui.features.checks.record import faults
from jaxpr_tui.features.checks.record.faults import Endless, Fault, Faults
from jaxpr_tui.program import attachments
from jaxpr_tui.program.errors import UserError, user_error
from jaxpr_tui.program.paths import Address, PathTable, address_of
from jaxpr_tui.protocol.messages import RunOptions
from jaxpr_tui.tracing.interpreter import fitting
from jaxpr_tui.tracing.interpreter.endless import EndlessLoop
from jaxpr_tui.tracing.interpreter.inputs import Inputs
from jaxpr_tui.tracing.interpreter.numbers import as_numbers, widened
from jaxpr_tui.tracing.interpreter.warming import compiling_ahead
from jaxpr_tui.tracing.interpreter.whole_runs import between_runs, observe, running_settings
from jaxpr_tui.tracing.jax_compat import jaxprs, ranks, whole_arrays
from jaxpr_tui.tracing.kept.kept_trace import KeptTrace

_MOST_RERUNS = 8
_PATIENCE = 10.0  # Seconds that a disturbed run may take, beyond five times the first run's.
_NOISE = 1e-3  # An accelerator may add in another order each time.
_MISSED = "A part of it ran whole or compiled on a mesh, where it cannot be looked into."
_UNJUDGED = "Too many lines have a fault that may be masked to try each of them."
_CUT_SHORT = "The run was given up at a loop that never ends."


def answer(
    kept: KeptTrace, _request: None, options: RunOptions, report: Callable[[str], None]
) -> Faults:
    lens, table = Lens.of(kept.program), PathTable(kept.program)
    checks = {name: check for name, check in all_checks().items() if check.needs == faults.KIND}
    watched = [
        Watched(name, watch)
        for name, check in checks.items()
        for watch in (check.rule(lens) if check.rule else ())
    ]
    if not watched and not walking.equations_of(lens.flat, ["while"]):
        return Faults(table.paths, ())
    run = _Run(kept, options, lens, watched, report)
    try:
        harmful, unjudged = run.harmful()
    except EndlessLoop as error:
        stuck = _endless(kept, lens, table, error)
        earlier = _earlier(kept, table)
        return Faults(table.paths, earlier, stuck, tuple((name, _CUT_SHORT) for name in checks))
    found = [
        Fault(
            it.check,
            table.of(lens.flat.place_of(it.watch.equation)),
            *(it.example, it.elements, it.out_of, it.total, it.iterations),
            call=kept.call.number if kept.call else None,
        )
        for it in harmful
    ]
    unsure = {it.check: _MISSED for it in watched if it.was_missed}
    unsure |= {it.check: _UNJUDGED for it in unjudged}
    first = {(it.check, it.path): it for it in (*found, *_earlier(kept, table))}
    return Faults(table.paths, tuple(first.values()), None, tuple(unsure.items()))


def _earlier(kept: KeptTrace, table: PathTable) -> tuple[Fault, ...]:
    """Those of an earlier call of the script's."""
    if (known := kept.answers.get(faults.KIND)) is None or known.error:
        return ()
    record: Faults = attachments.unpack(known)
    return tuple(
        it._replace(path=table.of(address_of(record.paths, it.path))) for it in record.faults
    )


def _endless(kept: KeptTrace, lens: Lens, table: PathTable, error: EndlessLoop) -> Endless:
    """What ran may be a copy of the equation, which still has the same source."""
    flat, loops = lens.flat, []
    for loop in walking.equations_of(flat, ["while"]):
        equation = jaxprs.opened(kept.bodies()[flat.site_of(loop).body_number]).eqns[
            flat.local(loop)
        ]
        if equation.source_info is error.equation.source_info:
            loops.append(loop)
    loop = max(loops, key=lambda it: lens.dead.live[it])
    return Endless(table.of(flat.place_of(loop)), error.iteration, not lens.dead.live[loop])


class _Run:
    def __init__(
        self,
        kept: KeptTrace,
        options: RunOptions,
        lens: Lens,
        watched: Sequence[Watched],
        report: Callable[[str], None],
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
        self._seconds = 0.0

    def _outputs(self, report: Callable[[str], None]) -> list[Any]:
        kept, observers = self._kept, [self._watching]
        outputs = observe(kept, self._options, observers, report, self._inputs, self._shared)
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
