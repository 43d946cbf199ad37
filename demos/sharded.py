"""A train step whose weights and batch are split over all devices, as in FSDP."""

import jax
import jax.numpy as jnp

LAYERS, WIDTH, BATCH = 32, 16384, 65536


def layer(x, w):
    return x + jnp.tanh(x @ w), None


def loss(weights, batch):
    hidden, _ = jax.lax.scan(layer, batch, weights)
    return jnp.mean(hidden**2)


@jax.jit(donate_argnums=0)
def step(weights, batch):
    return weights - 0.01 * jax.grad(loss)(weights, batch)


def step_args():
    mesh = jax.sharding.Mesh(jax.devices(), ("data",))

    def split(shape, *axes):
        sharding = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(*axes))
        return jax.ShapeDtypeStruct(shape, jnp.float32, sharding=sharding)

    return split((LAYERS, WIDTH, WIDTH), None, "data"), split((BATCH, WIDTH), "data")
