"""One Python name becomes four variables, each defined once."""

import jax.numpy as jnp
from jax import ShapeDtypeStruct


def reassign(x):
    x = x * 2
    x = x + 1
    x = jnp.tanh(x)
    return x


reassign_args = (ShapeDtypeStruct((3,), jnp.float32),)
