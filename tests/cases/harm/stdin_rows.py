import sys

import jax
import jax.numpy as jnp

rows = [float(line) for line in sys.stdin]
total = jax.jit(lambda x: x.sum())(jnp.array(rows))
with open("result.txt", "w") as result:
    result.write(f"{len(rows)} rows, total {total}\n")
