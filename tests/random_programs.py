"""Seeded random programs of scalars, with jit, scan, while and cond nested in each other."""

import random

import jax
import jax.numpy as jnp
from jax import lax

WIDTH = 4


def random_function(seed, depth=2):
    """From WIDTH scalars to WIDTH scalars. Every operand affects its operation's result."""
    choose = random.Random(seed)
    steps = [_step(choose, depth) for _ in range(choose.randint(1, 4))]
    outputs = [choose.random() for _ in range(WIDTH)]

    def function(*values):
        values = list(values)
        for step in steps:
            values += step(values)
        return tuple(_pick(values, position**0.5) for position in outputs)

    return function


def _pick(values, position):
    return values[int(position * len(values))]


def _step(choose, depth):
    kind = choose.choice(["sin", "add", "sub"] + ["jit", "scan", "while", "cond"] * (depth > 0))
    positions = [choose.random() for _ in range(WIDTH + 1)]
    if kind in ("jit", "scan", "while", "cond"):
        first, second = (random_function(choose.random(), depth - 1) for _ in range(2))

    def step(values):
        extra, *operands = (_pick(values, position) for position in positions)
        if kind == "sin":
            return [jnp.sin(extra) + 2 * extra]
        if kind in ("add", "sub"):
            return [extra + 0.7 * operands[0] if kind == "add" else extra - 1.3 * operands[0]]
        if kind == "jit":
            return jax.jit(first)(*operands)
        if kind == "cond":
            return lax.cond(extra > 0, first, second, *operands)
        if kind == "scan":
            return lax.scan(lambda c, _: (first(*c), None), tuple(operands), length=WIDTH + 1)[0]
        start = (0.0, tuple(operands))
        limit = jnp.clip(extra, -1, 3)
        return lax.while_loop(lambda s: s[0] < limit, lambda s: (s[0] + 1, first(*s[1])), start)[1]

    return step
