import jax
import jax.numpy as jnp
from jax import lax

from tests.features.checks.cases import case

TABLE, IDS = jnp.arange(1.0, 21).reshape(10, 2), jnp.array([1, 12, 5])


@case(TABLE, IDS)
@case(TABLE, -IDS)
@case(jnp.ones((10, 2)), IDS)
def read(table, ids):
    return table[ids].sum()  # index-range


@case(TABLE, IDS)
def only_the_gradient(table, ids):
    return jax.grad(lambda table: table[ids].sum())(table)  # index-range


@case(TABLE, IDS)
def written(table, ids):
    return table.at[ids].set(20.0)  # index-range


@case(TABLE, 8)
def a_slice_is_shifted(table, start):
    return lax.dynamic_slice_in_dim(table, start, 3)  # index-range


@case(TABLE, IDS)
def a_cache_is_full(table, ids):
    def write(i):
        return lax.dynamic_update_slice(table, table[:1], (i, 0))  # index-range

    return jax.vmap(write)(ids)


@case(TABLE, IDS)
def one_is_masked_and_one_is_not(table, ids):
    safe = jnp.where(ids < 10, table[ids, 0], 0)
    return safe + jnp.where(ids > 1, table[ids, 1], 0)  # index-range


@case(jnp.arange(3000.0))
def late_in_a_long_loop(x):
    following = jax.jit(lambda i: x[i + 1])  # index-range

    def body(total, i):
        return total + lax.cond(i > 5, following, lambda _: 0.0, i), None

    return lax.scan(body, 0.0, jnp.arange(3000))[0]


@case(jnp.zeros(2999))
def written_late_in_a_long_loop(x):
    return lax.fori_loop(0, 3000, lambda i, x: x.at[i].set(1.0), x)  # index-range


@case(TABLE, IDS)
def an_explicit_mode(table, ids):
    read = table.at[ids].get(mode="fill", fill_value=0), jnp.take(table, ids, 0, mode="clip")
    return read, table.at[ids].set(0.0, mode="drop"), jnp.take(table, ids, 0, fill_value=0)


@case(TABLE, IDS)
def masked(table, ids):
    is_valid = ids < len(table)
    gradient = jax.grad(lambda table: jnp.where(is_valid, table[ids, 0], 0).sum())(table)
    return gradient, table[ids, 1] * is_valid, table[ids][0], table.at[ids, 0].add(1.0 * is_valid)


@case(TABLE, IDS)
def sent_out_of_range_to_be_dropped(table, ids):
    return table.at[jnp.where(ids > 3, ids % 10, len(table))].set(0.0)


@case(jnp.arange(3000.0))
def masked_in_a_long_loop(x):
    def body(total, i):
        return total + jnp.where(i + 9 < len(x), x[i + 9], 0), None

    return lax.scan(body, 0.0, jnp.arange(3000))[0]


@case(TABLE, IDS)
def inside_jaxs_own_functions(table, ids):
    sums = jax.ops.segment_sum(table[:3], ids, 6)
    return sums, jnp.bincount(ids, length=4), jnp.unique(ids, size=5), table[ids - 11]
