"""Reports, slices and text for programs that are easy to get wrong, against XLA where it knows."""

import dataclasses
import json
import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import sparse
from jax.extend import core

from jaxpr_tui.program.upgrade import upgraded
from tests.cases import costs
from tests.helpers import (
    CASES,
    JAX,
    Driver,
    as_data,
    cli,
    cli_json,
    equations,
    f32,
    needs,
    recent_jax,
    report,
    stablehlo_of,
    traced,
    write,
)

newest_jax = pytest.mark.skipif(JAX < (0, 12), reason="it uses the newest JAX's interface")
BF16 = jax.ShapeDtypeStruct((4, 4), jnp.bfloat16)


def case(name):
    function, args = getattr(costs, name)()
    return function, *args


def xla_flops(function, *args):
    return jax.jit(function).lower(*args).cost_analysis().get("flops", 0)


def test_a_mixture_of_experts_and_its_gradient():
    assert report("flops", *case("experts"))["total"] == 65_536
    function, *args = case("experts")
    backward = jax.value_and_grad(lambda *args: function(*args).sum(), (0, 1))
    assert report("flops", backward, *args)["total"] == 3 * 65_536


@newest_jax
def test_scaled_products():
    def shaped(dtype, *shapes):
        return [jax.ShapeDtypeStruct(shape, dtype) for shape in shapes]

    def dot(a, b, c, d):
        return lax.scaled_dot(a, b, lhs_scale=c, rhs_scale=d)

    values, scales = jnp.float8_e4m3fn, jnp.float8_e8m0fnu
    args = shaped(values, (2, 8, 64), (2, 64, 16)) + shaped(scales, (2, 8, 2), (2, 2, 16))
    assert report("flops", dot, *args)["total"] == 2 * 2 * 8 * 64 * 16
    args = shaped(values, (2, 8, 64), (2, 16, 64)) + shaped(scales, (2, 8, 2), (2, 16, 2))
    assert report("flops", jax.nn.scaled_matmul, *args)["total"] == 2 * 2 * 8 * 64 * 16


@pytest.mark.parametrize("kind", [sparse.BCOO, sparse.BCSR, sparse.COO, sparse.CSR])
def test_a_sparse_product_costs_its_stored_elements(kind):
    matrix = kind.fromdense(jnp.eye(5, 7))
    assert report("flops", lambda m, x: m @ x, matrix, f32(7, 3))["total"] == 2 * 5 * 3
    assert report("flops", lambda m, x: m @ x, matrix, f32(7))["total"] == 2 * 5


def test_two_products_with_equal_params_keep_their_own_costs():
    def both(x, y, w, sizes):
        return lax.ragged_dot(x, w, sizes), lax.ragged_dot(y, w, sizes)

    _, x, w, sizes = case("experts")
    assert report("flops", both, x, f32(128, 32), w, sizes)["total"] == 3 * 65_536


@pytest.mark.parametrize("seed", range(12))
def test_a_dilated_convolution_costs_what_xla_says(seed):
    choose = random.Random(seed)
    strides, holes, spacing = ([choose.randint(low, 3) for _ in "xy"] for low in (1, 2, 1))
    padding = [(choose.randint(-1, 4), choose.randint(0, 4)) for _ in "xy"]

    def convolve(x, kernel):
        return lax.conv_general_dilated(
            x, kernel, strides, padding, holes, spacing, feature_group_count=2
        )

    args = f32(2, 4, 9, 8), f32(6, 2, 3, 2)
    assert report("flops", convolve, *args)["total"] == xla_flops(convolve, *args)


def test_upsampling():
    assert report("flops", *case("upsampled"))["total"] == xla_flops(*case("upsampled")) == 524_288


def test_what_is_not_counted_is_listed_beside_the_total():
    own = core.Primitive("own")
    own.def_abstract_eval(lambda x: x)

    def function(x):
        x = jax.pure_callback(np.sin, x, x @ x)
        x = jax.ffi.ffi_call("kernel", x)(own.bind(x))
        return jnp.tanh(lax.linalg.cholesky(x))

    found = report("flops", function, f32(4, 4))
    assert found["total"] == 128
    listed = {(row["primitive"], row["count"]) for row in found["not_counted"]}
    assert listed == {(name, 1) for name in ("pure_callback", "ffi_call", "own", "cholesky")}
    assert all("test_costs.py:" in row["source"] for row in found["not_counted"])
    driver = Driver.of(traced(function, f32(4, 4)), report="flops")
    assert "128 FLOP · 4 equations not counted" in driver.text
    assert "cholesky" in driver.press("G enter").row


