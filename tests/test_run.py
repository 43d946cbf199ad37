"""`jaxpr-tui run` on scripts that were not written for it."""

import json
import subprocess
import sys

from jaxpr_tui.cli import parse
from jaxpr_tui.control.controller import Controller
from jaxpr_tui.program.limits import MAX_TRACES_PER_FUNCTION
from tests.helpers import Driver, cli, eventually, primitives, write

PREAMBLE = "import sys, jax, jax.numpy as jnp\nfrom jax import lax\n"


def run(directory, text, *words, code=0):
    write(directory, "script.py", PREAMBLE + write(directory, "script.py", text).read_text())
    done = cli("run", "--json", *words, "script.py", cwd=directory, code=code)
    return json.loads(done.stdout)["programs"] if done.stdout else [], done.stderr


def test_a_script_sees_and_computes_what_it_does_under_python(tmp_path):
    write(tmp_path, "sub/helper.py", "SCALE = 3")
    write(
        tmp_path,
        "sub/script.py",
        """
        import sys, os, jax, helper
        from absl import app, flags
        flags.DEFINE_integer("n", 1, "")
        flags.DEFINE_string("filter", "", "")
        def main(argv):
            x = jax.random.normal(jax.random.key(0), (flags.FLAGS.n,))
            y = jax.jit(jax.grad(lambda x: (x**helper.SCALE).sum()))(x)
            print("seen", __name__, sys.argv, os.path.abspath(sys.path[0]), argv, y)
        app.run(main)
        """,
    )
    words = ["sub/script.py", "--n", "4", "--filter", "-x", "--", "--json"]
    plain = subprocess.run(
        [sys.executable, *words], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert plain.stdout.startswith("seen __main__")
    assert plain.stdout in cli("run", *words, cwd=tmp_path).stderr
    write(
        tmp_path,
        "sub/__main__.py",
        "import sys, jax\nprint(sys.argv[1:], jax.jit(lambda x: x + 1)(1))",
    )
    assert "['--print'] 2" in cli("run", "-m", "sub", "--print", cwd=tmp_path).stderr


def test_what_is_caught_and_what_is_hidden(tmp_path):
    programs, stderr = run(
        tmp_path,
        """
        x = jnp.ones(3) * 2
        @jax.jit
        def under_grad(x): return jnp.sin(x).sum()
        @jax.jit
        def under_vmap(x): return jnp.cos(x)
        def mapped(x): return jnp.tanh(x)
        jax.grad(under_grad)(x)
        jax.vmap(under_vmap)(x)
        jax.pmap(mapped)(x[None])
        lax.scan(lambda c, v: (c + v, None), 0.0, x)
        lax.while_loop(lambda c: c < 3, lambda c: c + 1, 0)
        lax.cond(x[0] > 0, lambda: x + 1, lambda: x - 1)
        """,
    )
    assert [p["name"] for p in programs] == [
        "under_grad",
        "under_vmap",
        "mapped",
        "scan",
        "while",
        "cond",
    ]
    assert primitives(programs[0]) == ["sin", "reduce_sum"]
    assert programs[1]["inputs"][0]["aval"] == "f32[]"
    assert "hidden" in stderr
    assert "called under grad" in cli("run", "script.py", cwd=tmp_path).stdout


def test_what_the_user_composes_from_jaxs_own_functions_is_listed(tmp_path):
    programs, _ = run(
        tmp_path,
        """
        x = jnp.sort(jnp.ones(3))
        jax.jit(jax.grad(jax.nn.logsumexp))(x)
        lax.cond(True, jnp.sin, jnp.cos, x)
        lax.map(jnp.sin, x)
        """,
    )
    assert [program["name"] for program in programs] == ["logsumexp", "cond", "scan"]


def test_retraces_for_a_keyword_and_a_static_field(tmp_path):
    programs, _ = run(
        tmp_path,
        """
        import dataclasses
        @jax.tree_util.register_dataclass
        @dataclasses.dataclass
        class State:
            x: float
            mode: str = dataclasses.field(metadata={"static": True})
        f = jax.jit(lambda state: state.x + 1)
        f(State(1.0, "train")), f(State(1.0, "test")), f(state=State(1.0, "test"))
        """,
    )
    assert programs[1]["retrace"].endswith("in State, mode went from 'train' to 'test'")
    assert programs[2]["retrace"] == "state is now passed by keyword"


def test_each_retrace_has_its_reason(tmp_path):
    programs, _ = run(
        tmp_path,
        """
        def f(x, n): return jax.tree.map(lambda v: v * n, x)
        g = jax.jit(f, static_argnums=1)
        for x, n in [(jnp.ones(2), 1), (jnp.ones(2), 1), (jnp.ones(3), 1), (jnp.ones(3, int), 1),
                     (jnp.ones(3, int), 2), ([jnp.ones(3, int)], 2), (jnp.float32(1), 5), (1.0, 5)]:
            g(x, n)
        jax.clear_caches()
        g(1.0, 5)
        """,
    )
    reasons = [program["retrace"] for program in programs]
    assert reasons[:2] == [None, "x changed shape: f32[2] → f32[3]"]
    assert reasons[2:4] == ["x changed dtype: f32[3] → i32[3]", "n changed static value: 1 → 2"]
    assert reasons[4].startswith("x changed pytree structure")
    assert reasons[6] == "x changed weak type: f32[] → ~f32[]"
    assert reasons[7].startswith("no argument changed")
    assert len(reasons) == 8


def test_endless_retracing_is_bounded(tmp_path):
    programs, stderr = run(tmp_path, "for n in range(50): jax.jit(lambda x: x + n).trace(1.0)")
    assert len(programs) == MAX_TRACES_PER_FUNCTION
    assert "30 traces beyond the limits" in stderr


def test_stop_at_ends_the_script_before_the_function_runs(tmp_path):
    script = """
        @jax.jit
        def step(x):
            jax.debug.print("ran")
            return x + 1
        try:
            step(1.0)
        except BaseException:
            print("ran")
        print("ran")
    """
    programs, stderr = run(tmp_path, script, "--stop-at", "step")
    assert [program["name"] for program in programs] == ["step"]
    assert "ran" not in stderr
    assert "It traced: step" in run(tmp_path, script, "--stop-at", "stepp", code=1)[1]


def test_a_failing_script_keeps_what_was_caught(tmp_path, launch):
    programs, stderr = run(
        tmp_path, "jax.jit(lambda x: x + 1)(1.0)\nprint('so far')\n1 / 0", code=1
    )
    assert (len(programs), programs[0]["partial"]) == (1, False)
    assert "ZeroDivisionError" in stderr
    driver = launch("run", "script.py", cwd=tmp_path)
    assert "ZeroDivisionError" in driver.text
    assert "= add" in driver.press("enter").text
    assert "so far" in driver.press("O").text
    assert "--stop-at" in driver.press("escape r").text


def test_a_trace_that_fails_in_a_script_is_partial(tmp_path):
    programs, stderr = run(tmp_path, "jax.jit(lambda x: 1 if jnp.sin(x) > 0 else 2)(1.0)", code=1)
    assert (programs[0]["partial"], primitives(programs[0])) == (True, ["sin", "gt"])
    assert "TracerBoolConversionError" in stderr


def test_exit_handlers_run_and_their_output_arrives(tmp_path):
    script = "import atexit\natexit.register(print, 'last words')\njax.jit(lambda x: x + 1)(1.0)"
    assert "last words" in run(tmp_path, script)[1]


def test_nothing_caught_says_what_to_try(tmp_path):
    programs, stderr = run(tmp_path, "jnp.ones(3) + 1", code=1)
    assert programs == []
    assert "Put jax.jit on the function" in stderr


def test_a_program_can_be_explored_while_the_script_goes_on(tmp_path):
    script = "jax.jit(jax.vmap(lambda x: x + 1))(jnp.ones(2))\nimport time\ntime.sleep(600)"
    write(tmp_path, "script.py", PREAMBLE + script)
    controller = Controller(parse(["run", "script.py"], str(tmp_path)))
    controller.start()
    try:
        eventually(lambda: controller.pump() or controller.session.loaded.programs)
        driver = Driver(controller.session).press("enter")
        assert "Running the script" in driver.text
        assert "BatchTracer" in driver.text
        assert "once the script has stopped" in driver.press("L").text
    finally:
        controller.close()


def test_choosing_programs(launch, tmp_path):
    driver = launch("run", "demos/fit.py")
    assert "└ step#2" in driver.text
    assert "x changed shape: f32[8,3] → f32[4,3]" in driver.text
    assert "step#2 (2 of 2)" in driver.press("]").text
    assert "step → step#2" in driver.press("=").text
    path = tmp_path / "run.jaxprz"
    cli("run", "-o", path, "demos/fit.py")
    assert "--program: step, step#2" in cli(path, "--report", "lines", code=2).stderr
    assert "f32[4,3]" in cli(path, "--program", "step#2").stdout
    assert "The programs are" in cli(path, "--program", "stop", code=2).stderr
