"""`--report derivatives`, against `jax.test_util.check_grads`."""

import json
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.test_util import check_grads

import jaxpr_tui
from tests.features.numerics.test_comparing import code_at
from tests.helpers import CASES, cli, cli_json, write

X = jnp.asarray(np.random.default_rng(0).normal(size=(3, 4)), "float32")
W = jnp.asarray(np.random.default_rng(1).normal(size=(4, 4)), "float32")


def derivatives(function, *args):
    return jaxpr_tui.trace(function, *args).report("derivatives")


def dense(slip):
    """Its forward rule does not call it, so under `grad` no equation stands for the call."""

    @partial(jax.custom_vjp, nondiff_argnums=(1,))
    def layer(x, gain, p):
        return jnp.tanh(x @ p["w"]) * gain

    def forward(x, gain, p):
        y = jnp.tanh(x @ p["w"])
        return y * gain, (x, p["w"], y)

    def backward(gain, kept, g):
        x, w, y = kept
        g = g * gain * (1 - y**2)
        dx = g @ (w if slip == "x" else w.T)  # x
        dw = x.T @ g * (2 if slip == "p['w']" else 1)  # p['w']
        return dx, {"w": dw}

    layer.defvjp(forward, backward)
    return lambda x, w: layer(x, 0.5, {"w": w})


def product(slip):
    @jax.custom_jvp
    def scaled(x, w):
        return jnp.sin(x) * w.sum()

    @scaled.defjvp
    def _(primals, tangents):
        (x, w), (dx, dw) = primals, tangents
        by_x = (jnp.sin(x) if slip == "x" else jnp.cos(x)) * w.sum() * dx  # x
        by_w = jnp.sin(x) * (dw.mean() if slip == "w" else dw.sum())  # w
        return jnp.sin(x) * w.sum(), by_x + by_w

    return scaled


@pytest.mark.parametrize(
    ("make", "slip"),
    [
        (dense, None),
        (dense, "x"),
        (dense, "p['w']"),
        (product, None),
        (product, "x"),
        (product, "w"),
    ],
)
def test_it_objects_where_check_grads_does(make, slip):
    function = make(slip)
    try:
        check_grads(function, (X, W), 1, modes=["rev"], atol=1e-3, rtol=1e-3, eps=1e-2)
        objects = False
    except AssertionError:
        objects = True
    rows = derivatives(function, X, W).rows
    assert [row["input"] for row in rows] == [slip] * objects == [slip] * bool(slip)
    for row in rows:
        assert f"# {slip}" in code_at(row["source"])
        given, true = (
            jax.grad(lambda *args, it=it: make(it)(*args).sum(), int(slip != "x"))(X, W)
            for it in (slip, None)
        )
        assert (np.isclose(given, row["got"], 1e-4) & np.isclose(true, row["expected"], 1e-4)).any()


def in_a_scan(f):
    return lambda x, w: lax.scan(lambda x, _: (f(x, w), None), x, length=3)[0]


AROUND = {
    "plain": lambda f: f,
    "jit": jax.jit,
    "scan": in_a_scan,
    "remat": jax.checkpoint,
    "cond": lambda f: lambda x, w: lax.cond(x[0, 0] < 9, f, lambda x, w: x, x, w),
    "vmap": lambda f: lambda x, w: jax.vmap(jax.jit(f), (1, None))(jnp.stack([x, x], 1), w),
}


@pytest.mark.parametrize("around", AROUND)
@pytest.mark.parametrize("make", [dense, product])
def test_inside_a_train_step(make, around):
    def step(slip, x, w):
        loss = lambda w: (AROUND[around](make(slip))(x @ w, w) ** 2).mean()  # noqa: E731
        return w - 0.1 * jax.grad(loss)(w)

    def per_example(slip, x, w):
        return jax.vmap(jax.jit(partial(step, slip)), (1, None))(jnp.stack([x, -x], 1), w)

    for function in (step, per_example)[: 1 + (around == "scan")]:
        (row,) = derivatives(partial(function, "x"), X, W).rows
        assert "# x" in code_at(row["source"])
    answer = derivatives(partial(step, None), X, W)
    assert not answer and "1 rule was tested" in str(answer)


def with_rule(function, backward):
    custom = jax.custom_vjp(function)
    custom.defvjp(lambda *args: (function(*args), args), backward)
    return custom


