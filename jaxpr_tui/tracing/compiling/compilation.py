"""One compile of a program, with what XLA writes down while it works."""

from __future__ import annotations

import tempfile
import time
import warnings
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax

from jaxpr_tui.program.errors import user_error
from jaxpr_tui.tracing.compiling import lowering
from jaxpr_tui.tracing.compiling.background import awaited
from jaxpr_tui.tracing.kept.kept_trace import KeptTrace
from jaxpr_tui.tracing.user_code import collector
from jaxpr_tui.tracing.user_code.failures import explained
from jaxpr_tui.xla import hlo_text
from jaxpr_tui.xla.linking import LinkedModule

_SHARDING_PASSES = "shardy|sharding-propagation"


class Executable(NamedTuple):
    executable: Any
    assignment: bytes  # A proto that holds the buffer assignment. Empty if XLA wrote none.
    propagated: str  # The HLO just after the shardings were chosen, if there are any.
    seconds: float


class Compilation(NamedTuple):
    compiled: Executable
    linked: LinkedModule


def compilation(
    kept: KeptTrace,
    report: Callable[[str], None],
    change: lowering.Change | None = None,
    name: str = "",
) -> Compilation:
    """With `change`, it is of a changed program, which is remembered under `name`."""
    if kept.trace.axes:
        raise user_error(
            "This is one shard's part of a program, which cannot be compiled without the others.",
            "Open the shard_map around it, with --devices.",
        )
    if (known := kept.memory.get(f"compilation {name}")) is None:
        compiled = _lowered_and_compiled(kept, report, change, name)
        report("Linking the HLO to the equations")
        with collector.paused():
            module = hlo_text.read(compiled.executable.as_text())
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
    kept: KeptTrace, report: Callable[[str], None], change: lowering.Change | None, name: str
) -> Executable:
    def lower() -> Any:
        with kept.as_traced(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Some donated buffers")  # The report says which.
            return lowering.lowered(kept, is_for_xla=True, change=change)

    def compiling(seconds: int) -> str:
        return f"Compiling for {jax.default_backend()}: {seconds} s"

    lowered, key = None, f"compile {name}"
    if key not in kept.memory:  # Otherwise a cancelled question has left XLA at work.
        lowered = awaited(kept, f"lower {name}", lower, lambda _: "Lowering", report)
    return awaited(kept, key, partial(_compiled, kept, lowered), compiling, report)


def _compiled(kept: KeptTrace, lowered: Any) -> Executable:
    options = dict(kept.trace.compiler_options)
    with tempfile.TemporaryDirectory(prefix="jaxpr-tui-") as directory, kept.as_traced():
        options |= {"xla_dump_to": directory, "xla_dump_hlo_as_proto": True}
        if jax.device_count() > 1:
            options |= {"xla_dump_hlo_as_text": True, "xla_dump_hlo_pass_re": _SHARDING_PASSES}
        started = time.perf_counter()
        try:
            executable = lowered.compile(compiler_options=options)
        except Exception as error:
            raise user_error(f"XLA cannot compile this program: {explained(error)}") from None
        seconds = time.perf_counter() - started

        def dumped(*patterns: str) -> bytes:
            """XLA may have compiled small modules of its own on the way."""
            paths = [path for pattern in patterns for path in Path(directory).glob(pattern)]
            return max(paths, key=lambda path: path.stat().st_size).read_bytes() if paths else b""

        propagated = dumped("*.after_shardy-xla.*.txt", "*.after_sharding-propagation.*.txt")
        assignment = dumped("*after_optimizations.hlo.pb")
    return Executable(executable, assignment, propagated.decode(errors="replace"), seconds)
