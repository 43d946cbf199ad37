import jax
import jax.numpy as jnp
from jax import lax


def keys(k):
    return lax.map(lambda i: jax.random.fold_in(k, i), jnp.arange(3))


def dropout_loss(w, k):
    @jax.checkpoint
    def layer(carry, _):
        h, k = carry
        k, sub = jax.random.split(k)
        return (jnp.tanh(h * w) * jax.random.bernoulli(sub, 0.9), k), None

    return lax.scan(layer, (1.0, k), length=4)[0][0]
