"""A body whose axes are automatic, under a mesh whose axes are explicit."""

import jax
import jax.numpy as jnp
from jax.sharding import AxisType, auto_axes
from jax.sharding import PartitionSpec as P

jax.set_mesh(jax.make_mesh((1,), ("d",), axis_types=(AxisType.Explicit,)))


@auto_axes(out_sharding=P())
def shifted(x):
    return jax.lax.iota(jnp.float32, 4) + x


@jax.jit
def f(x):
    return shifted(x)


f_args = (jnp.ones(4),)

if __name__ == "__main__":
    print(f(*f_args))
