"""The grouped tree: calls, trips, repeats, and the figures beside them."""

import json
import math

import jax
import jax.numpy as jnp
import pytest

from jaxpr_tui.analysis.group_figures import group_figures
from jaxpr_tui.analysis.reports import REPORTS
from jaxpr_tui.output import as_json
from tests.cases import structure
from tests.helpers import PROGRAMS, Driver, f32, needs, needs_nnx, recent_jax, traced
from tests.programs import models


def groups(driver, visible=False):
    outline = driver.explorer.outline
    rows = driver.explorer.tree.visible if visible else outline.folds
    folds = (outline.folds[row] for row in rows if row in outline.folds)
    return [(fold.label, len(fold.contents)) for fold in folds if fold.kind == "group"]


def grouped(function, *args):
    return Driver.of(traced(function, *args)).press("m")


def test_each_call_is_a_group_and_those_of_a_loop_fold_into_one_row():
    function, args = structure.repeated()
    driver = grouped(function, *args)
    assert groups(driver, visible=True) == [("block", 3), ("block ×3", 9)]
    assert groups(driver.click("block ×3").press("space"), visible=True)[2:] == [("block", 3)] * 3


@recent_jax
def test_the_backward_pass_has_the_same_calls():
    function, args = structure.repeated()
    labels = [label for label, _ in groups(grouped(jax.grad(lambda *a: function(*a).sum()), *args))]
    start = labels.index("backward")
    assert labels[:start].count("block") == labels[start:].count("block") == 4


def test_an_update_between_two_steps_is_in_neither_pass():
    def function(x):
        for _ in range(2):
            slope = jax.grad(lambda y: jnp.sin(y).sum())(x)
            with jax.named_scope("update"):
                x = x - slope
        return x

    outline = grouped(function, f32(3)).press("m").explorer.outline
    outermost = [fold.label for fold in outline.folds.values() if fold.depth == 0]
    assert outermost == ["forward", "backward", "update"] * 2


def test_a_loop_in_the_callee_is_told_from_one_in_the_caller():
    def twice(x):
        for _ in range(2):
            x = jnp.cos(jnp.sin(x))
        return x

    def function(x):
        for _ in range(3):
            x = twice(x)
        return x

    line = twice.__code__.co_firstlineno + 1
    call = [("twice", 4), (f"loop at test_outline.py:{line} ×2", 4)]
    trips = [(f"trip at test_outline.py:{line}", 2)] * 2
    assert groups(grouped(function, f32(3))) == [("twice ×3", 12), *[*call, *trips] * 3]


def one_primitive(x):
    for _ in range(5):
        x = jnp.sin(x)
    return x


def while_loop(x):
    n = 0
    while n < 5:
        with jax.named_scope("step"):
            x, n = jnp.sin(x) + sum([x, x, x]), n + 1
    return x


def comprehension(x):
    return [jnp.mean(x) + n for n in range(5)]


@pytest.mark.parametrize("function", [one_primitive, while_loop, comprehension])
def test_the_trips_of_every_kind_of_loop_are_counted(function):
    repeats = [label for label, _ in groups(grouped(function, f32(3))) if "×" in label]
    assert [label.rpartition(" ")[2] for label in repeats] == ["×5"]


def test_layers_that_alternate_fold_and_one_that_differs_does_not():
    def function(x):
        for number, act in enumerate([jnp.sin, jnp.cos] * 3 + [jnp.exp]):
            with jax.named_scope(f"layer_{number}"):
                x = act(x) + 1
        return x

    for keys in ("", "m"):
        driver = grouped(function, f32(3)).press(keys)
        assert groups(driver, visible=True) == [("layer ×6", 12), ("layer_6", 2)]


def plain_loop():
    def loss(params, x):
        for layer in params:
            hidden = x @ layer["w"] + layer["b"]
            x = x + jax.nn.relu(hidden)
        return jnp.mean(x**2)

    def step(params, x):
        grads = jax.grad(loss)(params, x)
        return jax.tree.map(lambda p, g: p - 0.1 * g, params, grads)

    return step, ([{"w": f32(8, 8), "b": f32(8)}] * 40, f32(4, 8))


@recent_jax
@pytest.mark.parametrize("model", ["gpt(8)", "flax_linen()", "flax_nnx()", "plain_loop()"])
@needs("checks")
def test_a_model_fits_one_screen_and_has_the_parameters_of_its_pytree(load, model):
    nnx = needs_nnx() if model == "flax_nnx()" else None
    function, args = eval(model, vars(models) | {"plain_loop": plain_loop})
    is_own = model == "plain_loop()"
    program = traced(function, *args) if is_own else load(f"models.py:{model}", cwd=PROGRAMS)
    weights = args[0]
    if nnx:
        weights = nnx.filter_state(weights, nnx.Param)
    expected = sum(math.prod(leaf.shape) for leaf in jax.tree.leaves(weights))
    driver = Driver.of(program).press("m")
    tree, lens = driver.explorer.tree, driver.explorer.lens
    assert tree.size <= tree.height
    assert f"parameters {expected:,} in" in driver.text
    assert "overview · nothing found so far" in driver.text
    assert all(f" {label}" in driver.lines[2] for label in ("params", "FLOPs", "for bwd", "result"))
    forward = next(fold for fold in tree.outline.folds.values() if fold.label == "forward")
    figures, count = group_figures(lens), lens.flat.equation_count
    assert figures.parameters.between(*forward.equations) == expected
    assert figures.flops.between(0, count) == json.loads(as_json.report("flops", lens))["total"]
    assert figures.kept.between(0, count) == REPORTS["residuals"].build(lens).total


@recent_jax
def test_a_librarys_group_has_the_name_that_the_user_wrote(load):
    driver = Driver.of(load("models.py:flax_linen()", cwd=PROGRAMS)).press("m")
    labels = [label for label, _ in groups(driver)]
    assert {"optimiser.update", "optax.apply_updates"} <= set(labels)
    assert not [label for label in labels if label.startswith("_") or "wrap" in label]


def test_the_columns_stand_under_their_labels_at_any_width():
    driver = grouped(*(lambda f, args: (f, *args))(*plain_loop()))
    for width in (60, 80, 120, 200):
        driver.size = width, 36
        row = next(line for line in driver.lines if "▾ forward" in line)
        assert row.index("2.9k") + 4 == driver.lines[2].index("params") + len("params")
