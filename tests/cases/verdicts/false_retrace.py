"""Three layers have their shapes checked once each. Nothing is traced again."""

import jax
import jax.numpy as jnp


def out_spec(layer, *args):
    def wrapped(*args):
        return layer(*args)

    return jax.make_jaxpr(wrapped)(*args).out_avals


out_spec(lambda x: jnp.tanh(x), jnp.ones((2, 3)))
out_spec(lambda x: x.sum(-1), jnp.ones((2, 3, 4)))
out_spec(lambda x: x @ x.T, jnp.ones((5, 5)))
