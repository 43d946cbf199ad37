"""Ending a script at one call: the first that returns a NaN, or the Nth."""

import json

import numpy as np
import pytest

from tests.helpers import CASES, cli, needs, needs_nnx, recent_jax, write

GOES_NAN = CASES / "scripts" / "goes_nan.py"


def scale_before(call):
    scale = np.float32(2)
    for _ in range(call - 1):
        scale -= np.float32(0.05) / scale
    return pytest.approx(float(scale), rel=1e-3)


def run_json(*words, **options):
    return json.loads(cli("run", "--json", *words, **options).stdout)


@needs("values")
def test_it_opens_the_call_on_the_origin_with_the_donated_argument(launch):
    driver = launch("run", "--stop-at-nan", str(GOES_NAN))
    assert "= log" in driver.row
    assert "call 43 returned a NaN" in driver.lines[0]
    assert "donated −0.247" in driver.text


@needs("values")
def test_a_cluster_job_leaves_a_snapshot_of_its_failure(launch, tmp_path):
    path = tmp_path / "failure.jaxprz"
    (program,) = run_json("--stop-at-nan", "-o", path, GOES_NAN)["programs"]
    assert (program["call"], program["inputs_from"]) == (43, "arguments")
    assert program["inputs"][0]["stats"]["min"] == scale_before(43)
    driver = launch(str(path))
    assert "= log" in driver.row
    assert "call 43" in driver.lines[0]


@needs("values")
def test_any_other_call_can_be_opened():
    (program,) = run_json("--stop-at", "step", "--call", 7, "--values", GOES_NAN)["programs"]
    assert (program["call"], program["inputs"][0]["stats"]["min"]) == (7, scale_before(7))


STEADY = """
import sys, jax, jax.numpy as jnp

@jax.jit
def step(x):
    return x + 1

for size in (1, 1, 2):
    print(step(jnp.ones(size)), jnp.log(1.0), jax.grad(lambda x: step(x))(1.0))
"""


@needs("values")
def test_without_a_nan_it_says_so_and_exits_0(tmp_path):
    write(tmp_path, "s.py", STEADY)
    done = cli("run", "--stop-at-nan", "--report", "nans", "--json", "s.py", cwd=tmp_path)
    assert "No NaN came: the script ended after 6 calls" in done.stderr
    assert "[2. 2.] 0.0 1.0" in done.stderr
    assert json.loads(done.stdout)["total"] == 0
    done = cli("run", "--stop-at", "step", "--call", 7, "s.py", cwd=tmp_path, code=1)
    assert "ended after 6 calls of step" in done.stderr


LIBRARIES = {
    "nnx": """
        from flax import nnx

        class Model(nnx.Module):
            def __init__(self):
                self.left = nnx.Variable(jnp.float32(2.5))

        @nnx.jit
        def step(model):
            jax.debug.print("left: {}", model.left[...])
            model.left[...] -= 1
            return jnp.sqrt(model.left[...])

        model = Model()
        while True:
            step(model)
    """,
    "equinox": """
        import equinox as eqx

        @eqx.filter_jit(donate="all")
        def step(model, by):
            left = model["left"] - by
            return {"left": left}, jnp.sqrt(left)

        model = {"left": jnp.float32(2.5)}
        while True:
            model, _ = step(model, 1)
    """,
    "pmap": """
        @jax.pmap
        def step(model):
            return {"left": model["left"] - 1}, jnp.sqrt(model["left"] - 1)

        model = {"left": jnp.full(1, 2.5)}
        while True:
            model, _ = step(model)
    """,
    "ref": """
        @jax.jit
        def step(model):
            model["left"][...] -= 1
            model["root"][...] = jnp.sqrt(model["left"][...])

        model = {"left": jax.new_ref(2.5), "root": jax.new_ref(0.0)}
        while True:
            step(model)
    """,
}


@recent_jax
@pytest.mark.parametrize("library", LIBRARIES)
@needs("values")
def test_it_works_through_libraries_callbacks_and_refs(library, tmp_path):
    if library == "nnx":
        needs_nnx()
    write(tmp_path, "s.py", f"        import jax, jax.numpy as jnp\n{LIBRARIES[library]}")
    (program,) = run_json("--stop-at-nan", "s.py", cwd=tmp_path)["programs"]
    (left,) = (each for each in program["inputs"] if "left" in each["path"])
    assert (program["name"], program["call"], left["stats"]["min"]) == ("step", 3, 0.5)
    assert left["path"].startswith("model")


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["--call", "2"], "Add --stop-at NAME"),
        (["--stop-at", "step#2", "--call", "2"], "Write --stop-at step."),
        (["--stop-at-nan", "--stop-at", "step", "--call", "2"], "exclude each other"),
        (["--stop-at", "step", "--call", "0"], "counting from 1"),
        (["--seed", "x"], "whole number"),
        (["--filter", "max>3"], "add --values"),
    ],
)
@needs("values")
def test_bad_options_are_refused_before_the_script_starts(words, advice):
    assert advice in cli("run", *words, GOES_NAN, code=2).stderr
