import jax
import jax.numpy as jnp


@jax.jit
def warmup(x):
    return x * 2


warmup(jnp.ones(3))
raise RuntimeError("the data is missing")
