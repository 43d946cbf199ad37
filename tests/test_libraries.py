"""Real models from Flax, Equinox and Optax."""

import json
import shutil

from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.reports import REPORTS
from jaxpr_tui.program import snapshot
from tests.helpers import (
    PROGRAMS,
    Driver,
    as_data,
    cli,
    cli_json,
    equations,
    needs_nnx,
    primitives,
    recent_jax,
    write,
)

pytestmark = recent_jax
SMALL = ("--layers", "2", "--length", "32")


def test_a_training_script_from_the_trace_to_the_fix(tmp_path):
    needs_nnx()
    script = tmp_path / "train.py"
    shutil.copy(PROGRAMS / "train.py", script)
    assert "step 1:" in cli("run", "-o", "old.jaxprz", "train.py", *SMALL, cwd=tmp_path).stderr
    step, _, second = programs = snapshot.read(str(tmp_path / "old.jaxprz")).programs
    assert [program.name for program in programs] == ["train_step", "eval_step", "eval_step"]
    assert "batch['x'] changed shape: i32[8,32] → i32[3,32]" in second.retrace
    assert "sqrt" in primitives(as_data(step, dce=True))
    assert Lens.of(step).dead.count < 0.05 * Lens.of(step).count()

    lines = script.read_text().split("\n")
    culprit = next(number for number, line in enumerate(lines, 1) if "np.sqrt" in line)
    row = REPORTS["casts"].build(Lens.of(step)).rows[0]
    assert row.source.endswith(f"train.py:{culprit}")
    assert "non-weak scalar" in row.note
    assert row.note.endswith("f32[]")

    script.write_text(
        script.read_text().replace("np.sqrt(2 * flags.layers)", "(2 * flags.layers) ** 0.5")
    )
    done = cli(
        "run", "--stop-at", "train_step", "-o", "new.jaxprz", "train.py", *SMALL, cwd=tmp_path
    )
    assert "step 0" not in done.stderr
    text = cli("diff", "old.jaxprz", "new.jaxprz", "--program", "train_step", cwd=tmp_path).stdout
    summaries = [line for line in text.split("\n") if line.startswith("train.py:")]
    assert summaries[0].startswith(f"train.py:{culprit} ")
    whole = cli_json("diff", "old.jaxprz", "new.jaxprz", cwd=tmp_path)
    assert {entry["program"] for entry in whole["removed"]} == {
        "train_step",
        "eval_step",
        "eval_step#2",
    }


def headings(driver):
    outline, tree = driver.explorer.outline, driver.explorer.tree
    labels = (outline.folds[row].label for row in tree.visible if row in outline.folds)
    return [name for label in labels for name in label.split(" › ")]


def test_linen_equations_show_the_users_line_and_group_by_layer(load):
    program = load("models.py:flax_linen()", cwd=PROGRAMS)
    sources = [equation["source"] or "" for equation in equations(as_data(program))]
    assert sum("models.py:" in source for source in sources) >= 0.95 * len(sources)
    labels = headings(Driver.of(program, view="outline"))
    assert {"forward", "backward"} <= set(labels)
    assert labels.count("Block ×12") == 2


def test_nnx_groups_by_layer(load):
    needs_nnx()
    driver = Driver.of(load("models.py:flax_nnx()", cwd=PROGRAMS))
    assert "layers ×8" in headings(driver)
    assert headings(driver.press("E")).count("layers[3]") == 2


def test_filter_jit_is_caught_and_opens_without_a_wrapper(tmp_path):
    write(
        tmp_path,
        "script.py",
        """
        import equinox as eqx, jax, jax.numpy as jnp
        model = eqx.nn.Linear(2, 2, key=jax.random.key(0))
        @eqx.filter_jit
        def apply(model, x, scale):
            return model(x) * scale
        if __name__ == "__main__":
            apply(model, jnp.ones(2), 2), apply(model, jnp.ones(2), 3)
        """,
    )
    first, second = json.loads(cli("run", "--json", "script.py", cwd=tmp_path).stdout)["programs"]
    assert (first["name"], second["retrace"]) == ("apply", "scale changed static value: 2 → 3")
    (direct,) = cli_json("script:apply", "model", "f32[2]", "2", cwd=tmp_path)["programs"]
    assert primitives(direct) == primitives(first) == ["dot_general", "add", "mul"]


def test_a_librarys_rules_and_callbacks_equal_themselves_in_another_process(tmp_path):
    write(tmp_path, "m.py", "import equinox\nf = lambda x: equinox.error_if(x, x[0] > 0, 'bad')")
    found = cli_json("diff", "m:f", "m:lambda x: f(x)", cwd=tmp_path)
    assert (found["changed"], "library" in found["not_compared"][0]) == ([], True)


def test_three_questions_about_a_gpt_take_a_few_keys_each(load):
    driver = Driver.of(load("models.py:gpt(5)", cwd=PROGRAMS))
    driver.press('/ text:"scope:layer_4/attention softmax" enter n')
    assert "jvp(layer_4)/attention" in driver.text
    assert "jax.nn.softmax" in driver.text
    driver.press('g / text:"prim:dot_general scope:layer_3/mlp" enter b o')
    assert driver.row.endswith("params['layers'][3]['up']['w']")
    driver.press("escape escape < c tab enter f enter")
    assert set(driver.shown) >= {"dot_general", "add"}
    assert "tanh" not in driver.shown
