"""Each report against JAX, or against a figure worked out by hand."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax._src.ad_checkpoint import saved_residuals

from demos.anatomy import dense, dense_args
from tests.helpers import Driver, as_data, cli, cli_json, f32, primitives, report, traced


def layer(x, w):
    return jnp.tanh(jnp.sin(x @ w) * x)


def stacked(apply):
    def loss(ws, x):
        for w in ws:
            x = apply(x, w)
        return x.sum()

    return loss


def scanned(apply):
    return lambda ws, x: lax.scan(lambda x, w: (apply(x, w), None), x, ws)[0].sum()


@pytest.mark.parametrize(
    "wrap", [lambda f: f, jax.jit, jax.checkpoint], ids=["plain", "jit", "remat"]
)
@pytest.mark.parametrize("loop", [stacked, scanned])
def test_residuals_agree_with_jax(loop, wrap):
    loss = loop(wrap(layer))
    ws = jnp.ones((6, 16, 16)) if loop is scanned else [jnp.ones((16, 16))] * 6
    x = jnp.ones((512, 16))
    saved = [aval for aval, why in saved_residuals(loss, ws, x) if "argument" not in why]
    expected = sum(aval.size * aval.dtype.itemsize for aval in saved)
    assert report("residuals", jax.grad(loss, (0, 1)), ws, x)["total"] == pytest.approx(
        expected, rel=0.01
    )


@pytest.mark.parametrize(
    ("function", "args"),
    [
        (jnp.matmul, (f32(8, 16), f32(16, 4))),
        (lambda a, b: jnp.einsum("bij,bjk->bik", a, b), (f32(3, 4, 5), f32(3, 5, 6))),
        (lambda x, k: lax.conv(x, k, (2, 1), "VALID"), (f32(2, 3, 9, 9), f32(4, 3, 3, 3))),
        (
            lambda x, k: lax.conv_general_dilated(x, k, (1,), "VALID", feature_group_count=2),
            (f32(2, 4, 9), f32(6, 2, 3)),
        ),
    ],
)
def test_flops_agree_with_xla(function, args):
    expected = jax.jit(function).lower(*args).cost_analysis()["flops"]
    assert report("flops", function, *args)["total"] == expected


def test_flops_of_loops_and_branches():
    def function(x):
        x = lax.scan(lambda c, _: (c @ c, None), x, length=5)[0]
        x = lax.cond(x[0, 0] > 0, lambda: x @ x @ x, lambda: x @ x)
        return lax.while_loop(lambda c: c[0, 0] < 9, lambda c: c @ c, x)

    found = report("flops", function, f32(4, 4))
    assert [(row["flops"], row["one_trip"]) for row in found["rows"]] == [
        (640, False),
        (256, False),
        (128, True),
    ]
    assert found["total"] == 1024


def widen(x):
    wide = lax.broadcast(x, (10,))
    return lax.sin(wide).sum(0)


@pytest.mark.parametrize(
    ("function", "peak"),
    [
        (lambda x: lax.sin(lax.sin(lax.sin(x))), 3 * 400),
        (widen, 400 + 2 * 4000),
        (lambda x: jax.jit(widen)(x), 400 + 2 * 4000),
        (jax.jit(lambda x: lax.sin(lax.sin(lax.sin(x))), donate_argnums=0), 2 * 400),
        (lambda x: lax.scan(lambda c, _: (c, lax.sin(c)), x, length=10)[1], 400 + 4000 + 400),
    ],
)
def test_peak_memory(function, peak):
    assert report("memory", function, f32(100))["total"] == peak


def test_the_peak_can_be_visited_and_listed():
    driver = Driver.of(traced(widen, f32(100)), report="memory")
    assert "input x" in driver.press("j enter").text
    assert "= sin" in driver.press("k enter").row
    assert "Go to the peak" in driver.press("<").text
    assert "Go to the mark" in driver.press("l").text


def test_an_unknown_size_is_never_zero():
    x = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 3"), jnp.float32)
    found = report("memory", jnp.sin, x)
    assert (found["total"], found["rows"][0]["bytes"]) == (None, None)
    assert report("flops", lambda x: x @ x.T, x)["total"] is None
    assert "peak unknown" in Driver.of(traced(jnp.sin, x), report="memory").text


def test_casts_tell_promotions_from_explicit_casts():
    def function(x):
        explicit = x.astype(jnp.float16)
        return explicit, x / np.sqrt(2)

    found = report("casts", function, jax.ShapeDtypeStruct((3,), jnp.bfloat16))
    rows = [(row["from"], row["to"], row["explicit"]) for row in found["rows"]]
    assert rows == [("bf16", "f32", False), ("bf16", "f16", True)]
    assert "non-weak scalar" in found["rows"][0]["why"]


def test_true_division_is_not_blamed_on_its_operand():
    (row,) = report("casts", lambda i: i / 2, jnp.arange(3))["rows"]
    assert row["why"] == "true division"


def test_consts_in_nested_bodies_name_their_first_reader():
    table = np.ones(100, np.float32)

    def inner(x):
        return x + table

    found = report("consts", lambda x: jax.jit(inner)(x), f32(100))
    (row,) = found["rows"]
    assert (found["total"], row["aval"], row["bytes"]) == (400, "f32[100]", 400)
    assert row["source"].endswith(f":{inner.__code__.co_firstlineno + 1}")


def test_counts_include_every_call_site_and_follow_dce():
    inner = jax.jit(lambda x: (jnp.sin(x), jnp.cos(x)))

    def function(x):
        for _ in range(5):
            x = inner(x)[0]
        return x

    names = primitives(as_data(traced(function, f32())))
    found = report("primitives", function, f32())
    assert {row["primitive"]: row["count"] for row in found["rows"]} == {
        n: names.count(n) for n in names
    }
    assert [row["count"] for row in report("lines", function, f32())["rows"]] == [10, 5]
    assert report("dead", function, f32())["total"] == 5
    assert report("lines", function, f32(), dce=True)["total"] == 10


def test_ssa_passes_a_true_jaxpr_and_finds_the_faults_of_a_corrupt_one():
    def figures(*target):
        found = report("ssa", *target)
        return [found[key] for key in ("total", "distinct", "rebound", "early_uses")]

    assert figures(dense, *dense_args) == [4, 4, 0, 0]
    jaxpr = jax.make_jaxpr(dense)(*dense_args).jaxpr
    product, broadcast, add, tanh = jaxpr.eqns
    assert figures(jaxpr.replace(eqns=[product, broadcast, add, add, tanh])) == [5, 4, 1, 0]
    assert figures(jaxpr.replace(eqns=[product, add, broadcast, tanh])) == [4, 4, 0, 1]


def test_a_report_follows_the_filter_on_the_command_line():
    found = cli_json("demos/dce.py:wasteful", "--report", "LINES", "--filter", "dead")
    assert found == {
        "format": 1,
        "report": "lines",
        "partial": False,
        "total": 2,
        "rows": [{"source": "demos/dce.py:8", "count": 2}],
    }
    assert "before XLA fuses" in cli("demos/dce.py:wasteful", "--report", "dead").stdout