@pytest.mark.parametrize(
    ("function", "backward"),
    [
        (lambda x: jnp.round(x), lambda _, g: (g,)),
        (lambda x: jnp.clip(x, -1, 1), lambda _, g: (g,)),
        (lambda x: (x > 0).astype(x.dtype), lambda kept, g: (g * (abs(kept[0]) < 1),)),
        (lambda x: jnp.clip(jnp.round(x * 4), -3, 3) / 4, lambda _, g: (g,)),
        (lambda x: x, lambda _, g: (jnp.clip(g, -0.1, 0.1),)),
        (lambda x: x, lambda _, g: (-g,)),
        (lambda x: x.astype("bfloat16").astype(x.dtype), lambda _, g: (g * 2,)),
        (lambda x: jnp.maximum(x, 0), lambda kept, g: (g * (kept[0] > 0),)),
        (
            lambda x: jnp.sqrt(abs(x)),
            lambda kept, g: (g * jnp.sign(kept[0]) / 2 / jnp.sqrt(abs(kept[0])),),
        ),
    ],
    ids=["round", "clamp", "step", "quantise", "clip", "reverse", "cast", "kink", "pole"],
)
def test_what_is_meant_is_no_finding(function, backward):
    for dtype in ("float32", "bfloat16"):
        assert not derivatives(with_rule(function, backward), X.at[0].set(0).astype(dtype))


def test_no_gradient_for_what_is_not_trained_is_meant():
    scaled = with_rule(
        lambda x, s: jnp.sin(x) * s, lambda it, g: (g * jnp.cos(it[0]) * it[1], None)
    )
    assert not derivatives(jax.grad(lambda x, s: scaled(x, s).sum()), X, X)
    assert derivatives(jax.grad(lambda x, s: scaled(x, s).sum(), 1), X, X).rows[0]["input"] == "s"


def test_it_is_tested_on_the_operands_that_it_gets_in_a_late_iteration():
    capped = with_rule(lambda x: jnp.minimum(x, 3) ** 2, lambda it, g: (2 * g * it[0],))

    def function(count, x):
        return lax.scan(lambda x, _: (x + 1e-3, capped(x)), x, length=count)[1]

    assert not derivatives(partial(function, 2_000), jnp.zeros(2))
    assert "In iteration" in str(derivatives(partial(function, 4_000), jnp.zeros(2)))


def test_a_function_outside_jax_and_what_cannot_be_tested():
    def outside(x):
        return jax.pure_callback(np.exp, x, x)

    assert not derivatives(with_rule(outside, lambda it, g: (g * jnp.exp(it[0]),)), X)
    assert derivatives(with_rule(outside, lambda it, g: (g * jnp.exp(-it[0]),)), X)
    loud = with_rule(jnp.sin, lambda it, g: (jax.debug.print("{}", g) or g,))
    broken = with_rule(jnp.sin, lambda it, g: (g, g))
    for function, cause in ((loud, "it has an effect"), (broken, "was not tested")):
        with pytest.raises(RuntimeError, match=cause):
            bool(derivatives(function, X))


def test_the_rules_of_jax_and_of_libraries_are_left_alone():
    answer = derivatives(jax.grad(lambda x: jax.nn.relu(x).sum() + jnp.logaddexp(x, 1).sum()), X)
    assert not answer and "no custom_vjp or custom_jvp of yours" in str(answer)


def test_the_check_on_a_target_and_on_a_script(tmp_path):
    (found,) = cli_json("check", "slips.py:rule", cwd=CASES / "silent", code=3)["findings"]
    assert found["check"] == "derivative"
    assert "should be 1 - s" in code_at(f"{CASES / 'silent'}/{found['source']}")
    source = """
    import jax, jax.numpy as jnp
    f = jax.custom_jvp(lambda x: jnp.exp(x))
    f.defjvp(lambda x, dx: (jnp.exp(*x), 2 * dx[0]))
    print(jax.jit(jax.grad(lambda x: f(x).sum()))(jnp.ones(2)))
    """
    write(tmp_path, "s.py", source)
    (found,) = json.loads(cli("check", "--json", "s.py", cwd=tmp_path, code=3).stdout)["findings"]
    assert (found["check"], found["source"]) == ("derivative", "s.py:3")


def test_it_gives_no_verdict_if_calls_of_rules_went_unrecorded(monkeypatch):
    doubled = jax.custom_jvp(lambda x: 2 * x)
    doubled.defjvps(lambda dx, y, x: 3 * dx)
    monkeypatch.setattr("jaxpr_tui.tracing.recording.rule_calls._copy", None)
    answer = jaxpr_tui.trace(jax.grad(doubled), jnp.float32(1)).report("derivatives")
    with pytest.raises(RuntimeError, match="may not have been recorded"):
        _ = answer.total
