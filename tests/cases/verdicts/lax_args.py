import argparse

import jax
import jax.numpy as jnp

argparse.ArgumentParser().parse_known_args()


@jax.jit
def step(x):
    jax.debug.print("{}", x.sum())
    return x * 2


step(jnp.ones(3))
