"""A run against the jitted function and NumPy, and what it may not do."""

import json
import math
import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import io_callback

from jaxpr_tui.features.values.analysis.computed import computed
from jaxpr_tui.features.values.child import measuring
from jaxpr_tui.features.values.child.statistics import Statistics, summary_of
from jaxpr_tui.output import as_json
from jaxpr_tui.program.errors import UserError
from jaxpr_tui.protocol.messages import RunOptions
from jaxpr_tui.tracing.interpreter import fitting
from jaxpr_tui.tracing.interpreter.inputs import Inputs
from jaxpr_tui.tracing.interpreter.interpreter import Interpreter
from jaxpr_tui.tracing.interpreter.runnable import Runnable
from jaxpr_tui.tracing.interpreter.spaces import Space
from jaxpr_tui.tracing.interpreter.steps import BetweenRuns
from tests.helpers import JAX, cli, cli_json, f32, kept, ran, recent_jax, traced, write
from tests.programs.zoo import CASES
from tests.random_programs import WIDTH, random_function

CANNOT_RUN = {"custom_lin": "custom_lin", "symbolic_dims": "symbolic size"}


def stepped(function, *args):
    trace = kept(function, *args)
    shared = BetweenRuns(Space(Runnable(trace.bodies()[-1], allows_effects=True)))
    interpreter = Interpreter(trace.program, trace.bodies(), shared, [Statistics()], lambda _: None)
    return interpreter.run(Inputs(trace, RunOptions()).arrays())


def check_reading(reading, array):
    numbers = np.abs(array) if array.dtype.kind == "c" else array.astype(np.float64)
    finite = numbers[np.isfinite(numbers)]
    counts = numbers.size, np.isnan(numbers).sum(), np.isinf(numbers).sum(), (numbers == 0).sum()
    assert (reading.size, reading.nans, reading.infs, reading.zeros) == counts
    expected = [finite.min(), finite.max(), finite.mean()] if finite.size else [math.nan] * 3
    np.testing.assert_allclose([reading.low, reading.high, reading.mean], expected, 1e-6, 1e-12)


def check_against_jit(function, *args):
    pairs = zip(stepped(function, *args), jax.tree.leaves(jax.jit(function)(*args)), strict=True)
    for cell, expected in pairs:
        if jnp.issubdtype(getattr(expected, "dtype", bool), jax.dtypes.prng_key):
            assert (jax.random.key_data(cell.array) == jax.random.key_data(expected)).all()
        elif summary_of(cell):
            ours = np.asarray(cell.array)
            np.testing.assert_allclose(ours.astype(complex), np.asarray(expected), 2e-4, 1e-5)
            check_reading(summary_of(cell).reading, ours)
        else:
            assert getattr(expected, "dtype", jax.dtypes.float0) == jax.dtypes.float0


@pytest.mark.parametrize("name", CASES)
def test_the_zoo_gives_what_it_gives_jitted(name):
    try:
        function, args = CASES[name]()
        jax.make_jaxpr(function, return_shape=True)(*args)
        if JAX < (0, 12) and name not in CANNOT_RUN:
            jax.jit(function)(*args)
    except Exception:
        if JAX >= (0, 12):
            raise
        pytest.skip("this JAX cannot run it")
    if name in CANNOT_RUN:
        with pytest.raises(UserError, match=CANNOT_RUN[name]):
            ran(function, *args)
    else:
        check_against_jit(function, *args)


@pytest.mark.parametrize("seed", range(12))
def test_a_random_program_gives_what_it_gives_jitted(seed):
    choose = random.Random(seed)
    check_against_jit(random_function(seed), *(np.float32(choose.gauss()) for _ in range(WIDTH)))


@pytest.mark.parametrize("reverse", [False, True])
def test_a_long_scan_gives_what_it_gives_jitted(reverse):
    def step(carry, x):
        total, key = carry
        return (0.5 * total + x, jax.random.split(key)[0]), total * x

    def run(key, xs):
        return lax.scan(step, (jnp.zeros(2), key), xs, reverse=reverse)

    check_against_jit(run, jax.random.key(0), np.linspace(0, 1, 10_000, dtype="f").reshape(-1, 2))


