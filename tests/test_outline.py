"""The grouped tree: calls, iterations, repeats, lines, and the figures beside them."""

import inspect
import json
import math
import re

import jax
import jax.numpy as jnp
import pytest

import jaxpr_tui
from jaxpr_tui.analysis.group_figures import group_figures
from jaxpr_tui.analysis.reports import REPORTS
from jaxpr_tui.output import as_json
from jaxpr_tui.program import snapshot
from jaxpr_tui.program.model import Aval, Mesh, Sharding
from jaxpr_tui.program.sharing import Sharing
from jaxpr_tui.render import shardings
from jaxpr_tui.render.rows import Rows
from jaxpr_tui.render.spans import plain
from tests.cases import structure
from tests.helpers import (
    PROGRAMS,
    Driver,
    cli,
    f32,
    needs,
    needs_nnx,
    recent_jax,
    served,
    traced,
    write,
)
from tests.programs import models


def groups(driver, visible=False):
    outline = driver.explorer.outline
    rows = driver.explorer.tree.visible if visible else outline.folds
    folds = (outline.folds[row] for row in rows if row in outline.folds)
    return [(it.label, len(it.contents)) for it in folds if it.kind == "group" and it.label]


def grouped(function, *args):
    return Driver.of(traced(function, *args), view="outline")


def outline_of(driver):
    """The visible groups and lines, as they read."""
    explorer, rows = driver.explorer, Rows(driver.explorer.listing)
    folds = ((row, explorer.outline.folds.get(row)) for row in explorer.tree.visible)
    return [plain(rows.halves(row, 200)[0]) for row, it in folds if it and it.kind == "group"]


def as_written(function, offset):
    lines, first = inspect.getsourcelines(function)
    return f"{first + offset}  {lines[offset].strip()}"


def test_each_call_is_a_group_and_those_of_a_loop_fold_into_one_row():
    function, args = structure.repeated()
    driver = grouped(function, *args)
    assert groups(driver, visible=True) == [("block", 3), ("block ×3", 9)]
    members = groups(driver.click("block ×3").press("space"), visible=True)[2:]
    assert members == [(f"iteration {number} › block", 3) for number in range(3)]


@recent_jax
def test_the_backward_pass_has_the_same_calls():
    function, args = structure.repeated()
    labels = [label for label, _ in groups(grouped(jax.grad(lambda *a: function(*a).sum()), *args))]
    calls = [label.split(" › ")[-2:][0] for label in labels if label.endswith("block")]
    forward = ["block", "iteration 0", "iteration 1", "iteration 2"]
    assert calls == [*forward, *reversed(forward)]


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
    expected = [("twice ×3", 12)]
    for number in range(3):
        expected.append((f"iteration {number} › twice › loop at test_outline.py:{line} ×2", 4))
        expected += [("iteration 0", 2), ("iteration 1", 2)]
    assert groups(grouped(function, f32(3))) == expected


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
def test_the_iterations_of_every_kind_of_loop_are_counted(function):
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
    driver = Driver.of(program)
    tree, lens = driver.explorer.tree, driver.explorer.lens
    assert tree.size <= tree.height
    assert f"parameters {expected:,} in" in driver.text
    assert "overview · nothing found so far" in driver.text
    assert all(f" {label}" in driver.lines[2] for label in ("params", "FLOPs", "for bwd", "result"))
    forward = next(fold for fold in tree.outline.folds.values() if fold.label.startswith("forward"))
    figures, count = group_figures(lens), lens.flat.equation_count
    assert figures.parameters.between(*forward.equations) == expected
    assert figures.flops.between(0, count) == json.loads(as_json.report("flops", lens))["total"]
    assert figures.kept.between(0, count) == REPORTS["residuals"].build(lens).total


@recent_jax
@pytest.mark.parametrize(
    ("model", "word"), [("gpt(8)", "attention"), ("flax_linen()", "MultiHeadDotProduct")]
)
def test_three_keys_reach_the_attention_of_any_layer(load, model, word):
    driver = Driver.of(load(f"models.py:{model}", cwd=PROGRAMS), size=(80, 24))
    assert word not in driver.text
    driver.press("l 6j l")
    assert driver.row.endswith("_5")
    assert word in driver.lines[next(y for y, it in enumerate(driver.lines) if it[:1] == "›") + 1]


