"""The set-up is an ordinary jit; the training step is compiled ahead of time, and makes a NaN."""

import jax
import jax.numpy as jnp


@jax.jit
def init(k):
    return jax.random.normal(k, (3,))


def step(w):
    return jnp.log(w - 10)


w = init(jax.random.key(0))
fast = jax.jit(step).lower(w).compile()
for _ in range(3):
    w = fast(w)
print(w)
