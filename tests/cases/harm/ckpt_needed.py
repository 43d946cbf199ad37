"""The save returns a status that the step hands on."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import io_callback


def save(w):
    np.save("ckpt.npy", np.asarray(w))
    return np.int32(1)


@jax.jit
def step(w, x):
    w = w - 0.1 * jax.grad(lambda w: ((x @ w - 7.0) ** 2).mean())(w)
    return w, io_callback(save, jax.ShapeDtypeStruct((), jnp.int32), w)


if __name__ == "__main__":
    w = jnp.zeros(3)
    for _ in range(50):
        w, ok = step(w, jnp.eye(3))
    jax.effects_barrier()
