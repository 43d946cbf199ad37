"""Branches are bodies, branch 0 is False, and the merge is one result."""

import jax.numpy as jnp
from jax import ShapeDtypeStruct, lax


def double(x):
    return x * 2


def add_one(x):
    return x + 1


def choose(p, x):
    return lax.cond(p > 0, double, add_one, x)


choose_args = (ShapeDtypeStruct((), jnp.float32), ShapeDtypeStruct((3,), jnp.float32))
