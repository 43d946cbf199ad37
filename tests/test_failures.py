"""Targets that misbehave, programs beyond the limits, and JAX versions that have moved on."""

import json
import os
import signal
import subprocess
import sys
from importlib.util import find_spec

import pytest

from jaxpr_tui.tracing.jax_compat import hooks
from tests.helpers import cli, eventually, needs, primitives, recent_jax, write
from tests.terminal import COMMAND


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("sys.exit(7)", "sys.exit(7)"),
        ("sys.exit(0)", "sys.exit(0)"),
        ("os._exit(0)", "exit code 0"),
        ("os.kill(os.getpid(), 11)", "SIGSEGV"),
        ("input()", "EOFError"),
        ("raise KeyboardInterrupt", "KeyboardInterrupt"),
    ],
)
def test_a_target_that_ends_itself(tmp_path, statement, message):
    write(tmp_path, "m.py", f"import os, sys\n{statement}")
    done = cli("m:f", "--json", cwd=tmp_path, code=1)
    assert (done.stdout, message in done.stderr) == ("", True)


def test_megabytes_of_output_and_a_stray_process_leave_the_json_valid(tmp_path, launch):
    text = """
        import subprocess
        subprocess.Popen(["sleep", "600"])
        print("noise\\n" * 10**6)
        f = lambda x: -x
    """
    write(tmp_path, "m.py", text)
    done = cli("m:f", "--json", cwd=tmp_path)
    assert primitives(json.loads(done.stdout)["programs"][0]) == ["neg"]
    assert done.stderr.count("noise") == 10**6
    assert "earlier lines are not kept" in launch("m:f", cwd=tmp_path).press("O g").text


def test_jaxs_messages_name_the_users_line_and_not_our_hook(tmp_path):
    write(
        tmp_path, "m.py", "import jax.numpy as jnp\nf = lambda x: x.reshape(jnp.array([3]).prod())"
    )
    stderr = cli("m:f", cwd=tmp_path, code=1).stderr
    assert f"from line {tmp_path / 'm.py'}:2" in stderr
    assert "jaxpr_tui" not in stderr


def test_an_interrupt_and_a_closed_pipe_end_quietly(tmp_path):
    write(tmp_path, "slow.py", "import time\nopen('started', 'w')\ntime.sleep(600)")
    # A test run in the background would pass on that it ignores interrupts.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "slow:f"], cwd=tmp_path, **pipes) as process:
        eventually((tmp_path / "started").exists)
        process.send_signal(signal.SIGINT)
        assert (process.communicate(timeout=60), process.returncode) == ((b"", b""), 130)
    with subprocess.Popen([*COMMAND, "demos/transformer.py:train_step"], **pipes) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="it needs a device that is always full")
