import jax
import jax.numpy as jnp


@jax.jit
def step(w, x):
    w[...] += jnp.log(x)


w = jax.new_ref(jnp.ones(3))
step(w, -jnp.ones(3))
print(w)
