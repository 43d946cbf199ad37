"""One bug in a random program under nested transforms is found on its line, and nothing else is."""

import random

import jax
import jax.numpy as jnp
import pytest

import jaxpr_tui

# Each has the line with the bug, and the same line without it. All give `x` from `x` and `key`.
BUGS = {
    "key-reuse": (
        "x = x + normal(key, (4,)) * normal(key, (4,))",
        "x = x + normal(fold_in(key, 8), (4,)) * normal(fold_in(key, 9), (4,))",
    ),
    "broadcast": (
        "x = x + ((x[:, None] @ x[:1, None]) - x).mean()",
        "x = x + ((x[:, None] @ x[:1, None])[:, 0] - x).mean()",
    ),
    "discarded-update": ("x.at[0].set(1.0)", "x = x.at[0].set(1.0)"),
    "index-range": ("x = x * x[jnp.arange(4) + 1]", "x = x * x[(jnp.arange(4) + 1) % 4]"),
    "integer-overflow": (
        "x = x * ((jnp.arange(4) + 70_000) * 70_000) / 1e9",
        "x = x * ((jnp.arange(4) + 7_000) * 7_000) / 1e9",
    ),
    "lossy-cast": (
        "x = x * jnp.arange(999).astype('bfloat16')[-4:].astype('f4') / 999",
        "x = x * jnp.arange(999).astype('float32')[-4:] / 999",
    ),
    "rounded-constant": (
        "x = x * (x.astype('float16') + 1e-8).astype('f4')",
        "x = x * (x.astype('float16') + 1e-4).astype('f4')",
    ),
}
HEALTHY = [
    "x = jnp.sin(x) + x",
    "x = x + normal(fold_in(key, {n}), (4,)) / 9",
    "x = x - (x[:, None] - x).mean(0) / 9",
    "x = x + jnp.where(jnp.arange(4) < 3, x[jnp.arange(4) + 1], 0) / 9",
]
AROUND = {
    "jit": "x = jax.jit({f})(x, sub)",
    "scan": "x = lax.scan(lambda x, key: ({f}(x, key), None), x, split(sub, 2))[0]",
    "cond": "x = lax.cond(x[0] < 1e30, {f}, lambda x, key: x, x, sub)",
    "vmap": "x = jax.vmap({f})(jnp.stack([x, x / 2]), split(sub, 2)).mean(0)",
    "grad": "x = x + jax.grad(lambda x: jnp.sin({f}(x, sub)).sum())(x) / 9",
}
HEAD = [
    "import jax, jax.numpy as jnp",
    "from jax import lax",
    "from jax.random import fold_in, normal, split",
]


def source(seed, line):
    choose, lines = random.Random(seed), list(HEAD)
    for depth in range(choose.randint(2, 4)):
        body = [choose.choice(HEALTHY).format(n=n) for n in range(choose.randint(0, 2))]
        own = [line]
        if depth:
            own = ["sub = fold_in(key, 7)", choose.choice(list(AROUND.values())).format(f="inner")]
        position = choose.randint(0, len(body))
        body[position:position] = own
        lines += [f"def f{depth}(x, key):"]
        lines += [f"    {it.replace('inner', f'f{depth - 1}')}" for it in (*body, "return x * 1.5")]
    return [*lines, f"f = f{depth}"]


def found_in(lines, path):
    path.write_text("\n".join(lines), encoding="utf-8")
    scope = {}
    exec(compile("\n".join(lines), path, "exec"), scope)
    findings = jaxpr_tui.trace(scope["f"], jnp.linspace(0.1, 0.9, 4), jax.random.key(0)).check()
    return [(it.check, lines[int(it.source.rpartition(":")[2]) - 1].strip()) for it in findings]


@pytest.mark.parametrize("seed", range(21))
def test_it_is_found_on_its_line_and_the_program_without_it_is_clean(seed, tmp_path):
    name, (wrong, right) = list(BUGS.items())[seed % len(BUGS)]
    assert found_in(source(seed, wrong), tmp_path / "wrong.py") == [(name, wrong)]
    assert found_in(source(seed, right), tmp_path / "right.py") == []
