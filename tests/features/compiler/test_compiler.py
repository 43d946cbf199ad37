"""Buffers, collectives, donation and time, against what XLA says of the user's own jit."""

import json
import math
import os
import re
import subprocess
import sys
import time
from collections import Counter

import jax
import jax.numpy as jnp
import pytest
from jax import lax

from jaxpr_tui.features.compiler.analysis.compiled import compiled
from jaxpr_tui.features.compiler.child import meshes
from jaxpr_tui.output import as_json
from jaxpr_tui.program import attachments
from jaxpr_tui.program.errors import UserError
from jaxpr_tui.program.model import Mesh
from tests.cases import compiled as cases
from tests.helpers import (
    JAX,
    ROOT,
    answered,
    cli,
    f32,
    kept,
    line_of,
    marked_line,
    ran,
    recent_jax,
    write,
)
from tests.programs import models

profiling = pytest.mark.skipif(JAX < (0, 8), reason="the profiler gives no events")


def report(kind, function, *args):
    lens = ran(function, *args, kind="time" if kind == "time" else "hlo")
    return json.loads(as_json.report(kind, lens))


@pytest.mark.parametrize("donate", [False, True])
@pytest.mark.parametrize("remat", [False, True])
def test_the_total_is_xlas_and_the_rows_add_up(remat, donate):
    function, args = cases.training(remat, donate, scanned=remat)
    figures = function.lower(*args).compile().memory_analysis()
    sizes = [getattr(figures, f"{it}_size_in_bytes") for it in ("argument", "output", "temp")]
    found = report("buffers", function, *args)
    assert (figures.alias_size_in_bytes > 0) == donate
    assert found["total"] == sum(sizes) - figures.alias_size_in_bytes
    assert found["total"] == sum(row["bytes"] for row in found["rows"])
    by_role = Counter()
    for row in found["rows"]:
        by_role[row["role"]] += row["bytes"]
    assert by_role["argument"] == sizes[0]
    assert by_role["output"] <= sizes[1] - figures.alias_size_in_bytes
    assert 0.95 * sizes[2] <= by_role["temporary"] <= sizes[2]  # The rest is alignment.
    inputs = {row["input"]: row["bytes"] for row in found["rows"] if row["input"]}
    assert inputs == {"ws": 2 * 24_576, "x": 32_768}


@recent_jax
@pytest.mark.parametrize("model", ["gpt(2)", "flax_linen()"])
def test_a_real_models_temporaries_lead_to_its_lines_and_its_products_to_kernels(model):
    function, args = eval(model, vars(models))
    lens = ran(function, *args, kind="hlo")
    found, flat = json.loads(as_json.report("buffers", lens)), lens.flat
    rows = [row for row in found["rows"] if row["role"] == "temporary"]
    named = sum(row["bytes"] for row in rows if "models.py" in (row["source"] or ""))
    assert named >= 0.95 * found["temporaries"]
    products = [e for e in flat.all_equations if flat.operation(e).primitive == "dot_general"]
    assert len(products) > 30
    assert [e for e in products if lens.dead.live[e] and not compiled(lens).kernels_of(e)] == []


def test_a_product_keeps_its_kernel_under_its_neighbours_name():
    lens = ran(lambda a, b: jax.jit(jnp.transpose)(a @ b), f32(64, 32), f32(32, 16), kind="hlo")
    assert lens.flat.operation(0).primitive == "dot_general"
    assert compiled(lens).kernels_of(0)


def test_donation_says_why_not():
    function, args = cases.donated()
    found = report("donation", function, *args)
    rows = [(row["input"], row["bytes"], row["reused"], row["why"]) for row in found["rows"]]
    assert rows == [
        ("state['m']", 2**19, False, "no result is bf16"),
        ("state['w']", 2**20, True, None),
    ]
    assert found["total"] == 2**19


@pytest.mark.parametrize(
    ("function", "size", "why"),
    [
        (lambda a, b: a + b, 4, "other donated inputs have taken"),
        (lambda a, b: (a + 1, b[0]), 5, "no f32 result has its shape"),
        (lambda a, b: a + 1, 4, "nothing reads it"),
    ],
)
def test_the_other_reasons_against_reuse(function, size, why):
    jitted = jax.jit(function, donate_argnums=(0, 1))
    unused, reused = report("donation", jitted, f32(4), f32(size))["rows"]
    assert (unused["reused"], reused["reused"]) == (False, True)
    assert why in unused["why"]