def test_a_full_stdout_is_reported():
    with open("/dev/full", "w") as full:
        done = subprocess.run([*COMMAND, "--help"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (
        1,
        "jaxpr-tui: Cannot write the output: No space left on device.\n",
    )


def test_exponential_sharing_is_refused_with_the_count(tmp_path):
    write(
        tmp_path,
        "m.py",
        """
        import jax
        f = lambda x: x + 1
        for _ in range(40):
            f = (lambda inner: lambda x: inner(inner(x)))(jax.jit(f))
        """,
    )
    done = cli("m:f", "--json", cwd=tmp_path, code=1, limit=("RLIMIT_DATA", 2 << 30))
    assert f"{3 * 2**40 - 2:,} equations" in done.stderr
    assert done.stdout == ""


def test_the_deepest_nesting_that_jax_traces(tmp_path):
    write(
        tmp_path,
        "m.py",
        """
        import jax
        def nest(n):
            return (lambda x: jax.jit(nest(n - 1))(x)) if n else (lambda x: x + 1)
        if __name__ == "__main__":
            depth = 0
            for step in (128, 64, 32, 16, 8, 4):
                try:
                    jax.make_jaxpr(nest(depth + step))(1.0)
                    depth += step
                except RecursionError:
                    pass
            print(depth)
        """,
    )
    depth = int(subprocess.check_output([sys.executable, "m.py"], cwd=tmp_path))
    assert (
        cli(f"m:nest({depth})", "1.0", "--json", cwd=tmp_path).stdout.count('"primitive"')
        == depth + 1
    )


def test_nesting_deeper_than_pythons_stack(tmp_path, launch):
    write(
        tmp_path,
        "m.py",
        """
        import jax
        f = lambda x: x + 1
        for _ in range(1200):
            f = jax.jit((lambda inner: lambda x: inner(x))(f))
            f.trace(jax.ShapeDtypeStruct((3,), "float32"))
        jaxpr = f.trace(jax.ShapeDtypeStruct((3,), "float32"))
        """,
    )
    cli("m:jaxpr", "-o", "deep.jaxprz", cwd=tmp_path)
    assert cli("deep.jaxprz", "--json", cwd=tmp_path).stdout.count('"primitive"') == 1200
    assert "no difference" in cli("diff", "deep.jaxprz", "deep.jaxprz", cwd=tmp_path).stdout
    driver = launch("deep.jaxprz", cwd=tmp_path).press("G w o s D m report:memory escape")
    assert any(line.startswith("›") and "= add" in line for line in driver.lines)


# Only Python 3.10 needs "position", which test_tracing_structure.py moves, and only a spare
# process needs "backends". The rest of these serve --gpu, whose tests move some.
NEEDED_ELSEWHERE = (
    *("position", "backends", "lowering_backend", "compile_options", "propagation", "device_list"),
    *("client", "backend_by_name", "cudnn_version", "cudnn_calls", "cudnn_forward"),
    "cudnn_backward",
)


@pytest.mark.parametrize("name", [name for name in hooks.HOOKS if name not in NEEDED_ELSEWHERE])
@needs("values")
def test_a_hook_that_has_moved_costs_only_its_feature(tmp_path, name):
    write(
        tmp_path,
        "m.py",
        f"""
        {"" if name in ("shortcut", "pytrees", "callback", "joining", "leaving") else "import jax"}
        from jaxpr_tui.tracing.jax_compat.hooks import HOOKS
        HOOKS[{name!r}] = HOOKS[{name!r}]._replace(attribute="moved", other_name="")
        import jax
        f = jax.jit(jax.vmap(lambda x: jax.jit(lambda y: y * 2)(x)))
        if __name__ == "__main__":
            f(jax.numpy.ones(3))
            jax.jit(lambda x: bool(x))(1.0)
        """,
    )
    if name in ("staging", "clean_up", "job", "joining", "leaving"):
        done = cli("run", "--json", "m.py", cwd=tmp_path, code=1)
    elif name == "cache":
        done = cli("m:f", "--values", "--json", cwd=tmp_path)
    elif name in ("shortcut", "pytrees", "callback"):
        done = cli("run", "--stop-at-nan", "--json", "m.py", cwd=tmp_path, code=1)
    else:
        done = cli(
            "m:f.__wrapped__" if name in ("filter", "mesh") else "m:f", "--json", cwd=tmp_path
        )
    assert "mul" in primitives(json.loads(done.stdout)["programs"][0])
    assert hooks.HOOKS[name].loss in done.stderr


@recent_jax
@pytest.mark.skipif(find_spec("jax_cuda13_plugin") is not None, reason="the plugin is installed")
def test_without_the_cuda_plugin_gpu_says_how_to_get_it_where_it_disturbs_nothing(tmp_path):
    variables = os.environ | {"JAXPR_TUI_CUDA": str(tmp_path)}
    said = cli("demos/fusion.py:distances", "--gpu", "h100", code=1, env=variables).stderr
    assert (f"--target {tmp_path}/jax" if sys.platform == "linux" else "only for Linux") in said
    assert "Did you mean h100?" in cli("demos/fusion.py:distances", "--gpu", "h10", code=2).stderr
