"""The user's own names, against the values that Python bound to them."""

import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.names import python_names
from jaxpr_tui.program import snapshot
from jaxpr_tui.program.model import Recording
from tests.helpers import ROOT, Driver, as_data, equations, f32, needs, ran, recent_jax, traced

NAMES = ["a", "b", "c", "hidden", "logits", "x"]
EXPRESSIONS = [
    "jnp.sin({0}) + {k}",
    "{0} * {k} + {1}",
    "jnp.tanh({0}) - {k} * {1}",
    "jnp.where({0} > 0, {0} + {k}, {1} - {k})",
    "jax.nn.gelu({0} + {k})",
    "({0} + {k}).mean() + {1}",
    "jnp.var(jnp.cos({0})) + {1} * {k}",
    "helper({0}, {k})",
    "jitted({0}, {k})",
    "({0} if {k} > 1 else {1}) + {k}",
    "(jnp.cos({0})\n        + {k})",
]
HELPERS = """
def helper(v, k):
    inner = jnp.cos(v) * k
    seen("inner", inner)
    return inner + 1.5
jitted = jax.jit(lambda v, k: jnp.cos(v) * k - 0.5)
"""


def random_source(seed):
    """`seen` follows each assignment, and binds no primitive."""
    choose, bound, lines = random.Random(seed), ["x"], []

    def expression():
        operands = choose.choices(bound, k=2)
        return choose.choice(EXPRESSIONS).format(*operands, k=round(choose.uniform(0.3, 1.9), 3))

    for _ in range(8):
        first, second = choose.sample(NAMES, 2)
        old = choose.choice(bound)
        statement, targets = choose.choice(
            [
                *[(f"{first} = {expression()}", [first])] * 4,
                (f"{first}, {second} = {expression()}, {expression()}", [first, second]),
                (f"{first} = {second} = {expression()}", [first, second]),
                (f"{old} += {expression()}", [old]),
                (f"for _ in range(2): {old} = {expression()}", [old]),
            ]
        )
        lines.append("; ".join([statement, *(f"seen({name!r}, {name})" for name in targets)]))
        bound += targets
    body = "\n    ".join([*lines, f"return ({' + '.join(dict.fromkeys(bound))}).sum()"])
    return f"def function(x):\n    {body}\n{HELPERS}"


def in_a_scan(function):
    return lambda x: jax.lax.scan(lambda c, _: (c * 0 + function(c), None), x, length=1)[0].sum()


@pytest.mark.parametrize(
    "transform",
    [
        lambda f: f,
        jax.grad,
        lambda f: lambda x: jax.vmap(f)(x[None]),
        lambda f: lambda x: jax.vmap(jax.grad(f))(x[None]),
        lambda f: jax.grad(jax.jit(f)),
        lambda f: jax.grad(in_a_scan(f)),
    ],
    ids=["plain", "grad", "vmap", "vmap of grad", "grad of jit", "grad of scan"],
)
@needs("values")
def test_each_name_is_on_a_value_that_python_bound_to_it(transform):
    from jaxpr_tui.features.values.analysis.computed import computed

    x, assignments, found = np.float32([0.3, -0.8, 1.1]), 0, 0
    for seed in range(6):
        bound = []
        scope = {"jax": jax, "jnp": jnp, "seen": lambda *pair, bound=bound: bound.append(pair)}
        exec(compile(random_source(seed), f"<random {seed}>", "exec"), scope)
        scope["function"](jnp.asarray(x))
        truth = [(name, [float(f(value)) for f in (np.min, np.max)]) for name, value in bound]
        scope["seen"] = lambda name, value: None
        lens = ran(transform(scope["function"]), x)
        shown = [
            (name, pytest.approx([reading.low, reading.high], rel=1e-4, abs=1e-5))
            for value in lens.flat.all_values
            if (reading := computed(lens).reading(value))
            for name in python_names(lens.flat, value)
        ]
        argument = ("x", [float(x.min()), float(x.max())])
        assert [pair for pair in shown if pair not in [*truth, argument]] == [], seed
        assignments += len(truth)
        found += sum(pair in shown for pair in truth)
    assert found >= 0.9 * assignments


def test_three_assignments_to_x_are_three_values_called_x(load):
    data = as_data(load("demos/ssa.py:reassign", cwd=ROOT))
    named = [value for it in equations(data) for value in it["outputs"] if value["python_name"]]
    assert [value["python_name"] for value in named] == ["x"] * 3
    assert len({value["name"] for value in named}) == 3


def model(params, x):
    def head(hidden):
        out = hidden @ params["head"]
        return out  # noqa: RET504

    logits = head(jnp.tanh(x))
    return jax.jit(lambda p, y: p * y)(params["scale"], logits)


ARGUMENTS = {"head": f32(3, 3), "scale": f32(3)}, f32(3)


def test_rows_show_names_and_paths_and_a_query_finds_any_name(tmp_path):
    snapshot.write(str(tmp_path / "a.jaxprz"), Recording((traced(model, *ARGUMENTS),)))
    driver = Driver.of(*snapshot.read(str(tmp_path / "a.jaxprz")).programs, size=(160, 36))
    assert "dot_general[sum=0·0] d a  # out from params['head']" in driver.text
    assert "mul b e  # from params['scale']" in driver.text
    assert "in Python out, then logits" in driver.press("1G w").text
    assert driver.press("f text:name:logits enter").shown == ["dot_general"]


def test_a_slice_of_an_input_says_so_and_in_finds_its_readers():
    def function(w, tokens):
        return jax.lax.scan(lambda h, token: (h * w + token, None), w, tokens)[0]

    driver = Driver.of(traced(function, f32(3), f32(5, 3)), size=(160, 36))
    assert "from tokens[i]" in driver.text
    assert driver.press("f text:in:name:tokens enter").shown == ["scan", "add"]


def test_a_function_that_reads_its_locals_sees_only_what_it_would():
    def function(x):
        given = locals()
        y = jnp.sin(x)
        z = jnp.cos(y)
        return jnp.tanh(z) * len(given)

    assert "1.0" in [
        operand.get("literal")
        for operand in as_data(traced(function, f32(3)))["equations"][-1]["inputs"]
    ]


def test_jaxs_leak_checker_finds_no_leak_of_ours():
    with jax.checking_leaks():
        assert traced(jax.grad(lambda *args: model(*args).sum()), *ARGUMENTS).failure is None


@recent_jax
def test_captured_weights_have_their_paths():
    weights = {"layers": [np.ones(3, np.float32), jnp.ones(3)]}
    data = as_data(traced(lambda x: x * weights["layers"][0] + weights["layers"][1], f32(3)))
    assert [const["path"] for const in data["consts"]] == [
        f"weights['layers'][{n}]" for n in (0, 1)
    ]


@recent_jax
def test_an_equinox_module_as_the_target_has_its_weights_paths():
    import equinox as eqx

    mlp = eqx.nn.MLP(3, 2, 4, 1, key=jax.random.key(0))
    for target, root in ((mlp, "self"), (lambda x: mlp(x), "mlp")):
        program = traced(target, f32(3))
        assert f"from {root}.layers[1].weight" in Driver.of(program, size=(200, 36)).text
        assert Lens.of(program).flat.path(0) == f"{root}.layers[0].weight"
