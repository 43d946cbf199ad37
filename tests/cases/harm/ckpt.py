"""A train step that checkpoints and logs from inside jit."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import io_callback


def save(w):
    np.save("ckpt.npy", np.asarray(w))


def log(loss):
    with open("loss.log", "a") as f:
        f.write(f"{float(loss)}\n")


@jax.jit
def step(w, x):
    loss, g = jax.value_and_grad(lambda w: ((x @ w - 7.0) ** 2).mean())(w)
    w = w - 0.1 * g
    io_callback(save, None, w, ordered=True)
    jax.debug.callback(log, loss)
    return w


if __name__ == "__main__":
    w = jnp.zeros(3)
    for _ in range(50):
        w = step(w, jnp.eye(3))
    jax.effects_barrier()
