import jax.numpy as jnp
from jax import lax


def loss(params, xs):
    def cell(h, x):
        return (jnp.tanh(lax.stop_gradient(h) * params["w"] + x), None)

    return lax.scan(cell, params["h0"], xs)[0].sum()


loss_args = ({"w": jnp.ones(3), "h0": jnp.ones(3)}, jnp.ones((4, 3)))