@recent_jax
def test_a_call_of_a_library_is_the_line_that_the_user_wrote(load):
    rows = outline_of(Driver.of(load("models.py:flax_linen()", cwd=PROGRAMS)))
    assert rows[-2].endswith("  updates, state = optimiser.update(grads, state, params)")
    assert not [row for row in rows if ".py" in row]


@recent_jax
def test_it_goes_on_into_a_library_that_makes_nearly_all_equations(load):
    driver = Driver.of(load("models.py:diffrax_grad()", cwd=PROGRAMS))
    rows = outline_of(driver)
    assert driver.explorer.tree.size <= driver.explorer.tree.height
    assert any(row.endswith("solution = diffrax.diffeqsolve(") for row in rows)
    assert any(re.match(r"diffrax/_integrate\.py:\d+  \w", row) for row in rows)
    report = REPORTS["lines"].build(driver.explorer.lens)
    assert "diffrax" in report.rows[0].source
    assert report.rows[0].count < report.total / 2 == sum(row.count for row in report.rows) / 2
    assert re.search(r"equations  diffrax/\S+\.py:\d+", driver.press("report:lines").text)


def plain_model(x, w):
    hidden = jnp.tanh(x @ w)
    unused = jnp.cos(hidden) * 2  # noqa: F841
    scaled = jax.tree.map(lambda it: it * 2 + 1, hidden)
    return jnp.log(scaled - hidden.max() - 9)


def test_the_leaves_are_the_lines_and_each_unfolds_to_its_equations():
    driver = grouped(plain_model, f32(2, 3), f32(3, 4))
    assert outline_of(driver) == [as_written(plain_model, offset) for offset in range(1, 5)]
    assert "dot_general" not in driver.text
    assert re.search(r"hidden = jnp.tanh\(x @ w\) .* f32\[2,4\]", driver.text)
    assert re.findall(r"= (dot_general|tanh|cos)\b", driver.press("2j l").text) == [
        "dot_general",
        "tanh",
    ]


def test_definition_uses_dce_and_tracers_work_from_a_line():
    driver = grouped(jax.vmap(plain_model), f32(5, 2, 3), f32(5, 3, 4)).press("2j w")
    assert "in Python hidden" in driver.text
    marks = [line.split()[-1] for line in re.findall(r"[●○] +▸ \d+  \w+", driver.text)]
    assert marks == ["hidden", "unused", "scaled", "return"]
    first = driver.explorer.line.line
    assert [driver.press(key).explorer.line.line - first for key in "uuuUd"] == [1, 2, 3, 2, 0]
    assert "BatchTracer f32[2,4]" in driver.text
    assert "DynamicJaxprTracer f32[5,2,4]" in driver.press("t").text
    assert re.search("unused = .* dead", driver.text)
    assert "unused = " not in driver.press("D").text


@needs("values", "checks")
def test_a_line_shows_its_values_and_its_findings():
    with served(plain_model, jnp.zeros((2, 3)), jnp.ones((3, 4)), size=(160, 36)) as driver:
        text = driver.press("m v").text
    assert re.search(r"scaled = .* \[\[1 1 1 1\]", text)
    assert re.search("return jnp.log.*▲ nan.*!8 NaN", text)


def test_the_view_is_chosen_by_size_or_by_the_option(tmp_path):
    jaxpr_tui.save(path := tmp_path / "f.jaxprz", plain_loop()[0], *plain_loop()[1])
    (program,) = snapshot.read(str(path)).programs
    assert Driver.of(program).explorer.outline.grouping == "outline"
    assert Driver.of(program, view="tree").explorer.outline.grouping == "tree"
    assert Driver.of(traced(jnp.sin, f32(3))).explorer.outline.grouping == "tree"
    for words, is_grouped in (([], False), (["--keys", "j"], False), (["--view", "outline"], True)):
        assert ("▾ forward" in cli(path, *words).stdout) == is_grouped


