"""Two bugs that raise no error: a column meets a vector, and a key is used twice."""

import jax
import jax.numpy as jnp


def loss(w, x, y, key):
    x = x + 0.1 * jax.random.normal(key, x.shape)
    x = x * jax.random.bernoulli(key, 0.9, x.shape)
    guess = x @ w
    return jnp.mean((guess - y) ** 2)


loss_args = jnp.ones((4, 1)), jnp.ones((32, 4)), jnp.arange(32.0), jax.random.key(0)
