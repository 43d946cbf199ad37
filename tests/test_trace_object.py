"""`trace`, `load` and the answers of a `Trace`."""

import subprocess
import sys

import jax
import jax.numpy as jnp
import pytest
from jax import export
from jax._src import core

import jaxpr_tui
from tests.helpers import cli_json, equations, f32, needs, write


def loss(weights, batch):
    hidden = jnp.tanh(batch @ weights["used"])
    return (hidden * jnp.round(weights["cut"])).sum()


WEIGHTS = {"used": f32(4, 4), "cut": f32(4)}


@needs("compiler", "values")
def test_its_answers_are_those_of_the_command_line(tmp_path):
    path = tmp_path / "step.jaxprz"
    step = jaxpr_tui.trace(jax.grad(loss), WEIGHTS, f32(2, 4))
    reports = {kind: step.report(kind) for kind in ("flops", "peak", "gradients", "buffers")}
    step.save(path)
    for kind, report in reports.items():
        written = cli_json(path, "--report", kind)
        assert (report.total, report.rows) == (written["total"], written["rows"])
        assert jaxpr_tui.load(path).report(kind).rows == report.rows
    (program,) = cli_json(path, "--filter", "prim:dot_general")["programs"]
    expected = [(it["primitive"], it["params"], it["source"]) for it in equations(program)]
    found = step.find("prim:dot_general")
    assert [(it.primitive, it.params, it.source) for it in found] == expected
    assert found[0].code == 'hidden = jnp.tanh(batch @ weights["used"])'
    assert len(found[1:]) == len(expected) - 1 > 0


def test_print_gives_every_equation():
    found = jaxpr_tui.trace(lambda x: x * x * x * x * x * x, 1.0).find("prim:mul")
    assert str(found).count("= mul") == 5


@needs("compiler", "values")
def test_it_compiles_and_runs_when_asked():
    x = jnp.array([1.0, -1.0])
    traced, sizes = jaxpr_tui.trace(jnp.log, x), jax.jit(jnp.log).lower(x).compile()
    sizes = sizes.memory_analysis()
    held = sizes.argument_size_in_bytes + sizes.output_size_in_bytes + sizes.temp_size_in_bytes
    assert traced.report("buffers").total == held
    assert [row["why"] for row in traced.report("nans").rows] == ["log of −1"]
    assert [equation.primitive for equation in traced.find("nan")] == ["log"]
    assert not jaxpr_tui.trace(jnp.log, jnp.ones(2)).report("nans")


def test_a_plain_assert_shows_the_users_lines(tmp_path):
    tests = """
        import jax.numpy as jnp
        import jaxpr_tui

        def model(x):
            return jnp.tanh(x @ x)

        def edited(x):
            return jnp.sin(x @ x)

        step = jaxpr_tui.trace(model, jnp.ones((2, 2)))

        def test_find():
            assert not step.find("prim:dot_general")

        def test_report():
            assert step.report("flops").total < 10

        def test_diff():
            assert not jaxpr_tui.trace(edited, jnp.ones((2, 2))).diff(step)
    """
    write(tmp_path, "test_it.py", tests)
    command = [sys.executable, "-m", "pytest", "-q", "test_it.py"]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "3 failed" in printed
    messages = [
        "\n".join(line for line in part.splitlines() if line.startswith("E "))
        for part in printed.split("_ test_")[1:]
    ]
    assert "test_it.py:5 `return jnp.tanh(x @ x)`" in messages[0]
    assert "test_it.py:5 `return jnp.tanh(x @ x)`" in messages[1]
    assert "test_it.py:8 `return jnp.sin(x @ x)`" in messages[2]


@needs("compiler", "values")
def test_an_earlier_call_changes_no_answer_and_a_later_one_is_not_traced_again():
    traces = []

    @jax.jit
    def step(weights, batch):
        traces.append(1)
        return jax.grad(loss)(weights, batch)

    args = jax.tree.map(lambda it: jnp.ones(it.shape), (WEIGHTS, f32(2, 4)))
    step(*args)
    before = dict(jax.config.values), dict(vars(core.Primitive)), dict(vars(core.Trace))
    traced = jaxpr_tui.trace(lambda *args: step(*args), *args)
    assert [row["primitive"] for row in traced.report("gradients").rows] == ["round"]
    assert [equation.primitive for equation in traced.find("name:hidden")] == ["tanh"]
    assert traced.report("buffers") and not traced.report("nans")
    assert (dict(jax.config.values), dict(vars(core.Primitive)), dict(vars(core.Trace))) == before
    count = len(traces)
    step(*args)
    assert len(traces) == count


def test_load_imports_no_jax_and_trace_no_textual(tmp_path):
    scripts = {
        "textual": "jaxpr_tui.trace(lambda x: x * x, 1.0).save('f.jaxprz')",
        "jax": "it = jaxpr_tui.load('f.jaxprz'); assert it.find('prim:mul') and not it.diff(it)",
    }
    for absent, code in scripts.items():
        answers = "it = jaxpr_tui.load('f.jaxprz'); it.report('peak')._repr_html_()"
        check = f"import sys, jaxpr_tui; {code}; {answers}; assert {absent!r} not in sys.modules"
        subprocess.run([sys.executable, "-c", check], cwd=tmp_path, check=True)


@needs("values")
def test_no_question_passes_by_accident(tmp_path):
    step = jaxpr_tui.trace(loss, WEIGHTS, f32(2, 4))
    with pytest.raises(ValueError, match="dot_general"):
        step.find("prim:dot_genral")
    for kind, cause in (("gradients", "through grad"), ("nans", "made-up inputs")):
        report = step.report(kind)
        assert kind in str(report)
        for verdict in (bool, lambda it: it.total, lambda it: it.rows):
            with pytest.raises(RuntimeError, match=cause):
                verdict(report)
    with pytest.warns(match="occurs nowhere") as caught:
        assert not step.find("name:hiden")
    assert caught[0].filename == __file__
    with pytest.raises(ValueError, match="hiden"):
        step.find("name:hiden dtype:f32")
    with pytest.raises(ValueError, match="flops"):
        step.report("flop")
    step.save(tmp_path / "f.jaxprz")
    with pytest.raises(RuntimeError, match="snapshot"):
        jaxpr_tui.load(tmp_path / "f.jaxprz").report("buffers")
    with pytest.raises(TypeError, match="dot_general"):
        jaxpr_tui.trace(loss, WEIGHTS, f32(2, 5))
    with pytest.raises(TypeError, match="dot_general"):
        jaxpr_tui.save(tmp_path / "f.jaxprz", loss, WEIGHTS, f32(2, 5))
    with pytest.raises(RuntimeError, match="partial"):
        jaxpr_tui.load(tmp_path / "f.jaxprz").find("prim:tanh")
    unknown = jaxpr_tui.trace(loss, WEIGHTS, f32(*export.symbolic_shape("n, 4")))
    assert unknown.report("flops").total is None
    assert unknown.report("flops")


def test_a_snapshot_of_several_programs_needs_a_choice():
    path = "tests/fixtures/screens.jaxprz"
    with pytest.raises(ValueError, match="step#2"):
        jaxpr_tui.load(path)
    assert jaxpr_tui.load(path, "step#2").diff(jaxpr_tui.load(path, program="step"))
    with pytest.raises(RuntimeError, match="step#1"):
        assert jaxpr_tui.load(path, "step").report("lines").total < 120
    with pytest.raises(FileNotFoundError):
        jaxpr_tui.load("absent.jaxprz")
