import jax.numpy as jnp
import optax
from jax import lax

from tests.features.checks.cases import case

BF16 = jnp.bfloat16
W = jnp.linspace(1, 2, 16).astype(BF16)


@case(W, W)
def in_the_narrow_dtype(w, g):
    return w - 1e-4 * g  # lost-update


@case({"w": W}, jnp.ones(16))
def in_the_cast_back(params, g):
    return optax.apply_updates(params, {"w": 1e-4 * g})  # lost-update


@case(jnp.ones(3000, BF16))
def a_total_stalls(xs):
    return lax.scan(lambda total, x: (total + x, None), BF16(0), xs)[0]  # lost-update


@case(jnp.float32(2**25))
def a_counter_in_f32(steps):
    return steps + 1  # lost-update


@case(W, W)
def large_enough_or_zero(w, g):
    return w - 0.1 * g, w + 0 * g


@case(W, jnp.where(jnp.arange(16) < 6, 1e-4, 0.1).astype(BF16))
def in_a_few_elements(w, g):
    return w - g


@case(W)
def an_epsilon(x):
    return lax.rsqrt(x + 1e-6)


@case(jnp.float32(2))
def newton_has_converged(a):
    return lax.scan(lambda x, _: (x - (x * x - a) / (2 * x), None), a, length=50)[0]
