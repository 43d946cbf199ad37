import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from tests.features.checks.cases import ONES, case
from tests.helpers import f32

BRAIN = ONES.astype(jnp.bfloat16)


@case(BRAIN, ONES)
def promoted(x, scale):
    return jnp.tanh(x * scale)  # promotion


@case(BRAIN, ONES)
def cast_back(x, scale):
    wide = x * scale
    return (x * scale + 1).astype(x.dtype), wide.astype(x.dtype)


@case(jnp.ones((2, 4, 4), "c8"), BRAIN)
def promoted_inside_jax(matrices, x):
    return jnp.linalg.det(matrices), x.mean(), x.var(), ONES * 1j


@case(ONES)
def a_callback_in_a_loop(x):
    def body(x, _):
        jax.debug.print("{}", x)  # callback-in-loop
        lax.cond(x[0] > 0, lambda: jax.debug.print("{}", x), lambda: None)
        return x + 1, None

    return lax.scan(body, x, length=3)[0]


LARGE, NOT_QUITE = np.ones(2**18, "f4"), np.ones(2**18 - 1, "f4")


@case(1.0)
def captured(x):
    small = x * NOT_QUITE
    return small, x * LARGE  # large-const


@case(1.0)
def a_sort_of_constants(x):
    return x + jnp.sort(jnp.arange(200_000.0))[0]  # constant-work


@case(f32(8192, 8192))
def an_attention_mask(scores):
    return jnp.where(jnp.tril(jnp.ones(scores.shape, bool)), scores, -1e9)


@case(ONES)
def long_and_short_loops(x):
    for _ in range(40):
        x = lax.cos(x)
    for _ in range(41):  # unrolled-loop
        x = lax.sin(x)
    return x


@case(jnp.ones(50))
def pythons_sum(x):
    short = sum(x[:9])
    return short + sum(x)  # unrolled-loop


@case([f32(size) for size in range(1, 50)])
def over_weights_of_many_shapes(weights):
    return sum(jnp.sum(w**2) for w in weights)


@case(f32(1000, 64))
def all_pairs(x):
    differences = x[:, None] - x  # blow-up
    return (differences**2).sum(-1).min()


@case(f32(512, 512), f32(256, 512))
def gradients_of_each_example(w, xs):
    def loss(w, x):
        return jnp.tanh(x @ w).sum()  # blow-up

    return abs(jax.vmap(jax.grad(loss), (None, 0))(w, xs)).max(0)


@case(f32(4096, 4096))
def as_large_as_its_input(x):
    return jnp.tanh(x @ x).sum()
