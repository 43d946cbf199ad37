"""Opening a printed jaxpr, HLO and a profile, and making them in a process of their own."""

import json
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.measures import LONG, ROOT, SIZE, memory
from tests.terminal import COMMAND, Terminal


def made(kind, size, directory):
    """The file, and the seconds of the `str` or the compile that made it."""
    path = Path(directory, f"{kind}{size}")
    command = [sys.executable, "-m", "benchmarks.files", kind, str(size), path]
    return path, json.loads(subprocess.check_output(command, cwd=ROOT, stderr=subprocess.DEVNULL))


def opening(path, sign):
    """The seconds until it is browsable, and the peak of the memory."""
    with Terminal([*COMMAND, path], *SIZE, ROOT) as terminal:
        return terminal.wait_for(sign, LONG) - terminal.started, memory(terminal, "VmHWM")


def _write(kind, size, path):
    import jax

    from tests.programs import models

    function, args = models.gpt(size) if kind == "hlo" else models.unrolled(size)
    if kind == "profile":  # Its size is the number of calls, of some tens of kernels each.
        function, args = models.gpt(1, 24, 64, 8)
        args = jax.tree.map(lambda it: jax.numpy.ones(it.shape, it.dtype), args)
        compiled = jax.jit(function).lower(*args).compile()
        with jax.profiler.trace(path):
            for _ in range(size):
                jax.block_until_ready(compiled(*args))
        return 0
    traced = jax.jit(function).trace(*args)
    lowered, start = traced.lower() if kind == "hlo" else None, time.perf_counter()
    result = lowered.compile() if lowered else str(traced.jaxpr)
    seconds = time.perf_counter() - start
    path.write_text(result.as_text() if lowered else result)
    return seconds


if __name__ == "__main__":
    print(_write(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3])))
