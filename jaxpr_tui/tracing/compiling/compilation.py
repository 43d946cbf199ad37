"""One compile of a program, with what XLA writes down while it works."""

from __future__ import annotations

import tempfile
import threading
import time
import warnings
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any, NamedTuple

import jax

from jaxpr_tui.program.errors import user_error
from jaxpr_tui.program.threads import Cancelled
from jaxpr_tui.tracing import collector
from jaxpr_tui.tracing.compiling import hlo_text, lowering
from jaxpr_tui.tracing.compiling.linking import Linked
from jaxpr_tui.tracing.failures import explained
from jaxpr_tui.tracing.kept_trace import KeptTrace

_OWN_OPTION = "compiler option "
_SHARDING_PASSES = "shardy|sharding-propagation"
_TICK = 0.05  # Seconds.
_STACK_BYTES = 64 << 20


class Compiled(NamedTuple):
    executable: Any
    assignment: bytes  # A proto that holds the buffer assignment. Empty if XLA wrote none.
    propagated: str  # The HLO just after the shardings were chosen, if there are any.
    seconds: float


class Compilation(NamedTuple):
    compiled: Compiled
    linked: Linked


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
        compiled = _awaited(kept, report, change, f"compile {name}")
        report("Linking the HLO to the equations")
        with collector.paused():
            module = hlo_text.read(compiled.executable.as_text())
            linked = Linked(module, kept.program, lowering.first_argument(kept))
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


def _awaited(
    kept: KeptTrace, report: Callable[[str], None], change: lowering.Change | None, key: str
) -> Compiled:
    """XLA cannot be interrupted. It works in a thread, which a later question can take up again."""
    if (future := kept.memory.get(key)) is None:
        report("Lowering")
        with kept.as_traced(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Some donated buffers")  # The report says which.
            lowered = lowering.lowered(kept, is_for_xla=True, change=change)
        future = Future()
        usual = threading.stack_size(_STACK_BYTES)
        threading.Thread(target=_fulfil, args=(future, kept, lowered), daemon=True).start()
        threading.stack_size(usual)
        kept.memory[key] = future
    started, told = time.monotonic(), -1
    try:
        while not future.done():
            if told < (seconds := int(time.monotonic() - started)):
                told = seconds
                report(f"Compiling for {jax.default_backend()}: {seconds} s")
            time.sleep(_TICK)
    except Cancelled:
        # A process that can be replaced is held up, so that it is ended and XLA with it.
        while kept.is_replaceable and not future.done():
            _sleep_through_cancels()
        raise
    del kept.memory[key]
    compiled: Compiled = future.result()
    return compiled


def _sleep_through_cancels() -> None:
    try:
        time.sleep(_TICK)
    except Cancelled:
        return


def _fulfil(future: Future[Compiled], kept: KeptTrace, lowered: Any) -> None:
    try:
        future.set_result(_compiled(kept, lowered))
    except BaseException as error:  # The thread that waits raises it.
        future.set_exception(error)


def _compiled(kept: KeptTrace, lowered: Any) -> Compiled:
    named = (pair for pair in kept.trace.options if pair[0].startswith(_OWN_OPTION))
    options = {name.removeprefix(_OWN_OPTION): value for name, value in named}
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
    return Compiled(executable, assignment, propagated.decode(errors="replace"), seconds)
