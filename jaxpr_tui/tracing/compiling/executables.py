"""Having XLA compile what has been lowered, and collecting what it writes down meanwhile."""

from __future__ import annotations

import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax

from jaxpr_tui.program.errors import user_error
from jaxpr_tui.tracing.kept.kept_trace import KeptTrace
from jaxpr_tui.tracing.user_code.failures import explained

_TERMS = (
    *("argument_size_in_bytes", "output_size_in_bytes"),
    *("temp_size_in_bytes", "alias_size_in_bytes"),
)
_SHARDING_PASSES = "shardy|sharding-propagation"
# What the user has asked of their own dumps applies to ours too, unless it is set back. An older
# XLA refuses an option that it does not know, so only those that have been named are.
_PLAIN_DUMP = {
    "xla_dump_hlo_module_re": ".*",
    "xla_dump_hlo_pipeline_re": ".*",
    "xla_dump_hlo_pass_re": "^$",
    "xla_dump_max_hlo_modules": -1,
    "xla_dump_hlo_as_long_text": True,
    **dict.fromkeys(("xla_dump_compress_protos", "xla_dump_hlo_to_subfolder"), False),
    **dict.fromkeys(("xla_dump_disable_metadata", "xla_dump_large_constants"), False),
    **dict.fromkeys(("xla_dump_hlo_as_dot", "xla_dump_hlo_as_html", "xla_dump_hlo_as_url"), False),
    **dict.fromkeys(("xla_dump_hlo_snapshots", "xla_dump_hlo_unoptimized_snapshots"), False),
    "xla_dump_include_timestamp": False,
}


class Executable(NamedTuple):
    executable: Any  # It cannot be called if it is for a described GPU.
    backend: str
    text: str
    figures: Any  # Those of `memory_analysis()`, or None.
    assignment: bytes  # A proto that holds the buffer assignment. Empty if XLA wrote none.
    propagated: str  # The HLO just after the shardings were chosen, if there are any.
    seconds: float
    # For a described GPU: its choice of kernels, the other's bytes, and the replaced calls.
    on_gpu: tuple[str, int, tuple[str, ...]] | None = None
    remarks: tuple[str, ...] = ()


def total_bytes(figures: Any, prefix: str = "") -> int:
    arguments, outputs, temporaries, aliased = (
        getattr(figures, prefix + term, 0) for term in _TERMS
    )
    return int(arguments + outputs + temporaries - aliased)


def executable_of(kept: KeptTrace, lowered: Any, options: dict[str, Any]) -> Executable:
    backend = backend_of(kept)
    if backend == "gpu" and jax.process_count() > 1:
        options["xla_gpu_shard_autotuning"] = False  # It would wait for the other ranks' parts.
    with kept.as_traced():
        try:
            return dumping(lowered.compile, options, backend)
        except Exception as error:
            raise refusal(error) from None


def refusal(error: Exception, target: str = "") -> Exception:
    return user_error(f"XLA cannot compile this program{target}: {explained(error)}")


def backend_of(kept: KeptTrace) -> str:
    """That of the devices on which its arguments lie, which need not be the default."""
    trace = kept.trace
    for place in (*trace.in_shardings, *trace.placements, *trace.out_shardings):
        is_abstract = isinstance(getattr(place, "mesh", None), jax.sharding.AbstractMesh)
        if isinstance(place, jax.sharding.Sharding) and not is_abstract:
            device: Any = next(iter(place.device_set))
            return str(device.platform)
    return jax.default_backend()


def dumping(
    build: Callable[[dict[str, Any]], Any], options: dict[str, Any], backend: str
) -> Executable:
    """`build` compiles with the options that it is given."""
    named = " ".join([os.environ.get("XLA_FLAGS", ""), *options])
    options = options | {name: plain for name, plain in _PLAIN_DUMP.items() if name in named}
    with tempfile.TemporaryDirectory(prefix="jaxpr-tui-") as directory:
        options |= {"xla_dump_to": directory, "xla_dump_hlo_as_proto": True}
        options["xla_dump_hlo_as_text"] = backend != "cpu" or jax.device_count() > 1
        if jax.device_count() > 1:
            options["xla_dump_hlo_pass_re"] = _SHARDING_PASSES
        started = time.perf_counter()
        executable = build(options)
        seconds = time.perf_counter() - started

        def dumped(*patterns: str) -> bytes:
            """XLA may have compiled small modules of its own on the way."""
            paths = [path for pattern in patterns for path in Path(directory).rglob(pattern)]
            return max(paths, key=lambda path: path.stat().st_size).read_bytes() if paths else b""

        propagated = dumped("*.after_shardy-xla.*.txt", "*.after_sharding-propagation.*.txt")
        assignment = dumped("*after_optimizations.hlo.pb")
        # The executable's own text leaves out the instruction inside each asynchronous wrapper.
        final = b"" if backend == "cpu" else dumped("*after_optimizations.txt")
    text = final.decode(errors="replace") or executable.as_text()
    figures, propagated_text = executable.memory_analysis(), propagated.decode(errors="replace")
    return Executable(executable, backend, text, figures, assignment, propagated_text, seconds)
