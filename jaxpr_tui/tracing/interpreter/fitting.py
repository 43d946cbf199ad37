"""Refusing a program that cannot be run, or that would not fit, before anything is allocated."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from pathlib import Path

import jax
import numpy as np

from jaxpr_tui.program.errors import user_error
from jaxpr_tui.program.model import Program
from jaxpr_tui.program.text import size_text
from jaxpr_tui.tracing.interpreter.inputs import Inputs
from jaxpr_tui.tracing.interpreter.interpreter import last_reads
from jaxpr_tui.tracing.jax_compat import arrays, jaxprs
from jaxpr_tui.tracing.jax_compat.avals import elements_digest
from jaxpr_tui.tracing.kept.kept_trace import KeptTrace


def check_runnable(kept: KeptTrace) -> None:
    if kept.program.failure:
        raise user_error("A partial program has no outputs, so it cannot be run.")
    if kept.trace.axes:
        raise user_error(
            "This is one shard's part of a program, which cannot be run without the others.",
            "Open the shard_map around it, with --devices.",
        )
    for aval in kept.program.avals:
        if any(isinstance(size, str) for size in aval.shape or ()):
            raise user_error(
                f"{aval.text} has a symbolic size, so it cannot be run.", "Give it a number."
            )
    check_consts(kept)


def check_consts(kept: KeptTrace) -> None:
    """A NumPy array can be written after the trace, and JAX holds no copy of it."""
    for body, jaxpr in zip(kept.program.bodies, kept.bodies(), strict=True):
        for position, const in enumerate(jaxprs.consts_of(jaxpr)):
            is_numpy = isinstance(arrays.original(const), np.ndarray)
            if is_numpy and elements_digest(const) != body.const_digests[position]:
                name = body.const_names[position] if body.const_names else ""
                raise user_error(
                    f"{name or 'An array that it captured'} has been written since the trace.",
                    "Trace it again, or pass that array as an argument.",
                )


def check_memory(program: Program, inputs: Inputs) -> None:
    check_free(peak(program) - inputs.existing_bytes(program))


def check_free(needed: int) -> None:
    if needed > (free := free_bytes()):
        raise user_error(
            f"Running it would take about {size_text(needed)}, and {size_text(free)} is free.",
            "Try a smaller batch or model. The memory report shows what takes the most.",
        )


def peak(program: Program) -> int:
    """Each value is held until its last use, and the top level's inputs throughout."""
    peaks: list[int] = []  # Of each body, without what is passed into it.
    for body in program.bodies:
        sizes, ends = [program.avals[aval].nbytes or 0 for aval in body.avals], last_reads(body)
        freed = [0] * (len(body.operations) + 1)
        live = most = 0
        for position, operation in enumerate(body.operations):
            results = body.results_of(position)
            made = sum(sizes[value] for value in results)
            calls = program.operations[operation].calls
            inner = max((peaks[call.body] * (call.shards or 1) for call in calls), default=0)
            is_loop = any(call.kind == "loop" for call in calls)
            most = max(most, live + (made + inner if is_loop else max(made, inner)))
            for value in results:
                freed[max(ends[value], position)] += sizes[value]
            live += made - freed[position]
        peaks.append(most)
    return peaks[-1] + sum(sizes[: body.binder_count])


def free_bytes() -> int:
    statistics = [device.memory_stats() or {} for device in jax.local_devices()]
    if all("bytes_limit" in each for each in statistics):
        return int(sum(each["bytes_limit"] - each["bytes_in_use"] for each in statistics))
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    # Linux also tells what other processes leave, and what a container may have.
    with suppress(OSError):
        if found := re.search(r"MemAvailable:\s*(\d+) kB", Path("/proc/meminfo").read_text()):
            limits.append(int(found[1]) * 1024)
    with suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limits)
