"""Dead code goes in one backward pass, and effects stay."""

import jax
import jax.numpy as jnp


def wasteful(x):
    _unused = jnp.sin(x) * 3
    return jnp.tanh(x + 1)


def noisy(x):
    wave = jnp.sin(x)
    jax.debug.print("{}", wave)
    _unused = wave * 3
    return jnp.tanh(x + 1)


wasteful_args = noisy_args = (jax.ShapeDtypeStruct((3,), jnp.float32),)
