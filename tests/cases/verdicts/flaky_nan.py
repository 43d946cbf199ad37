"""The batch comes from the host; only the third is bad."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import io_callback

batches = iter([1.0, 2.0, -1.0, 3.0, 4.0, 5.0])


@jax.jit
def step(w):
    x = io_callback(lambda: np.float32(next(batches)), jax.ShapeDtypeStruct((), jnp.float32))
    return w + jnp.log(x)


w = jnp.zeros(2)
for _ in range(4):
    w = step(w)
