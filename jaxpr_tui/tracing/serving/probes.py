"""The tiny programs on which each ability proves itself. See `jax_compat/self_checks.py`."""

from __future__ import annotations

import io
import json
import sys
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import io_callback

from jaxpr_tui.extension.installed import QUESTIONS
from jaxpr_tui.program.model import Program
from jaxpr_tui.protocol.job import Job, Script
from jaxpr_tui.protocol.messages import RunOptions
from jaxpr_tui.protocol.outbox import Outbox
from jaxpr_tui.tracing.convert.converter import convert
from jaxpr_tui.tracing.interpreter.effects import Effects
from jaxpr_tui.tracing.jax_compat import self_checks
from jaxpr_tui.tracing.kept.kept_trace import KeptTrace
from jaxpr_tui.tracing.python import code_owners
from jaxpr_tui.tracing.recording.tracers import Recorder
from jaxpr_tui.tracing.scripts.running import ScriptRun
from jaxpr_tui.tracing.target.trace import trace

_X = np.ones(2, np.float32)


def _kept(function: Callable[..., Any], *args: Any) -> KeptTrace:
    recorder = Recorder()
    traced = trace(function, args, {}, recorder)
    program, bodies = convert(traced, recorder)
    return KeptTrace(program, traced, bodies, True, recorder.rule_calls.within(bodies))


def _loss(used: Any, cut: Any) -> Any:
    with jax.named_scope("layer"):
        hidden = jnp.sin(used)
    jnp.exp(hidden)
    return jnp.sum(hidden * jnp.floor(cut))


@cache
def _gradient() -> Program:
    return _kept(jax.grad(_loss, (0, 1)), _X, _X).program


def _lines() -> bool:
    program = _gradient()
    functions = {it.function for it in program.frames if not program.files[it.file].library}
    return functions == {_loss.__name__}


def _scopes() -> bool:
    found = {(scope.names, scope.backward) for scope in _gradient().scopes}
    return {(("layer",), False), (("layer",), True)} <= found


def _names() -> bool:
    return ("hidden",) in _gradient().python_names


def _tracers() -> bool:
    program = _kept(jax.vmap(jax.grad(jax.lax.sin)), _X).program
    stacks = [[layer.transform for layer in stack] for stack in program.tracer_stacks]
    return any(stack[:2] == ["grad", "vmap"] and len(stack) == 3 for stack in stacks)


def _gradients() -> bool:
    top = _gradient().bodies[-1]
    return (list(top.differentiated), list(top.without_gradient)) == ([0, 1], [1]) and bool(
        top.cuts
    )


def _dead_code() -> bool:
    program = _kept(lambda x: (jax.lax.sin(x), jax.lax.cos(x))[0], _X).program
    return program.pruning is not None and list(program.prunings[program.pruning].dead) == [1]


def _failed_traces() -> bool:
    program = _kept(lambda x: int(jax.lax.sin(x)), _X).program
    return program.failure is not None and len(program.bodies[-1].operations) == 1


def _roundings() -> bool:
    program = _kept(lambda x: x + 1e-8 + jnp.asarray(0.9999, x.dtype), np.float16(1)).program
    return [(it.written, it.result) for it in program.roundings] == [("1e-08", 0), ("0.9999", 1)]


def _effects() -> bool:
    def function(x: Any) -> Any:
        jax.debug.print("{}", x)
        io_callback(print, None, x)
        return io_callback(np.negative, x, x)

    effects = Effects(_kept(function, _X).bodies()[-1])
    return (len(effects.left_out), len(effects.needed)) == (2, 1)


@cache
def _watched_script() -> ScriptRun:
    """Of each function, only the last call gives a NaN."""
    run = ScriptRun(Job(Script("", seeks_nan=True)), Outbox(io.BytesIO()), lambda _: sys.exit(1))
    with run.watching():
        step = jax.jit(lambda x: jax.jit(lambda y: jax.lax.log(y))(x))
        ahead = jax.jit(lambda x: jax.lax.sqrt(x)).lower(_X).compile()
        for x in (_X, _X, -_X):
            step(x), ahead(x)
        for x in (_X, _X, -_X):
            jax.lax.rsqrt(x)
    return run


def _programs_of_a_script() -> bool:
    return len(_watched_script().kept) == 2


def _calls_of_a_script() -> bool:
    run = _watched_script()
    calls = [kept.call and (kept.call.number, kept.call.gave_nan) for kept in run.kept]
    return calls == [(3, True), (3, True)] and len(run.unchecked()) >= 1


_PROBES = (
    *(_lines, _scopes, _names, _tracers, _gradients, _dead_code, _failed_traces),
    *(_roundings, _effects, _programs_of_a_script, _calls_of_a_script),
)


def _ask(function: Callable[..., Any], *args: Any, kind: str) -> Any:
    question = QUESTIONS[kind]
    request = question.request() if question.request else None
    return question.answer(_kept(function, *args), request, RunOptions(), lambda _: None)


def main(subject: str) -> None:
    """Prints why each probe that has failed did so."""
    self_checks.is_probing = True
    code_owners.claim(__file__)
    probes: dict[str, Callable[[], object]]
    if subject == self_checks.RECORDING:
        probes = dict(zip(self_checks.ABILITIES, _PROBES, strict=True))
    else:
        probes = {subject: partial(QUESTIONS[subject].self_check, _ask)}
    failures = {}
    for name, probe in probes.items():
        try:
            if not probe():
                failures[name] = "its self-check gave a wrong answer"
        except Exception as error:  # Whatever has changed in JAX may raise anything.
            failures[name] = f"its self-check raised {type(error).__name__}"
    print(json.dumps(failures))
