"""The HLO pane, and what a compile and a timing add to the tree."""

import re
import sys
import threading

import jax
import jax.numpy as jnp
import pytest
from jax import lax

from jaxpr_tui.analysis.reports import REPORTS
from jaxpr_tui.tracing.compiling import compilation
from jaxpr_tui.view.input import keyboard
from tests.features.compiler.test_compiler import profiling
from tests.helpers import CASES, JAX, cli, cli_json, eventually, f32, served, write
from tests.test_terminal import is_running


def layer(x, w):
    scaled = jnp.sin(x) * 2
    _unused = jnp.cos(x)
    return jnp.sort(scaled @ w)


@pytest.fixture
def driver():
    with served(layer, f32(64, 64), f32(64, 64), size=(140, 44)) as driver:
        yield driver


def pane(driver):
    return "\n".join(line[70:] for line in driver.lines)


def test_the_detail_pane_says_what_became_of_each_equation(driver):
    assert driver.session.answers.known("hlo") is None
    text = driver.press("X 0G").text
    assert "HLO for cpu" in text
    assert "A CPU's figures do not forecast an accelerator's." in text
    assert "Fused into %" in text
    assert "≡ with mul 1" in text
    assert [line[:2] for line in driver.lines if line.startswith("≡")] == ["≡1"]
    assert "No instruction is linked to it." in driver.press("2G").text
    assert "A library call" in driver.press("3G").text
    assert "Its own kernel: %sort" in driver.press("5G").text
    assert not any(word in driver.text for word in ("metadata", "jaxpr_tui_", "{1,0}"))


def test_fusions_unfold_and_the_pane_leads_the_tree(driver):
    assert "sine(" not in pane(driver.press("X"))
    assert "parameter(" not in pane(driver)
    assert "sine(" in pane(driver.press("tab g space"))
    assert "= sin" in driver.press("j").row
    assert "sine(" not in pane(driver.press("h h"))
    assert "= sort" in driver.press("G enter").row
    assert "parameter(" in pane(driver.press("tab E"))


def test_a_value_leads_to_its_definition_and_uses(driver):
    driver.press("X 3G tab w w")
    assert "1 use" in driver.text
    assert "= mul" in driver.press("d").row
    assert "= dot_general" in driver.press("u").row
    assert "parameter(1)" in pane(driver.press("w d"))
    assert JAX < (0, 8) or "%w_1" in pane(driver)


def test_a_loops_kernels_are_inside_it():
    def function(x):
        return lax.scan(lambda c, _: (jnp.tanh(c @ c), None), x, length=5)[0]

    with served(function, f32(128, 128), size=(140, 44)) as driver:
        assert "A while: %while" in driver.press("X 0G").text
        assert any(re.search(r"│ .*%.*tanh", line[72:]) for line in driver.press("2G").lines)


def test_a_failed_compile_leaves_the_rest_working():
    with served(lambda x: jax.ffi.ffi_call("no_such_kernel", x)(x), f32(3)) as driver:
        assert "XLA cannot compile" in driver.press("X").text
        assert "ffi_call" in driver.press("j").row
        assert "Peak live bytes" in driver.press("report:memory").text


def test_esc_leaves_a_compile_and_x_takes_it_up_again(driver, monkeypatch):
    gate, compiles, original = threading.Event(), [], compilation.executable_of

    def held_up(*args):
        compiles.append(gate.wait(60))
        return original(*args)

    monkeypatch.setattr(compilation, "executable_of", held_up)
    keyboard.press(driver.session, "X")
    eventually(lambda: driver.controller.pump() or "Compiling for cpu" in driver.text)
    assert "Compiling" not in driver.press("escape").text
    assert "stablehlo." in driver.press("L").text
    gate.set()
    assert "kernels" in driver.press("X").text
    assert compiles == [True]


STUCK = """
    import os, time, jax
    from jax.extend.core import Primitive
    from jax.interpreters import mlir

    def lower(context, x):
        with open("pid.tmp", "w") as file:
            print(os.getpid(), file=file)
        os.rename("pid.tmp", "pid")
        time.sleep(600)

    stuck = Primitive("stuck")
    stuck.def_abstract_eval(lambda x: x)
    mlir.register_lowering(stuck, lower)
    f = lambda x: stuck.bind(x)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it looks for processes in /proc")
def test_a_process_that_does_not_heed_esc_is_ended(launch, tmp_path):
    write(tmp_path, "stuck.py", STUCK)
    driver = launch("stuck.py:f", cwd=tmp_path)
    keyboard.press(driver.session, "L")
    eventually(lambda: driver.controller.pump() or (tmp_path / "pid").exists())
    keyboard.press(driver.session, "escape")
    process = (tmp_path / "pid").read_text().strip()
    eventually(lambda: driver.controller.pump() or not is_running(process))
    assert "stuck" in driver.press("0G").row


def test_the_menu_marks_what_compiles_or_runs(driver):
    lines = {line.split()[0]: line for line in driver.press("R G").lines if line.strip()}
    assert [kind for kind in REPORTS if lines.get(kind, "").endswith("compiles")] == [
        "buffers",
        "donation",
        "collectives",
    ]
    assert lines["nans"].endswith("runs")
    assert "The buffers report" in " ".join(driver.press("report:memory").text.split())


@profiling
def test_rows_and_groups_show_their_share_of_the_time(driver):
    assert "% of time" not in driver.text
    assert "kernels account for" in " ".join(driver.show_report("time").press("j k").text.split())
    rows = [line[:90] for line in driver.press("escape").lines]
    assert ["%" in row for row in rows if "= cos" in row or "jit[sort]" in row] == [False, True]
    assert "% of time on cpu" in driver.lines[1]


@profiling
def test_timing_leaves_a_print_out_and_says_so():
    calls = []
    with served(lambda x: jax.debug.callback(calls.append, x) or -x, f32()) as driver:
        text = " ".join(driver.press("report:time").text.split())
        assert "Left out, since no result is read: debug_callback" in text
        assert calls == []


def test_a_snapshot_holds_the_hlo_and_the_compilers_reports(launch, tmp_path):
    path, target = tmp_path / "compiled.jaxprz", "compiled.py:donated()"
    assert cli(target, "--hlo", "-o", path, cwd=CASES).stdout == ""
    text = cli(path, "--hlo").stdout
    assert text.startswith("HloModule")
    assert "ENTRY" in text
    assert not any(word in text for word in ("metadata", "compiled.py"))
    assert cli_json(path, "--report", "donation")["total"] == 2**19
    assert "--report time -o" in cli(path, "--report", "time", code=1).stderr
    driver = launch(str(path))
    assert "HLO for cpu" in driver.press("X").text
    assert "argument gradient" in driver.show_report("buffers").text
