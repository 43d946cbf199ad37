"""A scan whose xs is a Ref, as in JAX's guide to Refs."""

import jax
import jax.numpy as jnp


@jax.jit
def f(rows):
    cells = jax.new_ref(rows)

    def double(total, cell):
        cell[...] *= 2
        return total + cell[...], None

    return jax.lax.scan(double, 0.0, cells)[0]


f_args = (jnp.array([1.0, 2.0, 4.0]),)
if __name__ == "__main__":
    print(f(*f_args))
