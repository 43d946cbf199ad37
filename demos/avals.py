"""Shape, dtype and weak type, on a model too large to allocate."""

import jax.numpy as jnp
from jax import ShapeDtypeStruct


def huge(a, b):
    return a @ b


def scale(x, weak, strong):
    return x * weak, x * strong


huge_args = (ShapeDtypeStruct((1_000_000, 1_000_000), jnp.float32),) * 2


def scale_args():
    return jnp.ones(3, jnp.bfloat16), 2.0, jnp.float32(2.0)
