"""A verdict is sound, or there is none."""

import json
import subprocess
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxpr_tui
from tests.helpers import f32, needs, newest_jax, write
from tests.terminal import COMMAND


@pytest.fixture
def command(in_copy_of):
    return in_copy_of("verdicts")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("guards.py:solver 'f32[100,100]' --report flops --max 3MFLOP", "one iteration"),
        ("guards.py:qr 'f32[4000,4000]' --report flops --max 0", "leaves out"),
        ("guards.py:big --report peak --max 1KiB", "was assumed"),
        ("guards.py:big --max 100", "was assumed"),
        ("tbptt.py:loss --report gradients --max 0", "grad"),
        ("guards.py:big 'f32[3]' --report nans --max 0", "made-up inputs"),
        ("guards.py:big 'f32[3]' --values --filter nan --max 0", "made-up inputs"),
        ("guards.py:big 'f32[3]' --report donation --max 0", "donate"),
        ("guards.py:big 'f32[3]' --report collectives --max 0", "one device"),
        ("diff guards.py:big guards.py:big --exit-code", "was assumed"),
    ],
)
@needs("compiler", "values")
def test_what_was_not_shown_exits_1_with_the_next_step(command, line, cause):
    done = command(line, code=1)
    assert cause in done.stderr
    assert "cannot judge" in done.stderr
    assert len(done.stderr.splitlines()) > 1
    assert "within" not in done.stdout


def test_a_lower_bound_above_the_bound_is_a_verdict(command):
    command("guards.py:solver 'f32[100,100]' --report flops --max 1MFLOP", code=3)


@needs("values")
def test_a_seed_asks_for_made_up_inputs(command):
    command("guards.py:big 'f32[3]' --report nans --max 0 --seed 0")


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("guards.py:attn 'bf16[3]' --filter 'scope:atention dtype:f32' --max 0", "attention"),
        ("guards.py:attn 'bf16[3]' --filter 'file:gaurds.py dtype:f32' --max 0", "gaurds.py"),
        ("guards.py:attn 'bf16[3]' --filter 'in:name:y dtype:f32' --max 0", "name y"),
        ("guards.py:attn 'bf16[3]' --report flops --filter atention --max 0", "attention"),
        ("guards.py:attn 'bf16[3]' --filter 'prim:mul calback' --max 0", "callback"),
        ("run lax_args.py --filter callback --max=0", "before"),
    ],
)
def test_a_slip_of_the_hand_exits_2(command, line, advice):
    assert advice in command(line, code=2).stderr


def test_a_script_can_have_a_max_of_its_own(command):
    command("run -- lax_args.py --max 3")


@newest_jax
@needs("values")
def test_a_nan_inside_a_hijax_value_is_found(command):
    assert "return Roots(" in command("hitype.py:f --report nans --max 0", code=3).stdout


@pytest.mark.parametrize(
    "words",
    [
        ["diff", "many.py:g", "many.py:f", "f32[3]", "--exit-code"],
        ["many.py:f", "f32[3]", "--json", "--max", "5"],
    ],
)
def test_a_closed_pipe_keeps_the_status(command, words):
    with subprocess.Popen([*COMMAND, *words], stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert process.returncode == 3


def test_a_diff_compares_consts_of_any_size(command):
    command("diff consts.py:causal consts.py:leaky 'f32[8,8]' --exit-code", code=3)
    command("diff consts.py:causal consts.py:causal 'f32[8,8]' --exit-code")


def test_a_snapshot_without_source_still_tells_consts_apart(command):
    command("consts.py:causal 'f32[8,8]' -o old.jaxprz --no-source")
    command("diff old.jaxprz consts.py:leaky 'f32[8,8]' --exit-code", code=3)
    command("diff old.jaxprz consts.py:causal 'f32[8,8]' --exit-code")


def test_one_element_of_a_million_is_a_difference():
    table = np.zeros(1_000_000, np.float32)
    other = table.copy()
    other[654_321] = 1e-30

    def adding(const):
        return jaxpr_tui.trace(lambda x: x + const, f32(1_000_000))

    assert adding(other).diff(adding(table))
    assert not adding(table.copy()).diff(adding(table))


def test_each_side_of_a_diff_imports_from_its_own_checkout(command, tmp_path):
    line = "diff ../old/scripts/train.py:step scripts/train.py:step 'f32[8,8]' --json"
    diff = json.loads(command(line, cwd=tmp_path / "new").stdout)
    assert [change["primitive"] for change in diff["added"]] == ["dot_general"] * 2


def test_the_sides_of_a_diff_take_turns_at_a_device(in_copy_of):
    in_copy_of("runs")("diff exclusive.py:old exclusive.py:new 'f32[3]' --exit-code", code=3)


def test_a_row_of_a_compared_report_is_of_one_line(command, tmp_path):
    source = """
    import jax

    @jax.custom_vjp
    def swish(x):
        return x * jax.nn.sigmoid(x)

    def forward(x):
        s = jax.nn.sigmoid(x)
        return x * s, (x, s)

    swish.defvjp(forward, lambda kept, g: (g * kept[0] * kept[1],))

    def rule(w, x):
        return swish(x @ w).sum()

    def plain(w, x):
        z = x @ w
        return (z * jax.nn.sigmoid(z)).sum()
    """
    lines = write(tmp_path, "m.py", source).read_text().splitlines()
    printed = command("diff m.py:plain m.py:rule 'f32[4,3]' 'f32[2,4]' -t grad --report residuals")
    rows = [row.split("m.py:")[1] for row in printed.stdout.splitlines() if " m.py:" in row]
    assert rows
    for row in rows:
        assert lines[int(row.split()[0]) - 1].strip() in row


def test_a_failed_script_stays_failed_through_load_and_save(command):
    command("run -o failed.jaxprz fails_later.py", code=1)
    loaded = jaxpr_tui.load("failed.jaxprz")
    with pytest.raises(RuntimeError, match="the data is missing"):
        loaded.report("flops")
    loaded.save("copy.jaxprz")
    assert "the data is missing" in command("copy.jaxprz --report flops --max 1", code=1).stderr
    assert Path("copy.jaxprz").exists()


@needs("values")
def test_a_trace_keeps_its_arguments_as_they_were():
    batch = np.full(3, -1, np.float32)
    traced = jaxpr_tui.trace(jnp.log, batch)
    batch[:] = 1
    assert traced.report("nans").total == 1


@needs("values")
def test_a_trace_refuses_an_argument_that_was_donated_since():
    batch = jnp.full(3, -1.0)
    traced = jaxpr_tui.trace(jnp.log, batch)
    jax.jit(jnp.abs, donate_argnums=0)(batch)
    with pytest.raises(RuntimeError, match="donated"):
        traced.report("nans")
