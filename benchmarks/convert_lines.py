"""The seconds that it takes to convert the jaxpr of one function of so many lines."""

import gc
import runpy
import sys
import tempfile
import time
from pathlib import Path

import jax

from jaxpr_tui.tracing.convert.converter import convert
from jaxpr_tui.tracing.recording.tracers import Recorder
from jaxpr_tui.tracing.target.trace import trace


def seconds(path, lines):
    path.write_text("def f(x):\n" + "    x = x * 2.0 + 1.0\n" * lines + "    return x\n")
    recorder, argument = Recorder(), jax.ShapeDtypeStruct((3,), "float32")
    subject = trace(runpy.run_path(str(path))["f"], (argument,), {}, recorder)
    gc.disable()  # As in the tracing process.
    start = time.perf_counter()
    convert(subject, recorder)
    return time.perf_counter() - start


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        seconds(Path(directory, "first.py"), 1)  # What is done once would flatter the ratio.
        print(seconds(Path(directory, "long.py"), int(sys.argv[1])))
