import jax
import jax.numpy as jnp
from jax import lax


def solver(a):
    return lax.while_loop(lambda c: c[0] < 1000, lambda c: (c[0] + 1, c[1] @ a), (0, a))[1]


def qr(a):
    return jnp.linalg.inv(a)


def big(x):
    return jnp.outer(x, x)


def attn(x):
    with jax.named_scope("attention"):
        return x.astype("f4") * 2
