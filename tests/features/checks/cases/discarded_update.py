import jax
from jax import lax

from tests.features.checks.cases import ONES, case


@case(ONES)
def a_statement(x):
    x.at[1:].add(1.0)  # discarded-update
    lax.dynamic_update_slice(x, x[:1], (0,))  # discarded-update
    return x


def clear(x):
    x = x.at[0].set(0.0)  # discarded-update


@case(ONES)
def in_a_helper_that_returns_nothing(x):
    clear(x)
    return x


@case(ONES)
def pruned_by_grad(x):
    def body(x, _):
        x.at[0].set(0.0)  # discarded-update
        return x * x, None

    return jax.grad(lambda x: lax.scan(body, x, length=2)[0].sum())(x)


@case(ONES)
def read_by_a_later_iteration(x):
    rows = []
    for i in range(3):
        rows.append(x.sum())
        x = x.at[i].set(0.0)
    rows.sort(key=id)
    return sum(rows)


@case(ONES)
def dropped_by_the_caller(x):
    def step(x):
        cache = x.at[0].set(2.0)
        return x + 1, cache

    return step(x)[0]


if hasattr(jax, "new_ref"):

    @case(ONES)
    def a_ref_changes_in_place(x):
        ref = jax.new_ref(x)
        ref.at[0].set(5.0)
        return ref[...]
