import jax


def scale(x, n):
    return x * n


print(jax.jit(scale, static_argnums=1)(1.0, 2))
print(jax.jit(scale)(1.0, 2))
