"""It logs each loss, and saves a checkpoint in a thread. The NaN comes at step 40."""

import threading
import time

import jax
import jax.numpy as jnp


def save(n):
    with open("async.ckpt", "w") as f:
        f.write(f"begin {n}\n")
        f.flush()
        time.sleep(2)
        f.write("end\n")


@jax.jit
def step(w):
    return w - 1, jnp.log(w)


w = jnp.float32(38.5)
with open("metrics.csv", "w") as log:
    for n in range(50):
        w, loss = step(w)
        log.write(f"{n},{loss}\n")
        if n == 35:
            threading.Thread(target=save, args=(n,)).start()
