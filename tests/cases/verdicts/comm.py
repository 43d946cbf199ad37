"""For four devices. Each array is a bf16[1024,1024] of 2 MiB."""

import jax
import jax.numpy as jnp
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P

mesh = jax.make_mesh((4,), ("d",), axis_types=(AxisType.Explicit,))
jax.set_mesh(mesh)


def S(*p):
    return jax.ShapeDtypeStruct((1024, 1024), jnp.bfloat16, sharding=NamedSharding(mesh, P(*p)))


def gather(x):
    return jax.sharding.reshard(x, P())


gather_args = (S("d"),)


def reduce(x, w):
    return jnp.dot(x, w, out_sharding=P())


reduce_args = (S(None, "d"), S("d"))


def sharded(x):
    return jnp.tanh(x)


sharded_args = (S("d"),)


def blame(x, w):
    h = jnp.tanh(x)
    h = jax.sharding.reshard(h, P(None, "d"))
    return jnp.dot(h, w, out_sharding=P())  # w is replicated, so this line needs the gather


blame_args = (S(None, "d"), S())


def local(x):
    return jax.shard_map(lambda s: jnp.tanh(s), in_specs=P("d"), out_specs=P("d"))(x)


local_args = (S("d"),)
