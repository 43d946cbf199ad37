"""jit, vmap and grad each wrap a value in a tracer of their own."""

import jax
import jax.numpy as jnp


def total(x):
    return jnp.sum(x)


def with_grad(xs):
    return jax.vmap(jax.grad(total))(xs)


def with_jvp(xs):
    return jax.vmap(lambda x: jax.jvp(total, (x,), (x,)))(xs)


total_args = with_grad_args = with_jvp_args = (jax.ShapeDtypeStruct((2, 3), jnp.float32),)
