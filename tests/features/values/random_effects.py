"""Seeded random programs with keys, Refs, a mesh and effects, in scan, while, cond and remat.

Run as a module on several devices, it checks each seed that it is given against `jax.jit`.
"""

import contextlib
import io
import random
import sys

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental import io_callback
from jax.sharding import AxisType

from jaxpr_tui.features.values.child.blame import Blame
from jaxpr_tui.features.values.child.statistics import Statistics
from jaxpr_tui.program.errors import NeedsConsent
from jaxpr_tui.protocol.messages import RunOptions
from jaxpr_tui.tracing.interpreter.inputs import Inputs
from jaxpr_tui.tracing.interpreter.interpreter import Interpreter
from jaxpr_tui.tracing.interpreter.spaces import Space
from jaxpr_tui.tracing.interpreter.steps import BetweenRuns
from jaxpr_tui.tracing.interpreter.whole_runs import compiled_outputs, runnable_for, running
from tests.helpers import kept

SIZE = 8
SCALAR = jax.ShapeDtypeStruct((), jnp.float32)
LEAVES = [
    "sin",
    "draw",
    "fold",
    "shard",
    "write",
    "read",
    "scratch",
    "print",
    "log",
    "save",
    "unread",
    "fetch",
    "pure",
]
NESTS = ["scan", "long_scan", "scan_of_keys", "while", "cond", "remat", "grad", "jit"]
# JAX differentiates none of these, and `remat` takes no io_callback.
NOT_DIFFERENTIABLE = {"write", "read", "scratch", "save", "unread", "fetch", "pure", "while"}


class Maker:
    """Its functions go from an array and a key to the same, and may use a Ref."""

    def __init__(self, seed):
        self.choose = random.Random(seed)
        self.calls, self.kinds = [], set()
        kind = self.choose.choice([None, AxisType.Auto, AxisType.Explicit])
        self.mesh = kind and jax.make_mesh((jax.device_count(),), ("d",), axis_types=(kind,))

    def function(self, depth, banned=frozenset()):
        steps = [self.step(depth, banned) for _ in range(self.choose.randint(2, 3))]

        def function(x, key, ref):
            for step in steps:
                x, key = step(x, key, ref)
            return x, key

        return function

    def step(self, depth, banned):
        kinds = NESTS if depth and self.choose.random() < 0.6 else LEAVES
        kind = self.choose.choice([it for it in kinds if it not in banned])
        self.kinds.add(kind)
        if kind in LEAVES:
            return lambda x, key, ref: self.leaf(kind, x, key, ref)
        if kind in ("remat", "grad"):
            banned |= NOT_DIFFERENTIABLE
        if kind == "long_scan":  # Loops inside it would make a case take minutes.
            depth = 1
        inner, flag = self.function(depth - 1, banned), self.choose.random() < 0.5
        return lambda x, key, ref: nested(kind, lambda x, key: inner(x, key, ref), flag, x, key)

    def noting(self, kind, result=None):
        return lambda total: self.calls.append(kind) or result

    def leaf(self, kind, x, key, ref):
        total = x.sum()
        if kind == "sin":
            x = jnp.sin(x) + 0.3 * x
        elif kind == "draw":
            key, fresh = jax.random.split(key)
            x = 0.5 * x + jax.random.uniform(fresh, (SIZE,))
        elif kind == "fold":
            key = jax.random.fold_in(key, 7)
        elif kind == "shard" and self.mesh:
            x = jax.shard_map(centred, in_specs=jax.P("d"), out_specs=jax.P("d"))(x)
        elif kind == "write":
            ref[...] = 0.5 * ref[...] + jnp.tanh(total)
        elif kind == "read":
            x = 0.5 * (x + ref[...])
        elif kind == "scratch":
            scratch = jax.new_ref(x)
            scratch[...] *= 0.5
            x = scratch[...]
        elif kind == "print":
            jax.debug.print("{}", total)
        elif kind == "log":
            jax.debug.callback(self.noting(kind), total)
        elif kind == "save":
            io_callback(self.noting(kind), None, total)
        elif kind == "unread":
            io_callback(self.noting(kind, np.float32(0)), SCALAR, total)
        elif kind == "fetch":
            x = 0.5 * x + io_callback(self.noting(kind, np.float32(0.25)), SCALAR, total)
        elif kind == "pure":
            x = 0.5 * x + jax.pure_callback(np.tanh, SCALAR, total)
        return x, key