def test_all_shards_count(tmp_path):
    write(
        tmp_path,
        "m.py",
        """
        import jax, jax.numpy as jnp, numpy as np
        P = jax.sharding.PartitionSpec
        mesh = jax.sharding.Mesh(np.array(jax.devices()).reshape(4, 2), ("d", "e"))
        whole = lambda x, w: jnp.tanh(x @ w)
        specs = dict(in_specs=(P(("d", "e")), P()), out_specs=P(("d", "e")))
        sharded = jax.shard_map(whole, mesh=mesh, **specs)
        specs = dict(in_specs=(P("d"), P()), out_specs=P("d"))
        half = jax.shard_map(whole, mesh=mesh, axis_names={"d"}, **specs)
        mapped = jax.pmap(whole, in_axes=(0, None))
        if __name__ == "__main__":
            mapped(np.ones((8, 8, 32), "f"), np.ones((32, 16), "f"))
        """,
    )

    def total(kind, *words):
        return cli_json(*words, "--devices", 8, "--report", kind, cwd=tmp_path)["total"]

    args = "f32[64,32]", "f32[32,16]"
    assert total("flops", "m:sharded", *args) == total("flops", "m:half", *args) == 65_536
    assert total("flops", "m:mapped", "f32[8,8,32]", args[1]) == 65_536
    run = cli("run", "--devices", 8, "--report", "flops", "--json", "m.py", cwd=tmp_path)
    assert json.loads(run.stdout)["total"] == 65_536
    # Varying the weights over the shards is a copy on each.
    copies = total("memory", "m:sharded", *args) - total("memory", "m:whole", *args)
    assert copies in (0, 8 * 32 * 16 * 4 - 64 * 16 * 4)


@recent_jax
def test_host_memory_stands_apart():
    found = report("memory", *case("offloaded"))
    assert found["total"] < 16 * 2**20 <= max(row["bytes"] for row in found["rows"])
    assert "MiB lie on the host" in Driver.of(traced(*case("offloaded")), report="memory").text


@recent_jax
def test_an_input_that_the_jit_puts_on_the_host_is_not_in_the_peak():
    host = jax.sharding.SingleDeviceSharding(jax.devices()[0], memory_kind="pinned_host")
    assert report("memory", jax.jit(jnp.sin, in_shardings=host), f32(100))["total"] == 400


def test_a_row_is_not_named_after_one_of_its_parts():
    text = Driver.of(traced(*case("adam")), report="memory").press("j enter").text
    listed = text.partition("List the largest")[2].split("\n")
    rows = [" ".join(line.split()[1:]) for line in listed if " input " in line]
    assert rows == [
        "8.0 MiB ×2 f32[1024,1024] input state",
        "4.0 MiB ×1 f32[1024,1024] input params",
    ]


def test_casts_inside_a_call_that_names_the_dtype_and_inside_a_product():
    product, total = report("casts", *case("casts"))["rows"]
    assert (product["from"], product["to"], product["explicit"]) == ("bf16", "f32", False)
    assert product["why"].startswith("promoted by")
    assert (total["why"], total["explicit"]) == ("explicit", True)


@pytest.mark.parametrize(
    ("function", "reasons"),
    [
        (lambda x: jnp.sum(x), ["inside JAX"] * 2),
        (lambda x, dtype=None: jnp.sum(x, dtype=dtype), ["inside JAX"] * 2),
        (lambda x: x.mean(0, jnp.float32), ["explicit"]),
        (lambda x: jax.tree.map(jnp.float32, [x]), ["explicit"]),
        (lambda x: jnp.cumsum(x, dtype=jnp.float32), ["explicit"]),
        (lambda x: jnp.dot(x, x, preferred_element_type=jnp.float32), []),
    ],
)
def test_only_the_dtype_that_was_asked_for_is_explicit(function, reasons):
    assert [row["why"] for row in report("casts", function, BF16)["rows"]] == reasons


def test_params_keep_their_names_in_any_order():
    first, second = as_data(traced(*case("keyword_order")))["equations"]
    assert (first["params"]["scale"], second["params"]["scale"]) == ("2", "3")


@needs("compiler")
def test_a_function_named_loc():
    assert "call @loc(%arg0)" in stablehlo_of(traced(*case("named_loc"), lowered=True)).text


def test_a_slice_keeps_the_bound_of_a_grid():
    assert "abs" in Driver.of(traced(*case("dynamic_grid"))).press("G s").shown


@newest_jax
def test_kernels_and_fused_calls_are_linked():
    from jax.experimental.fused import fused

    driver = Driver.of(traced(*case("tpu_kernel"))).press("G s")
    assert "dma_start" in driver.shown
    assert "approximate" not in driver.text
    function = fused(out_spaces=(jax.memory.Space.Host,))(jnp.sin)
    assert "= sin" in Driver.of(traced(function, f32(3))).press("G o").row


