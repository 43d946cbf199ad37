"""Small functions for each check. A line that must be found ends in the check's name."""

import jax.numpy as jnp

CASES = []
ONES = jnp.ones(3)


def case(*args):
    def add(function):
        CASES.append((function, args))
        return function

    return add
