"""A loop carry is a body argument that does the job of a φ node."""

import jax.numpy as jnp
from jax import ShapeDtypeStruct, lax


def step(total, x):
    total = total + x
    return total, total


def running_sum(xs):
    return lax.scan(step, jnp.float32(0), xs)


running_sum_args = (ShapeDtypeStruct((4,), jnp.float32),)
