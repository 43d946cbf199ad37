import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from tests.features.checks.cases import case

BIG, PIXELS = jnp.array([3, 70_000]), jnp.uint8([10, 200])


@case(BIG)
def a_product(x):
    return (x * x) % 1_000_003  # integer-overflow


@case(BIG * 30_000)
def sums(x):
    total = jnp.sum(jnp.tile(x, 2))  # integer-overflow
    return total, jnp.cumsum(jnp.tile(x, 2))  # integer-overflow


@case(BIG)
def a_dot(x):
    return x @ x  # integer-overflow


@case(PIXELS)
def pixels(x):
    return x - x[::-1]  # integer-overflow


@case(BIG)
@case(BIG.astype("f4"))
def a_cast(x):
    return x.astype("i2")  # integer-overflow


@case(jnp.int32(0))
def late_in_a_long_loop(x):
    return lax.fori_loop(0, 3000, lambda i, x: x + 1_000_000, x)  # integer-overflow


@case(BIG)
def hashes(x):
    word = x.astype("u4") * np.uint32(2654435761) + 12345
    return word, (x * 73856093) ^ (x * 19349663), (x * 1103515245 + 12345) & 0xFFFF, x * x % 1024


@case(BIG)
def masked(x):
    return jnp.where(x < 40_000, x * x, -1)


@case(jnp.arange(5), jax.random.key(0))
def inside_jax(x, key):
    return 2**x, jax.random.randint(key, (9,), -(2**31), 2**31 - 1)
