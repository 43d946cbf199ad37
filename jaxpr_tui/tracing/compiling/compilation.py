"""One compile of a program, with what XLA writes down while it works."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax

from jaxpr_tui.program.errors import user_error
from jaxpr_tui.tracing.compiling import lowering
from jaxpr_tui.tracing.compiling.background import awaited
from jaxpr_tui.tracing.compiling.executables import Executable, backend_of, executable_of
from jaxpr_tui.tracing.compiling.for_a_gpu import for_described_gpu
from jaxpr_tui.tracing.kept.kept_trace import KeptTrace
from jaxpr_tui.tracing.user_code import collector
from jaxpr_tui.xla import hlo_text
from jaxpr_tui.xla.linking import LinkedModule


class Compilation(NamedTuple):
    compiled: Executable
    linked: LinkedModule


def compilation(
    kept: KeptTrace,
    report: Callable[[str], None],
    change: lowering.Change | None = None,
    name: str = "",
    options: dict[str, Any] | None = None,
) -> Compilation:
    """With `change` or `options` for XLA, it is another compile, and remembered under `name`."""
    if kept.trace.axes:
        raise user_error(
            "This is one shard's part of a program, which cannot be compiled without the others.",
            "Open the shard_map around it, with --devices.",
        )
    if (known := kept.memory.get(f"compilation {name}")) is None:
        compiled = _lowered_and_compiled(kept, report, change, name, options or {})
        report("Linking the HLO to the equations")
        with collector.paused():
            module = hlo_text.read(compiled.text)
            linked = LinkedModule(module, kept.program, lowering.first_argument(kept))
        known = kept.memory[f"compilation {name}"] = Compilation(compiled, linked)
    found: Compilation = known
    return found


def remarks(kept: KeptTrace) -> tuple[str, ...]:
    """Where the links cannot be trusted."""
    program = kept.program
    held = (
        program.operations[number].calls for body in program.bodies for number in body.operations
    )
    if (
        jax.__version_info__ >= (0, 8)
        or max(Counter(c.body for cs in held for c in cs).values(), default=0) < 2
    ):
        return ()
    return ("Before JAX 0.8, all calls of one jitted function are charged to the first of them.",)


def _lowered_and_compiled(
    kept: KeptTrace,
    report: Callable[[str], None],
    change: lowering.Change | None,
    name: str,
    options: dict[str, Any],
) -> Executable:
    def lower() -> Any:
        with kept.as_traced(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Some donated buffers")  # The report says which.
            return lowering.lowered(kept, is_for_xla=True, change=change)

    def compiling(seconds: int) -> str:
        return f"Compiling for {target}: {seconds} s"

    gpu = kept.program.described
    target, work = (gpu.title, for_described_gpu) if gpu else (backend_of(kept), executable_of)
    lowered, key = None, f"compile {name}"
    if key not in kept.memory:  # Otherwise a cancelled question has left XLA at work.
        lowered = awaited(kept, f"lower {name}", lower, lambda _: "Lowering", report)
    options = dict(kept.trace.compiler_options) | options
    return awaited(kept, key, partial(work, kept, lowered, options), compiling, report)
