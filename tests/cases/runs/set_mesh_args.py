"""The module sets a mesh, and f_args places its array by a bare PartitionSpec. Needs 2 devices."""

import jax
import jax.numpy as jnp

jax.set_mesh(jax.make_mesh((2,), ("d",), axis_types=(jax.sharding.AxisType.Explicit,)))


@jax.jit
def f(x):
    return x * 2


def f_args():
    return (jax.device_put(jnp.ones(4), jax.P("d")),)


if __name__ == "__main__":
    print(f(*f_args()))
