"""Makes each function of our bookkeeping raise in turn, while a small script runs.

It prints how many there were. It has a process to itself, since it leaves hooks half installed.
"""

import io
import os
import sys
from contextlib import ExitStack

import jax
import jax.numpy as jnp
import numpy as np

import jaxpr_tui
from jaxpr_tui.protocol.job import Job, Script
from jaxpr_tui.protocol.outbox import Outbox
from jaxpr_tui.tracing.scripts.running import ScriptRun

PACKAGE = os.path.dirname(jaxpr_tui.__file__)
# These stand in for JAX's own functions, and their guards are what is being tested.
WRAPPERS = {"observed", "watched", "recording_bind", "recording_init", "looking", "_look"}
WRAPPERS |= {"drop_own_frames", "_on_event", "recording_end", "recording_linearize"}
WRAPPERS |= {"noting_call", "recording_backward", "NotingRule.__call__", "RuleCalls._note"}


class Injected(Exception):
    pass


def script():
    """It only traces, which is where the hooks are, and returns all that it saw."""
    table = np.ones(40, np.float32)
    halved = jax.custom_vjp(lambda x: x)
    halved.defvjp(lambda x: (x, None), lambda _, g: (jax.lax.neg(g),))

    def step(state, act):
        x = jax.grad(lambda x: jax.lax.reduce_sum(halved(act(x)), (0,)))(state["x"])
        return jax.pure_callback(np.sin, x, halved(x)), table

    seen, jitted = [], jax.jit(step, static_argnums=1)
    for size in (2, 3):
        traced = jitted.trace({"x": jax.ShapeDtypeStruct((size,), jnp.float32)}, jax.lax.sin)
        seen.append([str(equation.primitive) for equation in traced.jaxpr.eqns])

    def mismatched(x):
        return jax.lax.scan(lambda c, _: (c[None], None), x, length=2)

    try:
        jax.jit(mismatched).trace(np.float32(1))
    except TypeError as error:
        seen.append(str(error))
    return seen


def under_run(profile):
    run = ScriptRun(Job(Script("script.py")), Outbox(io.BytesIO()), sys.exit)
    with ExitStack() as stack:
        stack.enter_context(run.watching())
        sys.setprofile(profile)
        stack.callback(sys.setprofile, None)
        return script(), len(run.kept)


def main():
    steps = {}

    def collect(frame, event, _):
        code = frame.f_code
        if event == "call" and code.co_filename.startswith(PACKAGE):
            steps.setdefault(code)

    expected = script()
    assert under_run(collect) == (expected, 3)
    count = 0
    for step in steps:
        if WRAPPERS & {step.co_name, step.co_qualname} or step.co_name.startswith("<"):
            continue

        def inject(frame, event, _, step=step):
            if event == "call" and frame.f_code is step:
                raise Injected(step.co_name)

        assert under_run(inject)[0] == expected, step
        count += 1
    print(count)


if __name__ == "__main__":
    main()
