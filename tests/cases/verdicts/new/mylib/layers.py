import jax.numpy as jnp


def block(x):
    return jnp.tanh(x @ x @ x @ x)
