"""The script behind tests/fixtures/screens.jaxprz. Its line numbers are on the pinned screens."""

import contextlib

import jax
import jax.numpy as jnp
from jax import lax


@jax.jit
def squared(v):
    return v * v


def block(weights, x):
    return x + jnp.tanh(x @ weights["w"] + weights["b"])


def loss(params, x):
    for index, weights in enumerate(params):
        with jax.named_scope(f"layer_{index}"):
            x = block(weights, x)
    _unused = jnp.sin(x)
    x, _ = lax.scan(lambda c, _: (jnp.cos(c), None), squared(x), length=3)
    return lax.cond(x.sum() > 0, lambda: squared(x).sum(), lambda: -x.max())


@jax.jit
def step(params, x):
    gradients = jax.grad(loss)(params, x.astype(jnp.float32))
    return jax.tree.map(lambda p, g: p - 0.1 * g, params, gradients)


@jax.jit
def small(x):
    y = squared(jnp.sin(x))
    _unused = jnp.exp(y)
    z, _ = lax.scan(lambda c, _: (jnp.tanh(c), None), y, length=3)
    return squared(z) + jax.vmap(jnp.cos)(y)


@jax.jit
def broken(x):
    return lax.scan(lambda count, v: (count + v, None), jnp.int32(0), x)


if __name__ == "__main__":
    small(jnp.ones(3))
    for layers in (4, 5):
        params = [{"w": jnp.eye(8), "b": jnp.zeros(8)}] * layers
        step(params, jnp.ones((2, 8), jnp.bfloat16))
    with contextlib.suppress(TypeError):
        broken(jnp.ones(3))