@newest_jax
def test_an_unreduced_sharding_opens():
    done = cli("costs.py:unreduced()", "--devices", 2, cwd=CASES)
    assert ("{U:d}" in done.stdout, done.stderr) == (True, "")


@pytest.mark.parametrize("dtype", [jnp.int4, jnp.uint2, jnp.float4_e2m1fn, jnp.int8, jnp.bool_])
def test_narrow_dtypes_are_packed(dtype):
    bits = {"int4": 4, "uint2": 2, "float4_e2m1fn": 4}.get(dtype.dtype.name, 8)
    program = traced(lambda x: x, jax.ShapeDtypeStruct((1024,), dtype))
    old = program._replace(python_version="", avals=(program.avals[0]._replace(nbytes=1024),))
    assert program.avals[0].nbytes == upgraded(old).avals[0].nbytes == 128 * bits


@pytest.mark.parametrize(
    "argument",
    [
        "jax.device_put(jnp.ones(8), ROWS)",
        "jax.device_put(f32[8], ROWS)",
        "jax.device_put(jnp.ones(8), ROWS) * 2",
        "jax.device_put(f32[8], ROWS) * 2",
        "jnp.ones(8, device=ROWS)",
        "jax.jit(jnp.negative, out_shardings=ROWS)(jnp.ones(8))",
    ],
)
def test_an_argument_keeps_its_sharding(tmp_path_factory, load, argument):
    text = """
        import jax, numpy as np
        mesh = jax.sharding.Mesh(np.array(jax.devices()), ("d",))
        ROWS = jax.NamedSharding(mesh, jax.sharding.PartitionSpec("d"))
        f = lambda x: x
    """
    directory = write(tmp_path_factory.getbasetemp(), "rows/m.py", text).parent
    program = load("m:f", argument, "--devices", "2", cwd=directory)
    assert [it.text for it in program.input_placements] == ["P('d') on mesh(d=2)"]


def test_every_key_type_is_an_argument(load):
    from jax.extend import random

    kinds = [value for name, value in vars(random).items() if name.endswith("_prng_impl")]
    names = [kind.name for kind in kinds if hasattr(kind, "tag")]
    names += ["philox2x32", "philox4x32", "threefry4x32"] if JAX >= (0, 12) else []
    for name in names:
        text = jax.typeof(jax.random.key(0, impl=name)).str_short(short_dtypes=True)
        for written in (text, text.removesuffix("[]")):
            assert load("builtins:lambda k: k", written).avals[0].text == text


def test_a_report_of_a_failed_trace_says_that_it_is_partial():
    words = ["failing.py:carry", "f32[3]", "--report", "lines"]
    assert cli_json(*words, cwd=CASES, code=1)["partial"] is True
    assert "partial" in cli(*words, cwd=CASES, code=1).stdout.split("\n")[0]


@dataclasses.dataclass(frozen=True)
class Tiling:
    rows: int
    combine: object

    def __repr__(self):
        raise RuntimeError


def test_functions_and_records_read_as_names_and_fields():
    tiled = core.Primitive("tiled")
    tiled.def_abstract_eval(lambda x, **_: x)

    def log(value):
        pass

    def function(x):
        jax.debug.callback(log, x)
        x = lax.scan(lambda c, _: (c, c), x, length=2)[0]
        return jax.pure_callback(np.sin, x, tiled.bind(x, tiling=Tiling(8, log)))

    found = list(equations(as_data(traced(function, f32(3)))))
    params = [equation["params"] for equation in found]
    assert [it["callback"] for it in params if "callback" in it] == ["log", "sin"]
    assert params[-2] == {"tiling": "Tiling(rows=8, combine=log)"}
    assert not any("Right" in text or "<function" in text for it in params for text in it.values())


def test_a_value_that_cannot_be_described_costs_only_itself():
    class Strange(jax.core.AbstractValue):
        def str_short(self, *args, **kwargs):
            raise ZeroDivisionError

    class Endless(tuple):
        def __iter__(self):
            raise ZeroDivisionError

    jaxpr = jax.make_jaxpr(lambda x: jnp.cos(jnp.sin(x)))(1.0).jaxpr
    first, second = jaxpr.eqns
    first.outvars[0].aval = Strange()
    program = traced(jaxpr.replace(eqns=[first, second.replace(params={"odd": Endless()})]))
    sine, cosine = as_data(program)["equations"]
    assert sine["outputs"][0]["aval"] == "‹unknown: ZeroDivisionError›"
    assert list(cosine["params"].values()) == ["‹unknown: ZeroDivisionError›"]
    assert sum("could not be described" in notice for notice in program.notices) == 2
