"""Random programs, each written twice, with a step on every line."""

import random

import jax
import jax.numpy as jnp
import numpy as np

ROWS, WIDTH = 6, 12
# The ways to write each step, and then some slips in it. `w` is a matrix, and `b` a row.
STEPS = [
    (
        ["x @ w", "jnp.einsum('td,df->tf', x, w)", "(w.T @ x.T).T", "(x[:, :, None] * w).sum(1)"],
        ["x @ w.T", "jnp.einsum('td,fd->tf', x, w)", "x @ w / 2"],
    ),
    (["x + b", "b + x", "x - -b", "x + jnp.tile(b, (6, 1))"], ["x - b", "x + b[::-1]", "x * b"]),
    (
        ["jnp.tanh(x)", "2 * jax.nn.sigmoid(2 * x) - 1", "jnp.sinh(x) / jnp.cosh(x)"],
        ["jax.nn.sigmoid(x)", "2 * jax.nn.sigmoid(x) - 1", "jnp.clip(x, -1, 1)"],
    ),
    (
        ["jax.nn.silu(x)", "x * jax.nn.sigmoid(x)", "x / (1 + jnp.exp(-x))"],
        ["jax.nn.gelu(x)", "x / (1 + jnp.exp(x))", "jax.nn.relu(x)"],
    ),
    (
        [
            "x / jnp.sqrt(jnp.mean(x**2, -1, keepdims=True) + 1e-6)",
            "x * lax.rsqrt((x * x).sum(-1, keepdims=True) / 12 + 1e-6)",
            "x * (jnp.einsum('td,td->t', x, x) / 12 + 1e-6)[:, None] ** -0.5",
        ],
        [
            "x * lax.rsqrt((x * x).sum(-1, keepdims=True) / 11 + 1e-6)",
            "x * lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-2)",
            "x * lax.rsqrt((x * x).mean(0, keepdims=True) + 1e-6)",
        ],
    ),
    (
        ["x - x.mean(-1, keepdims=True)", "(x.T - x.sum(1) / 12).T", "x @ (jnp.eye(12) - 1 / 12)"],
        ["x - x.mean(0)", "x - x.mean()", "x - x.sum(-1, keepdims=True)"],
    ),
    (
        [
            "x + jax.nn.softmax(x @ x.T / 12) @ x",
            "x + jnp.einsum('st,sd->td', jax.nn.softmax((x / 12) @ x.T, 0), x)",
            "x + jnp.exp(jax.nn.log_softmax(x @ x.T / 12)) @ x",
        ],
        ["x + jax.nn.softmax(x @ x.T / 12, 0) @ x", "x + jax.nn.softmax(x @ x.T) @ x"],
    ),
    (
        [
            "x.reshape(6, 3, 4).transpose(0, 2, 1).reshape(6, 12)",
            "jnp.stack(jnp.split(x, 3, 1), 2).reshape(6, 12)",
            "x[:, jnp.arange(12).reshape(3, 4).T.ravel()]",
        ],
        ["x.reshape(6, 4, 3).transpose(0, 2, 1).reshape(6, 12)", "x.T.reshape(6, 12)"],
    ),
    (
        [
            "jnp.cumsum(x, 0) / 2",
            "jnp.tril(jnp.ones((6, 6))) @ x * 0.5",
            "lax.scan(lambda c, r: (c + r, c + r), x[0] * 0, x)[1] / 2",
        ],
        ["jnp.cumsum(x, 1) / 2", "jnp.tril(jnp.ones((6, 6)), -1) @ x * 0.5"],
    ),
    (
        [
            "jnp.concatenate([-x[:, 6:], x[:, :6]], 1) + x",
            "x + jnp.roll(x, 6, 1) * jnp.where(jnp.arange(12) < 6, -1, 1)",
        ],
        ["jnp.concatenate([x[:, 6:], -x[:, :6]], 1) + x", "jnp.roll(x, 6, 1) + x"],
    ),
]
_HEAD = ["import jax, jax.numpy as jnp", "from jax import lax", "def layer(x, w, b):"]
_LOOPS = [
    ["    for w, b in zip(ws, bs):", "        x = layer(x, w, b)", "    return x"],
    ["    return lax.scan(lambda x, it: (layer(x, *it), None), x, (ws, bs))[0]"],
    ["    return lax.fori_loop(0, 2, lambda i, x: jax.jit(layer)(x, ws[i], bs[i]), x)"],
]


def sources(seed):
    """A program, a rewrite of it, that rewrite with one slip, and the slip's line."""
    choose = random.Random(seed)
    steps = [STEPS[0], *choose.sample(STEPS[1:], choose.randint(3, 5))]
    choose.shuffle(steps)
    old, new = ([choose.choice(forms) for forms, _ in steps] for _ in range(2))
    position, slipped = choose.randrange(len(steps)), list(new)
    slipped[position] = choose.choice(steps[position][1])
    loops = choose.choice(_LOOPS), *[choose.choice(_LOOPS)] * 2

    def source(lines, loop):
        body = [f"    x = {line}" for line in lines]
        return "\n".join([*_HEAD, *body, "    return x", "def f(ws, bs, x):", *loop])

    return *map(source, (old, new, slipped), loops), len(_HEAD) + position + 1


def function_of(source, path):
    path.write_text(source, encoding="utf-8")
    scope = {}
    exec(compile(source, path, "exec"), scope)
    return scope["f"]


def arguments():
    normal = np.random.default_rng(0).normal
    arrays = normal(size=(2, WIDTH, WIDTH)) / 4, normal(size=(2, WIDTH)), normal(size=(ROWS, WIDTH))
    return jax.tree.map(jnp.float32, arrays)
