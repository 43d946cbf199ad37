"""Measured time by kernel, on the inputs that a run would use."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxpr_tui.features.timing.child import profiling
from jaxpr_tui.features.timing.record.kernels import Charging
from jaxpr_tui.features.timing.record.timing import Timing
from jaxpr_tui.program.errors import user_error
from jaxpr_tui.protocol.messages import RunOptions
from jaxpr_tui.tracing.compiling.compilation import Compilation, compilation, remarks
from jaxpr_tui.tracing.compiling.executables import backend_of, total_bytes
from jaxpr_tui.tracing.interpreter import fitting
from jaxpr_tui.tracing.interpreter.inputs import Inputs
from jaxpr_tui.tracing.interpreter.runnable import Runnable
from jaxpr_tui.tracing.interpreter.whole_runs import (
    compiled_outputs,
    runnable_for,
    running_settings,
)
from jaxpr_tui.tracing.jax_compat import evaluation, jaxprs, ranks, whole_arrays
from jaxpr_tui.tracing.kept.kept_trace import KeptTrace
from jaxpr_tui.tracing.user_code.failures import explained
from jaxpr_tui.xla import linking, profile

_WITHOUT_EFFECTS = "without effects"
_FEWEST_CALLS, _MOST_CALLS = 3, 9
_NANOSECONDS = 10**9  # More than the fewest calls are made if they fit into this.
_NO_GRAPHS = "It ran without CUDA graphs, so many small kernels take longer to launch."
_ARRAYS = (jax.Array, np.ndarray)


def answer(
    kept: KeptTrace, _request: None, options: RunOptions, report: Callable[[str], None]
) -> Timing:
    if gpus := kept.program.described:
        raise user_error(
            f"Nothing can be timed on a described {gpus.title}.",
            "Leave out --gpu to time it on this machine, or open a profile from the real one.",
        )
    fitting.check_runnable(kept)
    profiling.check_available()
    inputs = Inputs(kept, options)
    runnable, found = _compiled(kept, inputs, options, report)
    if figures := found.compiled.figures:
        fitting.check_compiled(total_bytes(figures), inputs)
    if inputs.made_up and any(it.primitive == "while" for it in kept.program.operations):
        # The program that is timed has no bound on its loops, so they must be known to end.
        bounded = runnable_for(kept.bodies()[-1], inputs, options)
        compiled_outputs(kept, inputs, bounded, report)
    report("Preparing the inputs")
    with running_settings(kept):
        prepare = _preparer(kept, found, inputs.arrays())

        def call(arguments: list[Any]) -> int:
            runnable.rewind()
            started = time.perf_counter_ns()
            try:
                jax.block_until_ready(found.compiled.executable(*arguments))
                jax.effects_barrier()
            except Exception as error:  # It is the program that runs, with any callback.
                raise user_error(f"The compiled program failed: {explained(error)}") from None
            nanoseconds = time.perf_counter_ns() - started
            runnable.check()
            return nanoseconds

        report("Warming up")
        repeats = max(_FEWEST_CALLS, min(_NANOSECONDS // call(prepare()), _MOST_CALLS))
        repeats = ranks.first_of_all(repeats)
        walls = []
        for number in range(repeats):
            report(f"Timing call {number + 1} of {repeats}")
            walls.append(call(prepare()))
        report(f"Profiling {repeats} calls")
        events = profiling.profiled(prepare, call, repeats, found.compiled.backend)
    charging = Charging(found.linked)
    counted = events._replace(activities=charging.counted(events.activities))
    calls = [profile.within(counted, span) for span in events.calls]
    kernels = charging.kernels(calls, len({it.device for it in counted.activities}) or 1)
    if not kernels and any(
        row.kind in (linking.KERNEL, linking.LIBRARY) for row in found.linked.rows
    ):
        raise user_error(profiling.NO_EVENTS)
    profiled = tuple(end - start for start, end in events.calls)
    covered = tuple(map(min, map(profile.covered, calls), profiled))
    return Timing(
        found.linked.table.paths,
        kernels,
        tuple(walls),
        profiled,
        covered,
        found.compiled.backend,
        inputs.made_up,
        (*runnable.remarks(), *remarks(kept), *([_NO_GRAPHS] if _options(kept) else [])),
        found.linked.module.devices,
        inputs.call.number if inputs.call else None,
    )


def _compiled(
    kept: KeptTrace, inputs: Inputs, options: RunOptions, report: Callable[[str], None]
) -> tuple[Runnable, Compilation]:
    """Without the effects that we may not cause. A program with none is compiled only once."""
    if (known := kept.memory.get(_WITHOUT_EFFECTS)) is None:
        known = runnable_for(kept.bodies()[-1], inputs, options, may_bound=False)
    if not known.remarks():
        name = "without graphs" if _options(kept) else ""
        return known, compilation(kept, report, None, name, _options(kept))

    def changed(jaxpr: Any) -> Any:
        runnable = runnable_for(jaxpr, inputs, options, may_bound=False)
        kept.memory[_WITHOUT_EFFECTS] = runnable
        return runnable.body(jaxpr)

    found = compilation(kept, report, changed, _WITHOUT_EFFECTS, _options(kept))
    return kept.memory[_WITHOUT_EFFECTS], found


def _options(kept: KeptTrace) -> dict[str, Any]:
    """A profile names the kernels of a CUDA graph after the graph."""
    return {"xla_gpu_enable_command_buffer": ""} if backend_of(kept) == "gpu" else {}


def _preparer(kept: KeptTrace, found: Compilation, arrays: list[Any]) -> Callable[[], list[Any]]:
    """Each call gets its own copy of what it would use up or write."""
    top, first = kept.program.bodies[-1], found.linked.first_argument
    donated = {len(top.const_previews) + position for position in kept.program.donated}
    avals = [binder.aval for binder in jaxprs.binders(kept.bodies()[-1])]
    executable = found.compiled.executable
    has_layouts = any(kept.trace.in_layouts) or any(kept.trace.formats)
    places = executable.input_formats if has_layouts else executable.input_shardings
    for binder, place in enumerate(places[0], first):
        array = arrays[binder][...] if evaluation.holds_ref(arrays[binder]) else arrays[binder]
        is_placed = getattr(place, "sharding", place) is not None and isinstance(array, _ARRAYS)
        arrays[binder] = whole_arrays.placed(array, place) if is_placed else array

    def own(binder: int) -> Any:
        is_used_up = binder in donated or evaluation.is_ref(avals[binder])
        if not is_used_up:
            return arrays[binder]
        copy = arrays[binder].copy()
        if (place := places[0][binder - first]) is not None and getattr(place, "sharding", place):
            copy = jax.device_put(copy, place)  # A copy has the usual layout and memory.
        return jax.block_until_ready(copy)

    return lambda: list(map(own, range(first, len(arrays))))
