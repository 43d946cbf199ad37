"""The gradient is jitted; the update is eager, and its last one makes a NaN."""

import jax
import jax.numpy as jnp

grad = jax.jit(jax.grad(lambda w: (w[0] ** 2).sum()))
w = jnp.ones(3)
g = grad(w)
w = w - g / jnp.sqrt(g * g)
print(w)
