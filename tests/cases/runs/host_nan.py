import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

here = NamedSharding(Mesh(np.array(jax.devices()[:1]), ("x",)), P())
host = here.with_memory_kind("pinned_host")


@jax.jit(out_shardings=(here, host))
def step(w, moment):
    moment = 0.9 * jax.device_put(moment, here) + jnp.log(w)
    return w - 0.4, moment


w, moment = jax.device_put(jnp.ones(1024), here), jax.device_put(jnp.zeros(1024), host)
for n in range(6):
    w, moment = step(w, moment)
    print(n, np.asarray(moment)[0])
