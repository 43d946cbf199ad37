from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from tests.features.checks.cases import case


@case(0.0)
def beside_a_counter(x):
    def body(state):
        return state[0] * 2, state[1] + 1

    return lax.while_loop(lambda state: state[0] < 9, body, (x, 0))  # endless-loop


@case(1.0)
def in_a_cycle(x):
    return lax.while_loop(lambda x: abs(x) > 0.5, lambda x: -x, x)  # endless-loop


@case(jnp.float32(2**24 - 5000))
def only_after_many_iterations(x):
    return lax.while_loop(lambda x: x < 2e7, lambda x: x + 1, x)  # endless-loop


@case(jnp.arange(2999.0, -1, -1))
def inside_a_compiled_iteration(xs):
    def doubled(_, x):
        return None, lax.while_loop(lambda x: x < 100, lambda x: x * 2, x)  # endless-loop

    return lax.scan(doubled, None, xs)[1]


@case(jnp.arange(2999.0, -1, -1))
def a_large_carry_in_a_cycle_inside_a_compiled_iteration(xs):
    def turned(_, x):
        def body(ring):
            return jnp.roll(ring, 1000) - (x > 0)

        ring = jnp.arange(7000.0)
        return None, lax.while_loop(lambda it: it.min() >= 0, body, ring)[0]  # endless-loop

    return lax.scan(turned, None, xs)[1]


@case(jnp.arange(3000) // 2999 * 4000)
def a_large_carry_that_only_moves_inside_a_compiled_iteration(ends):
    def turned(_, end):
        ring = jnp.arange(5000) == 0
        return None, lax.while_loop(lambda it: ~it[end], partial(jnp.roll, shift=1), ring)[0]

    return lax.scan(turned, None, ends)[1]


@case(jnp.ones((3000, 2)).at[-1, 0].set(0))
def one_member_inside_a_compiled_iteration(xs):
    def doubled(x):
        return lax.while_loop(lambda x: x < 100, lambda x: x * 2, x)  # endless-loop

    return lax.map(jax.vmap(doubled), xs)


@case(0.0)
def only_the_counter_decides(x):
    return lax.while_loop(lambda s: s[1] < 5000, lambda s: (s[0] * 2, s[1] + 1), (x, 0))


@case(jnp.zeros(5000))
def only_a_large_array_changes(x):
    def body(state):
        return state[0].at[-1].add(1), state[0][-1] < 30

    return lax.while_loop(lambda state: state[1], body, (x, True))[0]


@case(jnp.array([1.0, 50.0]))
def members_that_are_done_stand_still(x):
    return jax.vmap(lambda x: lax.while_loop(lambda x: x < 100, lambda x: x * 2, x))(x)


@case(0.0)
def a_callback_decides(x):
    answers = iter([0.0] * 5 + [1.0] * 100)

    def body(x):
        return jax.pure_callback(lambda _: np.float32(next(answers)), x, x)  # callback-in-loop

    return lax.while_loop(lambda x: x < 1, body, jnp.float32(x))
