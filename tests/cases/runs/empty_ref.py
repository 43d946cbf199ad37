"""Scratch space from jax.empty_ref."""

import jax
import jax.numpy as jnp


@jax.jit
def f(x):
    scratch = jax.empty_ref(jax.typeof(x))
    scratch[...] = x + 1
    return scratch[...] * 3


f_args = (jnp.array([1.0, 2.0]),)
if __name__ == "__main__":
    print(f(*f_args))
