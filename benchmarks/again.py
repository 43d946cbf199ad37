"""How long it takes to see a program again: after a save, and after a restart."""

import os
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

from benchmarks.measures import LONG, ROOT, SIZE, browsable, timed
from jaxpr_tui.loading import last_trace
from tests.terminal import COMMAND, Terminal

_MODEL = """
import flax.linen as nn
import jax
import jax.numpy as jnp

class Model(nn.Module):
    @nn.compact
    def __call__(self, x):
        for _ in range(4):
            x = x + nn.Dense(64)(nn.gelu(nn.Dense(256)(nn.LayerNorm()(x))))
        return x{edit}

def loss(params, x):
    return Model().apply(params, x).mean()

step = jax.grad(loss)
x = jax.ShapeDtypeStruct((8, 64), jnp.float32)
step_args = jax.eval_shape(Model().init, jax.ShapeDtypeStruct((2,), jnp.uint32), x), x
if __name__ == "__main__":
    print(jax.make_jaxpr(step)(*step_args))
"""
_THINKING = 6  # Seconds between two saves.


def saves(directory, count):
    """For each save, the seconds to the new tree, and those of a process that prints its jaxpr."""
    path, pairs = Path(directory, "model.py"), []
    path.write_text(_MODEL.format(edit=""))
    with Terminal([*COMMAND, f"{path}:step", "--watch"], *SIZE, ROOT) as terminal:
        terminal.wait_for(" · JAX ", LONG)
        for number in range(count):
            time.sleep(_THINKING)
            peer = timed(subprocess.run, [sys.executable, path], capture_output=True, check=True)[0]
            path.write_text(_MODEL.format(edit=" + 1" * number + f" * 2  # {number}"))
            start = time.perf_counter()
            pairs.append((terminal.wait_for(f"# {number}", LONG) - start, peer))
    return pairs


def reopening(directory, name):
    """A function that opens the target with the cache, which is filled first."""
    variables = {last_trace.SWITCH: "", "XDG_CACHE_HOME": directory}

    def open_it():
        with mock.patch.dict(os.environ, variables):
            return browsable(name, " equations, ")

    with mock.patch.dict(os.environ, variables), Terminal([*COMMAND, name], *SIZE, ROOT) as it:
        it.wait_for(" · JAX ", LONG)
        while not list(last_trace.directory().glob("*.json")):
            time.sleep(0.1)
    return open_it
