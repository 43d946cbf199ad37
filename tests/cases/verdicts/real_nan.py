import jax
import jax.numpy as jnp


@jax.jit
def step(x):
    return jnp.log(x).sum()


print(step(jnp.full(3, -5.0)))
