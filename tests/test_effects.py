"""We cause no effect that the user's program would not."""

import json
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import io_callback

import jaxpr_tui
from tests.helpers import JAX, needs, python, served, write

TIME = pytest.param("--report time", marks=pytest.mark.skipif(JAX < (0, 8), reason="no profile"))


@pytest.fixture
def command(in_copy_of):
    return in_copy_of("harm")


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.is_file()}


@pytest.mark.parametrize("options", [TIME, "--report nans", "--values --json"])
@pytest.mark.parametrize(
    ("script", "remark"), [("ckpt.py", "Left out"), ("ckpt_needed.py", "script's own results")]
)
@needs("timing", "values")
def test_a_run_leaves_the_files_that_python_leaves(command, tmp_path, script, remark, options):
    python(script, cwd=tmp_path)
    expected = files()
    for written in ("ckpt.npy", "loss.log"):
        Path(written).unlink(missing_ok=True)
    done = command(f"run {options} {script}")
    assert files() == expected
    assert remark in done.stdout + done.stderr


NEEDED = """
import jax.numpy as jnp
from jax.experimental import io_callback

def note(x):
    with open("calls.log", "a") as log:
        log.write("called\\n")
    return x

def f(x):
    return io_callback(note, x, x) + 1

def init():
    return f(jnp.ones(2))
"""


@pytest.mark.parametrize("options", [TIME, "--report nans", "--values --json"])
@needs("timing", "values")
def test_the_command_line_needs_consent_for_an_effect_with_a_result(command, tmp_path, options):
    write(tmp_path, "m.py", NEEDED)
    refused = command(f"m.py:f 'jnp.ones(2)' {options}", code=1)
    assert "io_callback at m.py:10" in refused.stderr
    assert "--allow-effects" in refused.stderr
    assert not Path("calls.log").exists()
    command(f"m.py:f 'jnp.ones(2)' {options} --allow-effects")
    assert Path("calls.log").read_text().startswith("called")


@needs("values")
def test_an_effect_in_an_arg_needs_consent_too(command, tmp_path):
    write(tmp_path, "m.py", NEEDED)
    assert "--allow-effects" in command("m.py:jnp.sin 'init()' --values", code=1).stderr
    assert not Path("calls.log").exists()
    done = command("m.py:jnp.sin 'init()' --values --json --allow-effects")
    assert json.loads(done.stdout)["programs"][0]["inputs"][0]["stats"]["max"] == 2
    assert Path("calls.log").read_text() == "called\n"


def noting(calls):
    def f(x):
        return jnp.log(io_callback(lambda x: calls.append(1) or -x, x, x))

    return f


@needs("values")
def test_python_needs_consent():
    calls = []
    traced = jaxpr_tui.trace(noting(calls), jnp.ones(2))
    for ask in (lambda: traced.report("nans"), lambda: traced.find("nan")):
        with pytest.raises(RuntimeError, match="allow_effects=True"):
            ask()
    assert not calls
    assert traced.report("nans", allow_effects=True).total == 1
    assert calls == [1]


@needs("values")
def test_the_screen_asks_and_a_second_v_consents():
    calls = []
    with served(noting(calls), jnp.ones(2)) as driver:
        assert "really call io_callback" in driver.press("v").text
        assert not calls
        assert "NaN" in driver.press("v").text
        assert calls == [1]


@needs("values")
def test_a_result_that_only_a_print_reads_is_not_needed(capfd):
    calls = []

    def f(x):
        status = io_callback(lambda x: calls.append(1) or x, x, x)
        lax.cond(x > 0, lambda it: jax.debug.print("{}", it), lambda it: None, status)
        return jnp.log(-x)

    report = jaxpr_tui.trace(f, jnp.float32(1)).report("nans")
    jax.effects_barrier()
    assert (report.total, calls, capfd.readouterr().out) == (1, [], "")
    assert "Left out" in str(report)


@needs("values")
def test_a_pure_callback_is_called():
    def f(x):
        return jnp.log(jax.pure_callback(np.negative, x, x))

    assert jaxpr_tui.trace(f, jnp.ones(2)).report("nans").total == 1
