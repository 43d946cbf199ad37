import multiprocessing as mp

import jax
import jax.numpy as jnp


@jax.jit
def warm(x):
    return x + 1


def work(n):
    @jax.jit
    def step(x):
        jax.debug.print("{}", x)
        return jnp.log(-x)

    return float(step(jnp.float32(n)))


if __name__ == "__main__":
    warm(1.0)
    with mp.get_context("spawn").Pool(1) as p:
        print(p.map(work, [1]))
