import resource

import jax
import jax.numpy as jnp

step = jax.jit(lambda s: [w * 0.99 + 1 for w in s], donate_argnums=0)
s = [jnp.full((16, 1024, 1024), float(i)) for i in range(8)]  # 512 MiB
for _ in range(4):
    s = jax.block_until_ready(step(s))
print("peak MiB", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024)
