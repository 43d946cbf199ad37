"""A training script for `jaxpr-tui run`. Its short last batch makes `step` trace twice."""

import argparse

import jax
import jax.numpy as jnp
import numpy as np

parser = argparse.ArgumentParser()
parser.add_argument("--rows", type=int, default=20)
flags = parser.parse_args()


def loss(w, x, y):
    return jnp.mean((x @ w - y) ** 2)


@jax.jit
def step(w, x, y):
    value, gradient = jax.value_and_grad(loss)(w, x, y)
    return w - 0.1 * gradient, value


xs = np.random.default_rng(0).normal(size=(flags.rows, 3)).astype(np.float32)
ys, weights = xs.sum(axis=1), jnp.zeros(3)
for start in range(0, flags.rows, 8):
    weights, value = step(weights, xs[start : start + 8], ys[start : start + 8])
    print(f"loss {value:.3f}")
