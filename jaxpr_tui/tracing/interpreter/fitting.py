"""Refusing a program that cannot be run, or that would not fit, before anything is allocated."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxpr_tui.program.errors import user_error
from jaxpr_tui.program.model import Aval, Program
from jaxpr_tui.program.text import size_text
from jaxpr_tui.tracing.interpreter.inputs import Inputs, Shard
from jaxpr_tui.tracing.interpreter.interpreter import last_reads
from jaxpr_tui.tracing.jax_compat import arrays, jaxprs, ranks
from jaxpr_tui.tracing.jax_compat.avals import elements_digest
from jaxpr_tui.tracing.kept.kept_trace import KeptTrace


def check_runnable(kept: KeptTrace) -> None:
    if kept.program.failure:
        raise user_error("A partial program has no outputs, so it cannot be run.")
    if kept.spans_processes and not ranks.are_in_step():
        raise user_error(
            "It spans several processes, and one of them cannot run it alone.",
            "Start every rank through jaxpr-tui with the same options, which ask for this answer:"
            " run --stop-at NAME --call N --values, run --report KIND, or check.",
        )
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


def check_memory(program: Program, inputs: Inputs, twins: int = 0) -> None:
    """For a run in steps. Beside each value it holds `twins` times as many bytes."""
    split = inputs.most_parts()

    def on_a_device(aval: Aval) -> int:
        """Along an automatic axis, a value is taken to be split as well as any input is."""
        mesh = aval.placement.mesh if aval.placement else None
        if mesh and (mesh.manual or len(mesh.explicit) == len(mesh.axes)):
            return (aval.nbytes or 0) // (aval.placement.parts if aval.placement else 1)
        return (aval.nbytes or 0) // split

    shards = inputs.shards()
    if _are_on_the_host(shards):
        needed = (1 + twins) * peak(program) - max(twins, 1) * inputs.existing_bytes(program)
        _check({None: needed // (ranks.count() if ranks.are_in_step() else 1)})
        return
    needs: Counter[Any] = Counter()
    for device, size, is_there in shards:
        needs[device] += size * (twins + (not is_there))
    made = (1 + twins) * _peak_of_results(program, on_a_device, is_per_device=True)
    needs.update(dict.fromkeys(list(needs) or jax.local_devices()[:1], made))
    _check({**needs, None: inputs.bytes_through_the_host()})


def check_compiled(total: int, inputs: Inputs) -> None:
    """For a compiled program, of which XLA has told the bytes on each device."""
    shards = inputs.shards()
    devices = dict.fromkeys(device for device, _, _ in shards) or jax.local_devices()[:1]
    needs: Counter[Any] = Counter(dict.fromkeys(devices, total))
    for device, size, is_there in shards:
        needs[device] -= size if is_there else 0
    if _are_on_the_host(shards):
        _check({None: sum(needs.values())})
    else:
        _check({**needs, None: inputs.bytes_through_the_host()})


def _are_on_the_host(shards: Sequence[Shard]) -> bool:
    devices = [device for device, _, _ in shards] or jax.local_devices()[:1]
    return all(_free_on(device) is None for device in devices)


def _check(needs: Mapping[Any, int]) -> None:
    """By device, and under None for the host. A rank must not refuse while the others go on."""
    refusal = ""
    for device, needed in needs.items():
        own = None if device is None else _free_on(device)
        free = _free_on_host() if own is None else own
        if needed > free and not refusal:
            where = "" if len(needs) == 1 else f" on {'the host' if device is None else device}"
            refusal = (
                f"Running it would take about {size_text(needed)}{where},"
                f" and {size_text(free)} is free."
            )
    if refusal := ranks.first_of_all(refusal):
        raise user_error(
            refusal, "Try a smaller batch or model. The memory report shows what takes the most."
        )


def peak(program: Program) -> int:
    """Each value is held until its last use, and the top level's inputs throughout."""
    top = program.bodies[-1]
    given = sum(program.avals[aval].nbytes or 0 for aval in top.avals[: top.binder_count])
    return given + _peak_of_results(program, lambda aval: aval.nbytes or 0, is_per_device=False)


def _peak_of_results(program: Program, size_of: Callable[[Aval], int], is_per_device: bool) -> int:
    by_aval = list(map(size_of, program.avals))
    peaks: list[int] = []  # Of each body, without what is passed into it.
    for body in program.bodies:
        sizes, ends = [by_aval[aval] for aval in body.avals], last_reads(body)
        freed = [0] * (len(body.operations) + 1)
        live = most = 0
        for position, operation in enumerate(body.operations):
            results = body.results_of(position)
            made = sum(sizes[value] for value in results)
            calls = program.operations[operation].calls
            copies = [1 if is_per_device else call.shards or 1 for call in calls]
            inner = max(
                (peaks[it.body] * n for it, n in zip(calls, copies, strict=True)), default=0
            )
            is_loop = any(call.kind == "loop" for call in calls)
            most = max(most, live + (made + inner if is_loop else max(made, inner)))
            for value in results:
                freed[max(ends[value], position)] += sizes[value]
            live += made - freed[position]
        peaks.append(most)
    return peaks[-1]


def _free_on(device: Any) -> int | None:
    """None for a CPU, whose memory is the host's."""
    figures = device.memory_stats() or {}
    return figures["bytes_limit"] - figures["bytes_in_use"] if "bytes_limit" in figures else None


def _free_on_host() -> int:
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    # Linux also tells what other processes leave, and what a container may have.
    with suppress(OSError):
        if found := re.search(r"MemAvailable:\s*(\d+) kB", Path("/proc/meminfo").read_text()):
            limits.append(int(found[1]) * 1024)
    with suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limits)
