import jax
import jax.numpy as jnp
from jax import lax

from tests.features.checks.cases import ONES, case

normal, split, fold_in = jax.random.normal, jax.random.split, jax.random.fold_in
KEY, LEGACY = jax.random.key(0), jax.random.PRNGKey(0)


@case(KEY)
@case(LEGACY)
def drawn_twice(key):
    a = normal(key, (3,))
    return a + jax.random.uniform(key, (3,))  # key-reuse


@case(KEY)
@case(LEGACY)
def split_twice(key):
    a, _ = split(key)
    _, b = split(key)  # key-reuse
    return normal(a) + normal(b)


@case(KEY)
@case(LEGACY)
def one_part_by_two_ways(key):
    keys = split(key, 3)
    first, second, _ = keys
    a = normal(first) + normal(second)
    return a + normal(keys[1])  # key-reuse


@case(LEGACY)
def a_part_and_then_all(key):
    keys = split(key, 3)
    a = normal(keys[2])
    return a + jax.vmap(normal)(keys)  # key-reuse


@case(KEY)
def folded_with_the_same_data(key):
    a = normal(fold_in(key, 1))
    return a + normal(fold_in(key, 1))  # key-reuse


def dropout(key, x):
    return x * jax.random.bernoulli(key, 0.5, x.shape)


@case(KEY, ONES)
def through_one_helper(key, x):
    x = jax.jit(dropout)(key, x)
    return jax.jit(dropout)(key, x + 1)  # key-reuse


@case(KEY)
def in_a_python_loop(key):
    total = 0
    for _ in range(3):
        total = total + normal(key)  # key-reuse
    return total


@case(KEY)
def in_a_comprehension(key):
    return [normal(key) for _ in range(3)]  # key-reuse


@case(KEY)
def for_each_leaf(key):
    return jax.tree.map(lambda x: x + normal(key, x.shape), [ONES, ONES])  # key-reuse


@case(LEGACY)
def captured_by_a_scan(key):
    def body(total, _):
        return total + normal(key), None  # key-reuse

    return lax.scan(body, 0.0, length=4)[0]


@case(KEY)
def carried_unchanged(key):
    def body(state):
        key, x = state
        _, sub = split(key)  # key-reuse
        return key, x + 1 + abs(normal(sub))

    return lax.while_loop(lambda state: state[1] < 5, body, (key, 0.0))[1]


@case(KEY, ONES)
def hoisted_by_grad(key, x):
    def body(x, _):
        return x * normal(key, x.shape), None  # key-reuse

    return jax.grad(lambda x: lax.scan(body, x, length=3)[0].sum())(x)


@case(KEY, ONES)
def before_a_mapped_cond_and_inside(key, x):
    def one(x):
        x = x + normal(key)
        return lax.cond(x > 0, lambda: normal(key), lambda: x)  # key-reuse

    return jax.vmap(one)(x)


@case(KEY)
@case(LEGACY)
def split_properly(key):
    keys = split(key, 4)
    key, sub = split(keys[3])
    return normal(keys[0]) + normal(keys[1]) + normal(key) + jax.random.beta(sub, 1.0, 2.0)


@case(KEY)
def folded_with_other_data(key):
    def body(i, total):
        return total + normal(fold_in(key, i))

    return lax.fori_loop(2, 5, body, normal(fold_in(key, 0)) + normal(jax.random.clone(key)))


@case(LEGACY)
def carried_and_scanned(key):
    def body(key, own):
        key, sub = split(key)
        return key, normal(sub) + normal(own)

    first, second = split(key)
    key, drawn = lax.scan(body, first, split(second, 3))
    return drawn + normal(key)


@case(KEY, ONES)
def in_two_branches(key, x):
    def one(x):
        return lax.cond(x > 0, lambda: normal(split(key)[0]), lambda: 2 * normal(split(key)[0]))

    return jax.grad(lambda x: jax.jit(jax.vmap(lambda x: x * one(x)))(x).sum())(x)


@case(KEY, 1.0)
def in_the_branches_of_a_real_cond(key, x):
    return lax.cond(x > 0, lambda: normal(key), lambda: jax.random.uniform(key))


@case(KEY, ONES)
def on_the_two_sides_of_a_where(key, x):
    return jnp.where(x > 0, normal(key, x.shape) + 1, jax.random.uniform(key, x.shape))


@case(KEY, ONES)
def drawn_again_by_remat(key, x):
    return jax.value_and_grad(lambda x: jax.checkpoint(dropout)(key, jnp.sin(x)).sum())(x)


@case(KEY, ONES)
def a_loss_beside_its_gradient(key, x):
    def loss(x):
        return (dropout(key, x) ** 2).sum()

    return loss(x), jax.grad(loss)(x)


@case(KEY)
def one_draw_is_dead(key):
    normal(key, (2,))
    return normal(key)
