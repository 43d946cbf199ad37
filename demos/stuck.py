"""A regression with two bugs, neither of which raises an error."""

import jax
import jax.numpy as jnp


def loss(w, x, y):
    guess = x @ w
    error = jnp.mean((guess - y) ** 2)
    penalty = jnp.linalg.norm(w)
    return error + 0.001 * penalty


@jax.jit
def step(w, x, y):
    value, gradient = jax.value_and_grad(loss)(w, x, y)
    return w - 0.1 * gradient, value


if __name__ == "__main__":
    x = jnp.sin(jnp.arange(96.0) ** 2).reshape(32, 3)
    y = x @ jnp.array([2.0, -1.0, 0.5])
    w = jnp.zeros((3, 1))
    for count in range(101):
        w, value = step(w, x, y)
        if count % 50 == 0:
            print(f"step {count}: loss {value:.2f}")
