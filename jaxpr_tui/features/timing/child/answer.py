"""Measured time by kernel, on the inputs that a run would use."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxpr_tui.features.timing.child import profiling
from jaxpr_tui.features.timing.record.timing import Kernel, Timing
from jaxpr_tui.program.errors import user_error
from jaxpr_tui.protocol.messages import RunOptions
from jaxpr_tui.tracing.compiling.compilation import Compilation, compilation, remarks
from jaxpr_tui.tracing.interpreter import fitting
from jaxpr_tui.tracing.interpreter.inputs import Inputs
from jaxpr_tui.tracing.interpreter.runnable import Runnable
from jaxpr_tui.tracing.interpreter.whole_runs import (
    compiled_outputs,
    runnable_for,
    running_settings,
)
from jaxpr_tui.tracing.jax_compat import evaluation, jaxprs
from jaxpr_tui.tracing.kept.kept_trace import KeptTrace
from jaxpr_tui.tracing.user_code.failures import explained
from jaxpr_tui.xla import linking, profile
from jaxpr_tui.xla.hlo_text import COLLECTIVE, size_of
from jaxpr_tui.xla.linking import LinkedModule

_WITHOUT_EFFECTS = "without effects"
_FEWEST_CALLS, _MOST_CALLS = 3, 9
_NANOSECONDS = 10**9  # More than the fewest calls are made if they fit into this.
_ARRAYS = (jax.Array, np.ndarray)


def answer(
    kept: KeptTrace, _request: None, options: RunOptions, report: Callable[[str], None]
) -> Timing:
    fitting.check_runnable(kept)
    profiling.check_available()
    inputs = Inputs(kept, options)
    runnable, found = _compiled(kept, inputs, options, report)
    if figures := found.compiled.executable.memory_analysis():
        sizes = (
            figures.argument_size_in_bytes,
            figures.output_size_in_bytes,
            figures.temp_size_in_bytes,
        )
        needed = (sum(sizes) - figures.alias_size_in_bytes) * found.linked.module.devices
        fitting.check_free(needed - inputs.existing_bytes(kept.program))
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
        walls = []
        for number in range(repeats):
            report(f"Timing call {number + 1} of {repeats}")
            walls.append(call(prepare()))
        report(f"Profiling {repeats} calls")
        calls = profiling.profiled(prepare, call, repeats)
    kernels, covered = _kernels(found.linked, calls)
    if not kernels and any(
        row.kind in (linking.KERNEL, linking.LIBRARY) for row in found.linked.rows
    ):
        raise user_error(profiling.NO_EVENTS)
    profiled = tuple(each.wall for each in calls)
    return Timing(
        found.linked.table.paths,
        kernels,
        tuple(walls),
        profiled,
        covered,
        jax.default_backend(),
        inputs.made_up,
        (*runnable.remarks(), *remarks(kept)),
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
        return known, compilation(kept, report)

    def changed(jaxpr: Any) -> Any:
        runnable = runnable_for(jaxpr, inputs, options, may_bound=False)
        kept.memory[_WITHOUT_EFFECTS] = runnable
        return runnable.body(jaxpr)

    found = compilation(kept, report, changed, _WITHOUT_EFFECTS)
    return kept.memory[_WITHOUT_EFFECTS], found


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
        arrays[binder] = jax.device_put(array, place) if is_placed else array

    def own(binder: int) -> Any:
        is_used_up = binder in donated or evaluation.is_ref(avals[binder])
        if not is_used_up:
            return arrays[binder]
        copy = arrays[binder].copy()
        if (place := places[0][binder - first]) is not None and getattr(place, "sharding", place):
            copy = jax.device_put(copy, place)  # A copy has the usual layout and memory.
        return jax.block_until_ready(copy)

    return lambda: list(map(own, range(first, len(arrays))))


def _kernels(
    linked: LinkedModule, calls: list[profile.ProfiledCall]
) -> tuple[tuple[Kernel, ...], tuple[int, ...]]:
    """A loop counts by the kernels inside it, unless it was compiled into one."""
    names = {name for call in calls for name, _ in call.spans if name in linked.by_name}
    for name in list(names):
        around = linked.by_name[name].parent
        while around is not None:
            names.discard(around.instruction.name)
            around = around.parent
    devices = len({device for call in calls for _, device in call.spans}) or 1
    times: dict[str, list[int]] = defaultdict(lambda: [0] * len(calls))
    covered = []
    for number, call in enumerate(calls):
        counted = {key: spans for key, spans in call.spans.items() if key[0] in names}
        for (name, _), spans in counted.items():
            times[name][number] += sum(end - start for start, end in spans) // devices
        everything = [span for spans in counted.values() for span in spans]
        covered.append(min(profile.covered(everything), call.wall))
    return tuple(_kernel(linked, name, each) for name, each in times.items()), tuple(covered)


def _kernel(linked: LinkedModule, name: str, nanoseconds: list[int]) -> Kernel:
    row = linked.by_name[name]
    paths, copied = list(linked.owners_or_near(row)), 0
    if row.kind == linking.CONTROL:
        inside, known = [], {row}
        for other in linked.rows[row.number + 1 :]:
            if other.parent not in known:
                break
            known.add(other)
            inside += other.owners
            is_in_loop = other.parent is not None and other.parent.instruction.opcode == "while"
            if is_in_loop and other.instruction.opcode == "copy":
                copied += size_of(other.instruction.shape)
        paths = list(dict.fromkeys([*row.owners, *inside] or paths))
    is_callback = "callback" in (row.instruction.attribute(r'custom_call_target="([^"]*)"') or "")
    is_borrowed = not row.owners and row.kind != linking.CONTROL
    moves = COLLECTIVE.match(row.instruction.opcode)
    collective = moves[1] if moves else ""
    return Kernel(
        name, tuple(paths), tuple(nanoseconds), is_callback, is_borrowed, collective, copied
    )
