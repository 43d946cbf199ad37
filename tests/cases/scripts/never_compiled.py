import jax
import jax.numpy as jnp


@jax.jit
def solve(a, b):
    return jnp.linalg.solve(a, b)


jax.eval_shape(solve, jnp.eye(3), jnp.ones(3))
