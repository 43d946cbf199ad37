import jax
import jax.numpy as jnp
import optax
from jax import lax

from tests.features.checks.cases import ONES, case

HALF, BRAIN = ONES.astype("f2"), ONES.astype(jnp.bfloat16)
SETTINGS = {"eps": 1e-9}


@case(HALF)
def from_a_variable(x):
    return x * lax.rsqrt(x * x + SETTINGS["eps"])  # rounded-constant


@case(HALF)
def as_a_bound(x):
    return jax.grad(lambda x: jnp.log(jnp.clip(x, 1e-10)).sum())(x)  # rounded-constant


@case(ONES)
def one_less_an_epsilon_in_f32(p):
    return jnp.minimum(p, 1 - 1e-8)  # rounded-constant


@case(BRAIN, BRAIN)
def a_decay(v, g):
    return 0.999 * v + 0.001 * g  # rounded-constant


@case(HALF)
def cast_on_an_earlier_line(x):
    eps = jnp.float16(1e-9)  # rounded-constant
    return x / (x + eps)


@case(BRAIN)
def given_to_a_library(g):
    held, lost = optax.ema(0.995), optax.ema(0.9995)
    first = held.update(g, held.init(g))
    return first, lost.update(g, lost.init(g))  # rounded-constant


@case(BRAIN, ONES)
def held_by_its_dtype(x, y):
    return x + 1e-8, 0.99 * x, y + 1e-12, 0.999 * y, x * 1.0 + 0.0


@case(BRAIN)
def ordinary_rounding(x):
    return x + 0.999, x * (1 + 1e-5) ** -0.5


@case(HALF)
def compared_or_dead(x):
    jnp.maximum(x, 1e-8)
    return x > 1e-8