def centred(shard):
    return shard - 0.5 * lax.pmean(shard, "d")


def nested(kind, inner, flag, x, key):
    if kind in ("scan", "long_scan"):
        length = 3 if kind == "scan" else 150
        return lax.scan(lambda it, _: (inner(*it), None), (x, key), None, length, flag)[0]
    if kind == "scan_of_keys":
        x, keys = lax.scan(inner, x, jax.random.split(key, 3), reverse=flag)
        return x, keys[1]
    if kind == "while":
        start = 0, (x, key)
        return lax.while_loop(lambda it: it[0] < 2, lambda it: (it[0] + 1, inner(*it[1])), start)[1]
    if kind == "cond":
        return lax.cond((x.sum() > -99) == flag, inner, lambda x, key: (-x, key), x, key)
    if kind == "grad":

        def loss(x):
            y, after = jax.checkpoint(inner)(x, key)
            return y.sum(), after

        slope, after = jax.grad(loss, has_aux=True)(x)
        return 0.5 * x + jnp.tanh(slope), after
    return (jax.checkpoint if kind == "remat" else jax.jit)(inner)(x, key)


def numbers(array):
    is_key = jnp.issubdtype(array.dtype, jax.dtypes.prng_key)
    return np.asarray(jax.random.key_data(array) if is_key else array[...], np.float64)


def check(seed):
    """Returns the kinds of step that the program has."""
    maker = Maker(seed)
    function, printed = maker.function(depth=2), io.StringIO()
    with jax.set_mesh(maker.mesh) if maker.mesh else contextlib.nullcontext():
        x, key = jnp.linspace(0, 1, SIZE), jax.random.key(seed)
        x = jax.device_put(x, jax.P("d")) if maker.mesh else x
        ours, theirs = jax.new_ref(jnp.float32(1)), jax.new_ref(jnp.float32(1))
        trace = kept(jax.jit(function), x, key, ours)
        with contextlib.redirect_stdout(io.StringIO()):
            expected = [*map(numbers, jax.jit(function)(x, key, theirs)), numbers(theirs)]
            jax.effects_barrier()
    fetches = maker.calls.count("fetch")
    maker.calls.clear()

    with contextlib.redirect_stdout(printed):
        jaxpr, inputs = trace.bodies()[-1], Inputs(trace, RunOptions())
        try:
            runnable = runnable_for(jaxpr, inputs, RunOptions())
            assert "fetch" not in maker.kinds
        except NeedsConsent:
            assert "fetch" in maker.kinds
            runnable = runnable_for(jaxpr, inputs, RunOptions(allows_effects=True))
        shared, observers = BetweenRuns(Space(runnable)), [Statistics(), Blame()]
        with running(trace, inputs, runnable, lambda _: None) as arrays:
            run = Interpreter(trace.program, trace.bodies(), shared, observers, lambda _: None).run
            stepped = [numbers(value.array) for value in run(arrays)]
        jax.effects_barrier()
        assert maker.calls == ["fetch"] * fetches
        compiled = compiled_outputs(trace, inputs, runnable, lambda _: None)
        jax.effects_barrier()

    assert set(maker.calls) <= {"fetch"}
    assert not printed.getvalue()
    assert ours[...] == 1
    assert len(stepped) == (3 if "write" in maker.kinds else 2)
    for found, wanted in [*zip(stepped, expected, strict=False), (compiled[0], expected[0])]:
        np.testing.assert_allclose(found, wanted, rtol=0, atol=1e-3)
    return maker.kinds | {str(maker.mesh and maker.mesh.axis_types[0].name)}


if __name__ == "__main__":
    kinds = set()
    for seed in map(int, sys.argv[1:]):
        print("seed", seed, file=sys.stderr)
        kinds |= check(seed)
    print(*sorted(kinds))
