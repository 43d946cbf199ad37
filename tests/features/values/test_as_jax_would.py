"""We run the program that JAX would."""

import json

import jax
import jax.ad_checkpoint
import jax.numpy as jnp
import numpy as np
import pytest

import jaxpr_tui
from jaxpr_tui.tracing.interpreter.spaces import Space
from tests.features.values.test_values import check_against_jit
from tests.helpers import needs_refs, newest_jax, python, recent_jax


@needs_refs
@pytest.mark.parametrize("seeds", [range(start, start + 6) for start in range(0, 24, 6)], ids=str)
def test_random_programs_step_as_they_run_jitted_and_call_nothing_unasked(seeds):
    kinds = python("-m", "tests.features.values.random_effects", *seeds, devices=2).split()
    assert len(kinds) > 12


def last_result(done):
    program = json.loads(done.stdout)["programs"][0]
    (output,) = (it["id"] for it in program["outputs"])
    results = (result for it in program["equations"] for result in it["outputs"])
    return next(result["stats"] for result in results if result["id"] == output)


@pytest.mark.parametrize(
    ("target", "least", "greatest"),
    [
        pytest.param("auto_axes.py:f", 1, 4, marks=newest_jax),
        pytest.param("set_mesh_args.py:f --devices 2", 2, 2, marks=recent_jax),
        pytest.param("scan_over_ref.py:f", 14, 14, marks=newest_jax),
        pytest.param("empty_ref.py:f", 6, 9, marks=newest_jax),
    ],
)
def test_what_jax_runs_has_values(in_copy_of, target, least, greatest):
    stats = last_result(in_copy_of("runs")(f"{target} --values --json"))
    assert (stats["min"], stats["max"]) == (least, greatest)


@newest_jax
@pytest.mark.parametrize("length", [3, 3000])
def test_a_scan_whose_residuals_are_offloaded(length):
    policy = jax.checkpoint_policies.save_and_offload_only_these_names(
        names_which_can_be_saved=[],
        names_which_can_be_offloaded=["h"],
        offload_src="device",
        offload_dst="pinned_host",
    )

    def layer(x, _):
        return jnp.sin(jax.ad_checkpoint.checkpoint_name(x * x + 1, "h")), None

    def loss(x):
        return jax.lax.scan(jax.checkpoint(layer, policy=policy), x, length=length)[0].sum()

    check_against_jit(jax.grad(loss), jnp.ones(4))


def test_keys_pass_through_a_scan(in_copy_of):
    command = in_copy_of("runs")
    command("keyscan.py:dropout_loss 2.0 key -t grad --report nans --max 0 --seed 0")
    command("keyscan.py:keys key --values")


def test_where_we_cannot_step_the_limit_is_said_to_be_ours(monkeypatch):
    monkeypatch.setattr(Space, "function", lambda space, equation: lambda operands: 1 / 0)
    with pytest.raises(RuntimeError, match="limit of jaxpr-tui"):
        jaxpr_tui.trace(jnp.sin, jnp.ones(2)).report("nans")


@needs_refs
def test_a_nan_that_only_the_compiled_program_leaves_in_a_ref_is_found():
    def step(total, x, y):
        # Compiled, the product is fused with the subtraction, and is not rounded first.
        total[...] = jnp.sqrt(x * x - y)

    x = np.linspace(1, 2, 64, dtype=np.float32)
    ours, theirs = (jax.new_ref(jnp.zeros(64)) for _ in range(2))
    jax.jit(step)(theirs, x, x * x)
    if not np.isnan(theirs[...]).any():
        pytest.skip("this processor has no fused multiply-add")
    report = jaxpr_tui.trace(step, ours, x, x * x).report("nans")
    assert report.total == 1
    assert "gives a NaN in total" in report.rows[0]["why"]