def test_a_long_while_under_vmap_gives_what_it_gives_jitted():
    def count(limit):
        return lax.while_loop(lambda s: s[0] < limit, lambda s: (s[0] + 1, s[1] + s[0]), (0, 0))

    check_against_jit(jax.vmap(count), np.array([0, 7, 3000], np.int32))


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16", "int8", "uint32", "complex64"])
def test_statistics_are_numpys_across_the_pieces_of_a_large_array(dtype):
    array = (np.random.default_rng(0).normal(size=600_000) * 9).clip(-99).astype(jnp.dtype(dtype))
    if "int" not in dtype:
        array[[5, 300_000, 599_999]] = [np.nan, np.inf, -np.inf]
    check_reading(measuring.summarise(array).reading, array)


def test_the_histogram_is_numpys():
    array = np.random.default_rng(0).normal(size=1000)
    counts = np.histogram(array, 16)[0]
    expected = np.ceil(8 * counts / counts.max()).tolist()
    assert list(measuring.summarise(array).reading.histogram) == expected


def as_data(lens):
    return json.loads("".join(as_json.programs([lens])), parse_constant=pytest.fail)["programs"][0]


def test_json_has_the_statistics_of_the_finite_elements():
    data = as_data(ran(lambda x: jnp.log(x), jnp.array([1.0, 0.0, -1.0, math.e**2])))
    stats = data["equations"][0]["outputs"][0]["stats"]
    assert stats == pytest.approx({"min": 0, "max": 2, "mean": 1, "nan": 1, "inf": 1})
    assert (data["inputs_from"], data["call"]) == ("arguments", None)


@pytest.mark.parametrize("trip", [0, 3, 7777, 19_999])
def test_any_trip_of_any_loop_can_be_shown(trip):
    def outer(total, _):
        return lax.fori_loop(0, 3, lambda _, inner: inner + 1, total), None

    scan = (0, 0)
    lens = ran(lambda x: lax.scan(outer, x, length=20_000)[0], 0.0, iterations=((scan, trip),))
    assert as_data(lens)["equations"][0]["bodies"][0]["inputs"][0]["stats"]["min"] == 3 * trip
    loop = computed(lens).loops[0]
    assert (loop.trips, loop.shown, loop.sizes[0][-1]) == (20_000, trip, "6e+04")


# Inputs

MODULE = """
import jax
import jax.numpy as jnp
import numpy as np

def init(seed):
    return {"w": jnp.full(3, seed + 2.0), "b": jnp.arange(3.0)}

def f(x):
    return jax.tree.map(jnp.sum, x)

def g(x):
    return x.sum()

def g_args():
    return (jnp.arange(5.0),)

jitted = jax.jit(f, donate_argnums=0)
"""


def test_inputs_are_the_real_ones_wherever_they_exist(launch, tmp_path):
    write(tmp_path, "m.py", MODULE)
    np.save(tmp_path / "batch.npy", np.array([7, 8], np.float32))
    driver = launch("m.py:jitted", "jnp.arange(3.)", "--values", cwd=tmp_path)
    assert "[0 1 2]" in driver.text
    assert "made" not in driver.lines[1]
    assert "[7 8]" in driver.press("""a ctrl+u text:np.load(\\'batch.npy\\') enter""").text
    assert "[6 6 6]" in driver.press("a ctrl+u text:init(4) enter").text
    assert "made-up inputs, seed 0" in driver.press("a ctrl+u text:f32[3] enter").lines[1]
    assert "1 of 2 inputs made up" in driver.press("a ctrl+u text:(2.5,f32[3]*2) enter").lines[1]
    supplied = cli_json("m.py:g", "--values", cwd=tmp_path)["programs"][0]
    assert (supplied["inputs_from"], supplied["inputs"][0]["stats"]["max"]) == ("arguments", 4)


@recent_jax
def test_equinox_gets_its_real_arguments_too():
    import equinox as eqx

    function = eqx.filter_jit(lambda pair, n: pair[0] * n + pair[1])
    lens = ran(function, (jnp.float32(2), jnp.float32(5)), 3)
    assert as_data(lens)["equations"][-1]["outputs"][0]["stats"]["max"] == 11


def test_made_up_inputs_follow_the_seed_and_are_valid():
    def function(table, rows, key):
        return jnp.log(jnp.take(table, rows, axis=0)) + jax.random.uniform(key)

    types = f32(2, 50), jax.ShapeDtypeStruct((9,), np.int32), jax.eval_shape(jax.random.key, 0)
    first, again, other = (as_data(ran(function, *types, seed=seed)) for seed in (1, 1, 2))
    results = [data["equations"][-1]["outputs"][0]["stats"] for data in (first, again, other)]
    assert results[0] == results[1] != results[2]
    assert first["inputs_from"] == "made up"
    assert results[0]["nan"] == 0


