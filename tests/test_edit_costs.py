"""What an edit cost, and `diff --report`."""

import runpy

import pytest

import jaxpr_tui
from tests.helpers import cli, cli_json, f32, needs, write

MODEL = """
import jax
import jax.numpy as jnp

def block(x, w):
    hidden = jnp.tanh(x @ w)
    return jnp.sin(hidden) * x

def loss(w, x):
    for _ in range(4):
        x = block(x, w)
    return (x @ w.T).sum()

step = jax.grad(loss)
"""
KINDS = ["lines", "flops", "peak", "residuals"]


@pytest.fixture
def edit(tmp_path):
    """Saves the model before and after the replacements, which are made in the same file."""

    def edit(*replacements):
        text = MODEL
        for name in ("old", "new"):
            step = runpy.run_path(str(write(tmp_path, "m.py", text)))["step"]
            jaxpr_tui.trace(step, f32(16, 16), f32(64, 16)).save(tmp_path / f"{name}.jaxprz")
            for old, new in replacements:
                text = text.replace(old, new)
        return lambda *words: cli_json("diff", "old.jaxprz", "new.jaxprz", *words, cwd=tmp_path)

    return edit


def total(directory, side, kind):
    return jaxpr_tui.load(directory / f"{side}.jaxprz").report(kind).total


def test_remat_opens_with_the_totals_of_each_side_and_the_rows_add_up(edit, tmp_path):
    diff = edit(("= block(", "= jax.checkpoint(block)("))
    costs = {it["report"]: (it["old_total"], it["total"]) for it in diff()["costs"]}
    assert costs == {k: (total(tmp_path, "old", k), total(tmp_path, "new", k)) for k in KINDS}
    assert costs["residuals"][1] < costs["residuals"][0]
    for kind in KINDS:
        rows = diff("--report", kind)["rows"]
        assert tuple(sum(row[side] for row in rows) for side in ("old", "new")) == costs[kind]
        changes = [abs(row["new"] - row["old"]) for row in rows]
        assert changes == sorted(changes, reverse=True)
    lines = cli("diff", "old.jaxprz", "new.jaxprz", cwd=tmp_path).stdout.splitlines()
    assert [line.split()[0] for line in lines[2:6]] == ["equations", "FLOPs", "peak", "residuals"]
    assert any(line.startswith("residuals") and "m.py:6" in line for line in lines[6:20])


@pytest.mark.parametrize("kind", [*KINDS, "primitives", "memory"])
def test_a_line_that_only_moved_is_no_change(edit, kind):
    rows = edit(("def block", "# One.\n# Two.\ndef block"))("--report", kind)["rows"]
    assert rows
    assert all(row["old"] == row["new"] for row in rows)


def test_a_new_line_is_the_only_change_though_it_takes_the_number_of_another(edit):
    diff = edit(("(x, w):\n", "(x, w):\n    x = x @ w\n"))
    rows = diff("--report", "flops")["rows"]
    by_source = {row["source"]: (row["old"], row["new"]) for row in rows}
    product = 2 * 64 * 16 * 16
    assert by_source == {
        "m.py:5": (0, 11 * product),  # The first needs no gradient for x.
        "m.py:6": (11 * product, 12 * product),
        "m.py:12": (3 * product, 3 * product),
    }


def test_a_line_that_was_reworded_and_moved_follows_its_equations(edit):
    diff = edit(("hidden", "activation"), ("def block", "# One.\ndef block"))
    assert all(row["old"] == row["new"] for row in diff("--report", "flops")["rows"])


def test_a_line_that_was_split_is_no_change(edit):
    diff = edit(("return jnp.sin(hidden) * x", "wave = jnp.sin(hidden)\n    return wave * x"))
    rows = diff("--report", "lines")["rows"]
    assert {"m.py:6", "m.py:7"} <= {row["source"] for row in rows}
    assert all(row["old"] == row["new"] for row in rows)


@needs("compiler")
def test_both_sides_are_compiled_for_a_report_that_needs_it(tmp_path):
    write(tmp_path, "m.py", "one = lambda x: -x\ntwo = lambda x: (-x, x * x)\n")
    found = cli_json("diff", "m:one", "m:two", "f32[256]", "--report", "buffers", cwd=tmp_path)
    assert found["old_total"] == 2048
    assert found["total"] == sum(row["new"] for row in found["rows"]) >= 3072


@needs("compiler")
def test_a_snapshot_without_that_report_is_named(edit, tmp_path):
    edit()
    done = cli("diff", "old.jaxprz", "new.jaxprz", "--report", "buffers", cwd=tmp_path, code=1)
    assert "OLD" in done.stderr
