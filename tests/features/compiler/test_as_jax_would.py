"""We compile the program that JAX would."""

import json

import jax.numpy as jnp

import jaxpr_tui
from tests.helpers import needs_nnx, python, recent_jax


@recent_jax
def test_buffers_has_the_total_of_jaxs_own_compile():
    found = json.loads(python("-m", "tests.features.compiler.compiled_as_jax_would", devices=4))
    assert {name: ours for name, (ours, _) in found.items()} == {
        name: theirs for name, (_, theirs) in found.items()
    }
    assert found["layouts"][0] == 4 << 20


@recent_jax
def test_a_computed_arg_keeps_its_sharding(in_copy_of):
    arg = "'jax.device_put(f32[4096], ROWS).astype(jnp.bfloat16)'"
    done = in_copy_of("verdicts")(f"shard.py:f {arg} --devices 4 --report collectives --json")
    assert "all-gather" in [row["kind"] for row in json.loads(done.stdout)["rows"]]


@recent_jax
def test_the_state_that_an_nnx_step_updates_is_an_output():
    nnx = needs_nnx()
    import optax

    def step(model, optimizer, x):
        loss, gradients = nnx.value_and_grad(lambda model: (model(x) ** 2).mean())(model)
        optimizer.update(model, gradients)
        return loss

    model = nnx.Linear(64, 64, rngs=nnx.Rngs(0))
    args = model, nnx.Optimizer(model, optax.adam(1e-3), wrt=nnx.Param), jnp.ones((256, 64))
    plain, jitted = (jaxpr_tui.trace(function, *args) for function in (step, nnx.jit(step)))
    assert plain.report("buffers").total == jitted.report("buffers").total
    assert plain.report("dead").total == jitted.report("dead").total