@pytest.mark.parametrize("width", [44, 60, 80, 120])
def test_no_depth_cuts_the_name_of_a_primitive(width):
    def nested(x, depth=14):
        return jax.jit(lambda y: nested(y, depth - 1))(x) if depth else x.astype("i4").astype("f2")

    driver = Driver.of(traced(nested, f32(100, 200)), size=(width, 60)).press("i")
    for keys in ("", "14G"):
        assert driver.press(keys).text.count("= convert_element_type") == 2


def test_a_wide_shape_is_whole_and_an_axis_of_size_1_is_left_out():
    def wide(x):
        return jnp.sin(x) + 1

    assert "f32[1000,2000,3000,40,5]" in grouped(wide, f32(1000, 2000, 3000, 40, 5)).lines[4]
    mesh = Mesh((("x", 1), ("y", 4), ("z", 2)), ("x", "y", "z"))
    aval = Aval("f32[8@(x,y),2@x,4@z]", placement=Sharding(mesh, (("x", "y"), ("x",), ("z",))))
    assert shardings.aval_text(aval) == "f32[8@y,2,4@z]"
    assert shardings.shown(aval.placement).text == "P('y', None, 'z') on mesh(y=4, z=2)"


def test_a_type_on_auto_axes_does_not_read_as_replicated():
    auto, explicit = Mesh((("data", 8),)), Mesh((("data", 8),), ("data",))
    assert shardings.of_a_type(Sharding(auto, ((), ()))) == "on mesh(data=8)"
    assert shardings.of_a_type(Sharding(explicit, ((), ()))) == "P(None, None) on mesh(data=8)"


@pytest.mark.parametrize("size", [(120, 36), (80, 24)])
def test_a_small_program_has_its_source_below_the_tree(size):
    driver = Driver.of(traced(lambda x, w: jnp.tanh(x @ w), f32(2, 3), f32(3, 4)), size=size)
    assert "# from your x, w" in driver.text
    below = driver.text.partition(" out ")[2]
    assert "─ test_outline.py ─" in below and "Driver.of(traced(lambda x, w" in below
    assert "Tracer" not in driver.text
    assert "DynamicJaxprTracer" in driver.press("t").text


KERAS = """
import os
os.environ["KERAS_BACKEND"] = "jax"
import keras, numpy as np
x = tokens = keras.Input((3, 4))
x = keras.layers.MultiHeadAttention(1, 2, name="attention")(x, x)
x = x + keras.layers.GlobalAveragePooling1D(keepdims=True)(tokens)
model = keras.Model(tokens, keras.layers.Dense(2, name="head")(x))
model.compile("adam", "mse")
model.fit(np.zeros((2, 3, 4)), np.zeros((2, 3, 2)), verbose=0)
"""


@recent_jax
def test_a_keras_model_has_its_layers_its_weights_and_its_package(launch, tmp_path):
    write(tmp_path, "fit.py", KERAS)
    driver = launch("run", "--stop-at", "train_step", "fit.py", cwd=tmp_path)
    assert "state[0]['head/kernel']" in driver.explorer.program.bodies[-1].input_names
    assert "attention" in outline_of(driver)
    program = driver.explorer.program
    shared = Sharing(program, True).program()
    assert shared.bodies[-1].input_names == program.bodies[-1].input_names
    names = {name for scope in shared.scopes for name in scope.names}
    assert {"global_average_pooling1d", "abc,cde->abde"} <= names
    assert "error_handler" not in driver.text
    places = re.findall(r"\S*\.py:\d+", driver.press("/ text:prim:sqrt enter").text)
    assert places and all(place.startswith("keras/") for place in places)


def test_the_columns_stand_under_their_labels_at_any_width():
    driver = grouped(*(lambda f, args: (f, *args))(*plain_loop()))
    for width in (60, 80, 120, 200):
        driver.size = width, 36
        row = next(line for line in driver.lines if "▾ forward" in line)
        assert row.index("2.9k") + 4 == driver.lines[2].index("params") + len("params")
