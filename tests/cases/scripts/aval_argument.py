import jax
import jax.numpy as jnp

sine = jax.jit(lambda x: jnp.sin(x))
sine.lower(jax.typeof(jnp.ones(3)))
print("lowered")
