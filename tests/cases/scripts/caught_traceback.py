import traceback

import jax
import jax.numpy as jnp

try:
    jax.jit(lambda x: x + jnp.ones(3))(jnp.ones(2))
except TypeError as error:
    print([frame.name for frame in traceback.extract_tb(error.__traceback__)])
