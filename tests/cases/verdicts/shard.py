import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

ROWS = NamedSharding(Mesh(np.array(jax.devices()), ("d",)), P("d"))


def f(x):
    return jnp.sort(x)