def test_a_sharded_program_runs_on_its_mesh(tmp_path):
    source = """
    import jax
    import jax.numpy as jnp
    from jax.sharding import AxisType, NamedSharding, PartitionSpec as P

    auto = jax.make_mesh((4,), ("data",), axis_types=(AxisType.Auto,))
    explicit = jax.make_mesh((4,), ("data",), axis_types=(AxisType.Explicit,))

    def body(x):
        return jax.lax.psum(x * jax.lax.axis_index("data"), "data")

    def loop(x):
        return jax.lax.scan(lambda c, _: (jnp.sqrt(c + 7), c), x - 8, length=30_000)[0]

    def run(mesh, f):
        x = jax.device_put(jnp.arange(8.0), NamedSharding(mesh, P("data")))
        mapped = jax.shard_map(body, mesh=mesh, in_specs=P("data"), out_specs=P())
        return jax.jit(lambda x: (f(x), mapped(x)))(x)

    run(auto, jnp.cumsum)
    with (getattr(jax.sharding, "use_mesh", None) or jax.set_mesh)(explicit):
        run(explicit, loop)
    """
    write(tmp_path, "s.py", source)
    for name in ("<lambda>", "<lambda>#2"):
        words = "run", "--devices", 4, "--stop-at", name, "--values", "--json", "s.py"
        program = json.loads(cli(*words, cwd=tmp_path).stdout)["programs"][-1]
        stats = program["equations"][-1]["bodies"][0]["equations"][-1]["outputs"][0]["stats"]
        assert (stats["min"], stats["max"], program["inputs_from"]) == (28, 34, "arguments")
    assert program["equations"][1]["outputs"][0]["stats"]["nan"] == 1


# Safety


def test_nothing_is_donated():
    x = jnp.arange(3.0)
    ran(jax.jit(lambda x: jax.jit(jnp.negative, donate_argnums=0)(x), donate_argnums=0), x)
    assert x.tolist() == [0, 1, 2]


@pytest.mark.skipif(not hasattr(jax, "new_ref"), reason="needs Refs")
def test_refs_are_copied():
    given, captured = jax.new_ref(jnp.ones(2)), jax.new_ref(jnp.ones(2))

    def function(ref):
        ref[...] += 1
        captured[...] = ref[...] * 3
        return captured[...]

    lens = ran(function, given, checks_compiled=True)
    assert as_data(lens)["equations"][-1]["outputs"][0]["stats"]["max"] == 6
    assert given[...].tolist() == captured[...].tolist() == [1, 1]


def test_effects_without_results_are_skipped_even_in_compiled_trips(capfd):
    calls = []

    def step(total, _):
        jax.debug.print("printed {}", total, ordered=True)
        lax.cond(total > 0, lambda: jax.debug.callback(calls.append, total), lambda: None)
        io_callback(calls.append, None, total)
        return total + 1, None

    lens = ran(lambda x: lax.scan(step, x, length=5000)[0], 0.0, checks_compiled=True)
    jax.effects_barrier()
    assert as_data(lens)["equations"][-1]["outputs"][0]["stats"]["max"] == 5000
    assert (calls, capfd.readouterr().out) == ([], "")


def test_a_program_that_will_not_fit_is_refused_with_the_estimate():
    with pytest.raises(UserError, match=r"about 12\.0 TiB, and .* is free"):
        ran(lambda x: jnp.sin(jnp.cos(jnp.exp(x))).sum(), f32(1 << 20, 1 << 20))


def test_the_estimate_counts_what_is_live_inside_a_body():
    inner = jax.jit(lambda x: jnp.tile(x, 10).sum())
    assert fitting.peak(traced(lambda x: inner(x), f32(100))) >= 400 + 4000


def test_a_failing_callback_is_shown_on_its_line():
    def fail(x):
        raise ValueError("not today")

    with pytest.raises(UserError, match=r"(?s)cannot run this pure_callback.*test_values\.py"):
        ran(lambda x: jax.pure_callback(fail, x, x), jnp.ones(2))


def test_the_users_checks_do_not_stop_a_run():
    with jax.debug_nans(True):
        trace = kept(jnp.log, np.float32(-1))
    assert ("jax_debug_nans", True) in trace.trace.config
    with jax.debug_nans(True):
        assert computed(ran(jnp.log, np.float32(-1))).findings() == [0]
