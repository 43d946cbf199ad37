import jax
import jax.numpy as jnp


@jax.jit
def step(x, stride):
    return jax.lax.while_loop(lambda c: c[0] < 10, lambda c: (c[0] + stride, c[1] * 2), (0, x))[1]


step(jnp.ones(3), 2)
