import jax
import jax.numpy as jnp
from jax import lax

from tests.features.checks.cases import ONES, case

PARAMS = {"a": ONES, "b": ONES}


@case(PARAMS)
def rounded(p):
    return jax.grad(lambda p: (p["a"] * jnp.floor(p["b"])).sum())(p)  # no-gradient


@case(PARAMS)
def never_read(p):
    return jax.grad(lambda p: p["a"].sum())(p)  # no-gradient


@case(PARAMS)
def everything_is_stopped(p):
    return jax.grad(lambda p: lax.stop_gradient(p["a"] * p["b"]).sum())(p)  # no-gradient


@case(PARAMS)
def frozen(p):
    return jax.grad(lambda p: (p["a"] * lax.stop_gradient(p["b"])).sum())(p)


@case(PARAMS)
def a_frozen_backbone(p):
    return jax.grad(lambda p: (p["a"] * lax.stop_gradient(jnp.tanh(p["b"]))).sum())(p)


@case(PARAMS)
def straight_through(p):
    def loss(p):
        return (p["a"] * (p["b"] + lax.stop_gradient(jnp.round(p["b"]) - p["b"]))).sum()

    return jax.grad(loss)(p)