def test_on_eight_devices_the_collectives_are_those_of_the_compiled_text():
    command = [sys.executable, "-m", "tests.features.compiler.on_eight_devices"]
    devices = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "8"}
    done = subprocess.run(command, cwd=ROOT, env=devices, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    pattern = r"= (.*) (all-reduce|all-gather|reduce-scatter|all-to-all|collective-permute)\("
    for name, case in found.items():
        rows, expected = case["collectives"]["rows"], []
        for shape, kind in re.findall(pattern, case["text"]):
            sizes = (map(int, re.findall(r"\d+", it)) for it in re.findall(r"32\[(.*?)\]", shape))
            expected.append((kind, sum(4 * math.prod(each) for each in sizes)))
        assert sorted((row["kind"], row["bytes_a_trip"]) for row in rows) == sorted(expected) != []
        assert case["collectives"]["total"] == sum(
            row["bytes_a_trip"] * row["trips"] for row in rows
        )
        assert all("compiled.py" in row["source"] for row in rows), name
        assert (3 in {row["trips"] for row in rows}) == name.endswith("scan"), name
        assert case["buffers"]["total"] == case["total"], name
    for name, axis in {"data": "data", "tensor": "model", "data in a scan": "data"}.items():
        rows = found[name]["collectives"]["rows"]
        assert {(*row["axes"], row["inserted"]) for row in rows} == {(axis, True)}
    assert found["data"]["collectives"]["total"] == 2 * 24_576  # Each gradient, once.
    (row,) = found["gathered"]["collectives"]["rows"]
    assert (row["kind"], row["axes"], row["bytes"]) == ("all-gather", ["data"], 768)
    assert line_of(row) == marked_line(cases.gathered)
    reasons = {row["input"]: row["why"] for row in found["gathered"]["donation"]["rows"]}
    assert reasons == {"wide": None, "tall": "the results of its type are sharded otherwise"}
    if timed := found["gathered"].get("time"):
        assert timed["devices"] == 4
        assert "all-gather" in [row["collective"] for row in timed["rows"]]
    rows = found["written"]["collectives"]["rows"]
    assert {(row["kind"], *row["axes"], row["inserted"]) for row in rows} == {
        ("all-reduce", "model", False),
        ("collective-permute", "data", False),
    }
    assert ["tanh", "P('data', None)"] in found["data"]["shardings"]
    assert ["tanh", "P(None, 'model')"] in found["tensor"]["shardings"]


@pytest.mark.parametrize(
    ("text", "axes"),
    [
        ("replica_groups={{0,1},{2,3},{4,5},{6,7}}", ("model",)),
        ("replica_groups={}", ("data", "model")),
        ("replica_groups=[2,4]<=[4,2]T(1,0)", ("data",)),
        ("replica_groups=mesh['axis_0'=4,'axis_1'=2] {'axis_0'}", ("data",)),
        ("replica_groups=mesh['a'=2,'b'=4], device_ids=([4,2]T(1,0)) {'a'}", ("model",)),
        ("source_target_pairs={{0,2},{2,4},{1,3}}", ("data",)),
    ],
)
def test_each_form_of_groups_gives_the_users_axes(text, axes):
    mesh = Mesh((("data", 4), ("model", 2)))
    assert meshes.axes_along(meshes.groups_in(text, 8), mesh) == axes


def test_the_persistent_cache_is_neither_read_nor_written(tmp_path):
    source = """
    import os, jax, jax.numpy as jnp
    jax.config.update("jax_compilation_cache_dir", "cache")
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)

    @jax.jit
    def step(x):
        return jnp.sort(x)

    step(jnp.ones(3))
    open("before", "w").write(str(sorted(os.listdir("cache"))))
    """
    write(tmp_path, "s.py", source)
    rows = json.loads(cli("run", "--report", "buffers", "--json", "s.py", cwd=tmp_path).stdout)[
        "rows"
    ]
    assert "s.py:7" in [row["source"] for row in rows]  # The cached one has no tags.
    assert "step" in (before := (tmp_path / "before").read_text())
    assert str(sorted(os.listdir(tmp_path / "cache"))) == before


def test_a_compile_that_fails_gives_xlas_reason():
    def function(x):
        return jax.ffi.ffi_call("no_such_kernel", f32(3))(x)

    with pytest.raises(UserError, match=r"XLA cannot compile.*no_such_kernel"):
        ran(function, f32(3), kind="hlo")


# Time


@profiling
def test_the_sort_takes_the_time():
    function, args = cases.slow()
    found = report("time", function, *args)
    first = found["rows"][0]
    assert line_of(first) == marked_line(cases.slow)
    assert first["fastest"] <= first["seconds"] <= first["slowest"]
    assert found["calls"] >= 3
    assert 0 < found["accounted"] <= 1


@profiling
def test_a_fused_kernel_is_one_row_with_all_its_lines():
    def function(x):
        y = jnp.sin(x)
        return jnp.cos(y) * 2

    (row,) = report("time", function, f32(1000))["rows"]
    assert len(set(row["sources"])) == 2


@profiling
def test_a_callback_is_timed_and_a_loop_counts_all_its_trips():
    def nap(x):
        time.sleep(0.01)
        return x

    def function(x):
        return lax.scan(lambda x, _: (jax.pure_callback(nap, x, x), None), x, length=4)[0]

    (row,) = (row for row in report("time", function, f32(3))["rows"] if row["callback"])
    assert row["fastest"] >= 0.04  # A sleep is never shorter than asked.


@profiling
def test_timing_uses_up_nothing_of_the_users():
    x, ref = jnp.arange(3.0), jax.new_ref(jnp.zeros(3))

    def function(x):
        ref[...] += x
        return x + 1

    assert report("time", jax.jit(function, donate_argnums=0), x)["inputs_from"] == "arguments"
    assert (x.tolist(), ref[...].tolist()) == ([0, 1, 2], [0, 0, 0])


@pytest.mark.skipif(JAX >= (0, 7), reason="the profiler gives events")
def test_a_profiler_without_events_says_so():
    with pytest.raises(UserError, match="gives no events"):
        report("time", jnp.sin, f32(3))


def test_a_jits_own_compiler_options_are_used():
    def kernels(**options):
        function = jax.jit(lambda x: jnp.cos(jnp.sin(x)) * 2, compiler_options=options)
        ours = attachments.records(answered(kept(function, f32(100)), "hlo"))["hlo"].text
        theirs = function.lower(f32(100)).compile().as_text()
        assert ours.count(" fusion(") == theirs.count(" fusion(")
        return ours.count(" fusion(")

    assert kernels() != kernels(xla_disable_hlo_passes="fusion")


# Under run


SCRIPT = """
import jax, jax.numpy as jnp, numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec as P

@jax.jit
def step(w):
    return {"w": w * 0.9 + 1}

@jax.jit
def noisy(x):
    jax.debug.callback(lambda: None)
    return x

first, second = jax.devices()
for _ in range(50):
    assert list(step(jnp.ones(4))) == ["w"]
for device in (first, second):
    step(jax.device_put(jnp.ones(4), device))
for _ in range(7):
    step(jnp.ones(5)), noisy(1.0)
mesh = Mesh(np.array(jax.devices()), ("d",))
for spec in (P(), P("d")):
    step(jax.device_put(jnp.ones(6), NamedSharding(mesh, spec)))
def bump(x):
    return x + 1
for options in ({}, {"donate_argnums": 0}):
    jax.jit(bump, **options)(jnp.ones(3))
jax.jit(jnp.cos).lower(1.0), step.lower(jnp.ones(9)).compile()
"""


def test_run_counts_calls_and_says_why_it_compiled_again(launch, tmp_path):
    write(tmp_path, "s.py", SCRIPT)
    driver = launch("run", "--devices", "2", "s.py", cwd=tmp_path)
    programs = driver.session.loaded.programs
    found = [(p.name, p.usage.calls, [it.reason for it in p.usage.compiles]) for p in programs]
    resharded = "w changed its sharding: P() on mesh(d=2) → P('d') on mesh(d=2)"
    assert found == [
        ("step", 52, [None, "w became committed to cpu:0", "w moved from cpu:0 to cpu:1"]),
        ("step", 7, [None]),
        ("noisy", 7, [None]),
        ("step", 2, [None, resharded]),
        ("bump", 2, [None, "x is donated by another jit of the function"]),
        ("step", 0, [None]),
    ]
    assert all(p.usage.trace_seconds > 0 and p.usage.compiles[0].seconds > 0 for p in programs)
    assert re.search(r"52 calls · traced in \S+ s · compiled in \S+ s, \S+ s, \S+ s", driver.text)
    assert "compiled again: w became committed to cpu:0" in driver.text
    data = json.loads("".join(as_json.programs([driver.press("enter").explorer.lens], programs)))
    assert (data["programs"][0]["calls"], len(data["programs"][0]["compiles"])) == (52, 3)
    assert "HLO for cpu · 1 kernel" in driver.press("X").text


@recent_jax
def test_a_pmap_has_its_compile_and_a_report_says_what_it_leaves_out(tmp_path):
    source = """
    import jax, jax.numpy as jnp
    def triple(x):
        return x * 3
    jax.pmap(triple)(jnp.ones((1, 3)))
    jax.vmap(jax.jit(lambda x: x + 1))(jnp.ones((5, 3)))
    """
    write(tmp_path, "s.py", source)
    words = "run", "--program", "<lambda>", "--report", "buffers", "s.py"
    assert "called under vmap: this is its own body" in cli(*words, cwd=tmp_path).stdout
    mapped = json.loads(cli("run", "--json", "s.py", cwd=tmp_path).stdout)["programs"][0]
    assert (mapped["name"], len(mapped["compiles"])) == ("triple", 1)


def test_results_are_as_without_the_count(tmp_path):
    source = """
    import jax, collections
    Pair = collections.namedtuple("Pair", "a b")
    f = jax.jit(lambda x: (Pair(x, None), [jax.random.key(1), {}]))
    g = jax.jit(lambda x: x + 1)
    print([(f(1.0), g(1.0)) for _ in range(3)])
    """
    path = write(tmp_path, "s.py", source)
    plain = subprocess.run([sys.executable, path], capture_output=True, text=True, check=True)
    assert plain.stdout in cli("run", path).stderr
