import jax.numpy as jnp


def f(x):
    for _ in range(3000):
        x = jnp.sin(x)
    return x


def g(x):
    return x
