"""A guess is not stated as a fact."""

import json

import jax
import jax.numpy as jnp
import pytest

import jaxpr_tui
from tests.helpers import f32, needs, recent_jax, report

MIB = 1 << 20


@pytest.fixture
def command(in_copy_of):
    return in_copy_of("verdicts")


def weighted(theta, x, sample_weights):
    return (((x @ theta) ** 2).sum(1) * sample_weights).mean()


def two_arguments(params, head, x):
    return jax.grad(lambda params, head: (x @ params @ head).sum(), (0, 1))(params, head)


def unusual_names(state, x):
    return jax.grad(lambda state: (x @ state["w"] @ state["kernel"]).sum())(state)


@pytest.mark.parametrize(
    ("function", "args"),
    [
        (jax.grad(weighted), (f32(100, 10), f32(64, 100), f32(64))),
        (two_arguments, (f32(10, 10), f32(10, 90), f32(2, 10))),
        (unusual_names, ({"w": f32(10, 10), "kernel": f32(10, 90)}, f32(2, 10))),
    ],
)
def test_the_parameters_are_what_is_differentiated(function, args):
    assert report("overview", function, *args)["parameters"] == 1000


@pytest.mark.parametrize(
    ("function", "args"),
    [
        (weighted, (f32(100, 10), f32(64, 100), f32(64))),
        (lambda params, ema_params, x: x @ params, (f32(10, 100), f32(10, 100), f32(2, 10))),
    ],
)
def test_a_name_makes_no_parameter(function, args):
    overview = report("overview", function, *args)
    assert overview["parameters"] is None
    assert len(overview["inputs"]) == len(args)


def test_a_gradient_that_a_scan_cuts_is_found(command):
    done = command("tbptt.py:loss -t grad --report gradients --json")
    assert [row["input"] for row in json.loads(done.stdout)["rows"]] == ["params['h0']"]


def test_functions_with_one_code_and_other_closures_are_no_retraces(command):
    programs = json.loads(command("run --json false_retrace.py").stdout)["programs"]
    assert [program["retrace"] for program in programs] == [None] * 3


def test_a_filter_changes_nothing_that_is_said_of_the_whole(command):
    target = "guards.py:solver 'f32[100,100]' --report overview --json"
    whole = json.loads(command(target).stdout)
    assert whole["flops"] == 2 * 100**3
    assert json.loads(command(f"{target} --filter prim:add").stdout) == whole


@recent_jax
@needs("compiler", "timing")
def test_a_kernel_that_names_no_equation_says_whose_line_it_borrows():
    def drain(queue, order):
        return jax.lax.scan(lambda queue, i: (queue.at[i].set(0), queue[i + 1]), queue, order)

    timed = jaxpr_tui.trace(drain, jnp.arange(200_000.0), jnp.arange(50)).report("time")
    assert any(row["borrowed"] for row in timed.rows)
    assert not any(
        row["borrowed"] for row in jaxpr_tui.trace(jnp.sin, f32(99)).report("buffers").rows
    )
    assert " that XLA added near " in str(timed)


@recent_jax
class TestOnAMesh:
    def collective(self, command, name):
        line = f"comm.py:{name} --devices 4 --report collectives"
        (row,) = json.loads(command(f"{line} --json").stdout)["rows"]
        return row, command(line).stdout

    @needs("compiler")
    def test_a_collective_is_on_the_line_that_needs_it(self, command):
        row, text = self.collective(command, "blame")
        assert (row["kind"], row["operands"], row["borrowed"]) == ("all-gather", ["h"], False)
        assert "jnp.dot(h, w" in text

    @needs("compiler")
    def test_a_collective_has_the_dtype_that_is_sent(self, command):
        row, text = self.collective(command, "reduce")
        assert (row["results"], row["bytes"]) == (["f32[1024,1024]"], 4 * MIB)
        assert "bf16 is sent as f32" in text

    def test_a_value_in_a_shard_map_is_one_shard(self, command, launch, tmp_path):
        driver = launch("comm.py:local", "--devices", "4", cwd=tmp_path)
        assert "one shard of 4" in driver.press("/ text:prim:tanh enter").text

    def test_memory_is_for_one_device_or_says_that_it_is_the_sum(self, command):
        target = "comm.py:sharded --devices 4 --report"
        assert "1.0 MiB a device" in command(f"{target} overview").stdout
        peak = json.loads(command(f"{target} peak --json").stdout)
        assert (peak["total"], peak["per_device"], peak["devices"]) == (4 * MIB, MIB, 4)
        for kind in ("memory", "peak", "residuals", "consts"):
            assert "summed over 4 devices" in command(f"{target} {kind}").stdout
