"""A script runs under `run` as it does under `python`, which is the oracle here."""

import json
import os
import shutil
import signal
import subprocess
import sys
import zipapp
from pathlib import Path

import pytest

from jaxpr_tui.program import snapshot
from tests.helpers import (
    CASES,
    JAX,
    ROOT,
    cli,
    eventually,
    needs,
    primitives,
    recent_jax,
    started,
    write,
)
from tests.terminal import COMMAND, Terminal

PREAMBLE = "import gc, os, sys, traceback, weakref, jax, jax.numpy as jnp, numpy as np\n"


@pytest.fixture
def scripts(tmp_path):
    return Path(shutil.copytree(CASES / "scripts", tmp_path / "scripts"))


def script(directory, text):
    return write(directory, "s.py", PREAMBLE + write(directory, "s.py", text).read_text())


def same_as_python(directory, *words):
    """The programs that were caught."""
    plain = subprocess.run(
        [sys.executable, *words], cwd=directory, capture_output=True, text=True, check=True
    )
    done = cli("run", "--json", *words, cwd=directory)
    printed = [line for line in done.stderr.splitlines() if not line.startswith("jaxpr-tui: ")]
    assert printed == plain.stdout.splitlines() != []
    assert "script goes on" not in done.stderr
    return json.loads(done.stdout)["programs"]


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("static_then_traced", "n is now traced"),
        ("static_holds_array", "grid.points is another value: array float64[2]"),
        ("aval_argument", None),
        ("kept_alive", None),
        ("caught_traceback", None),
    ],
)
def test_scripts_that_print_the_same(scripts, name, reason):
    if name == "static_holds_array" and (0, 9) <= JAX < (0, 12):
        pytest.skip("this JAX compares the two arrays itself, and fails under python too")
    assert same_as_python(scripts, f"{name}.py")[-1]["retrace"] == reason


def test_no_method_of_a_static_value_is_called_more_than_jax_does(tmp_path):
    script(
        tmp_path,
        """
        import sys; calls = []  # How often JAX itself compares varies from run to run.
        class Odd:
            def __hash__(self): return id(self)
            def __eq__(self, other):
                if "jaxpr_tui" in sys._getframe(1).f_code.co_filename: calls.append("eq")
                return self is other
            def __repr__(self): calls.append("repr"); raise SystemExit
            def __getattr__(self, name): raise AttributeError
        f = jax.jit(lambda x, odd, act: act(x), static_argnums=(1, 2))
        odd = Odd()
        f(1.0, odd, lambda x: x + 1)
        f(1.0, odd, lambda x: x + 2)
        f(1.0, Odd(), jnp.sin)
        print(calls)
        """,
    )
    reason = same_as_python(tmp_path, "s.py")[1]["retrace"]
    assert reason == "act changed static value: <lambda> at s.py:12 → <lambda> at s.py:13"


@needs("compiler", "values")
def test_nothing_that_a_program_holds_is_kept_alive_and_it_still_lowers(tmp_path):
    script(
        tmp_path,
        """
        def work():
            tables = [jnp.arange(100.0) + n for n in range(4)]
            inner, called, ruled, argument = tables
            key = jax.random.split(jax.random.key(0), 20)
            g = jax.custom_jvp(lambda x: x)
            g.defjvps(lambda t, *_: t * ruled)
            def f(x):
                x = jax.jit(lambda x: x + inner)(x) + jax.random.normal(key[0], ())
                return jax.pure_callback(lambda v: v + called, x, g(x))
            jax.jit(f).trace(argument)
            try:
                jax.jit(lambda x: bool(x[0] + inner[0]))(argument)
            except Exception:
                pass
            return list(map(weakref.ref, tables))
        references = work()
        jax.clear_caches(), gc.collect()
        print([reference() is None for reference in references])
        """,
    )
    same_as_python(tmp_path, "s.py")
    text = cli("run", "--stablehlo", "--program", "f", "s.py", cwd=tmp_path).stdout
    assert "callback" in text
    assert "__elided__" in text


def test_no_frame_of_ours_is_in_any_traceback(tmp_path):
    write(tmp_path, "broken.py", "1 / 0")
    write(tmp_path, "unparsed.py", "def (")
    script(
        tmp_path,
        """
        jax.config.update("jax_traceback_filtering", "off")
        for attempt in (
            lambda: __import__("broken"),
            lambda: __import__("unparsed"),
            lambda: jax.lax.add(jnp.ones(2), jnp.ones(3)),
            lambda: jax.grad(jax.jit(lambda x: jax.lax.map(lambda _: 1 / 0, x)))(jnp.ones(2)),
        ):
            try:
                attempt()
            except Exception as error:
                print([frame.name for frame in traceback.extract_tb(error.__traceback__)])
        jax.jit(lambda x: x + 1)(1)
        """,
    )
    same_as_python(tmp_path, "s.py")


def test_garbage_is_collected_while_a_target_imports_and_runs(tmp_path):
    text = "import gc\nprint(gc.isenabled())\nimport jax\nf = lambda x: print(gc.isenabled())"
    write(tmp_path, "m.py", f"{text}\nprint(gc.isenabled())")
    assert cli("m:f", "1.0", cwd=tmp_path).stderr.split() == ["True"] * 3


MAIN = """
    import atexit, pickle, sys, jax
    class Mine: pass
    def show():
        main = sys.modules["__main__"]
        print(sys.argv, sys.path[:2], main.__dict__ is globals(), __package__)
        print(__spec__ and __spec__.name, len(pickle.dumps(Mine())), type(__loader__).__name__)
    print(__file__), show(), atexit.register(show), jax.jit(lambda x: x + 1)(1)
"""


@pytest.mark.parametrize(
    "words", ["-m app", "-m app.__main__", "app", "app.pyz", "./app/__main__.py"]
)
def test_main_and_the_path_are_as_python_gives_them(tmp_path, words):
    write(tmp_path, "app/__main__.py", MAIN)
    zipapp.create_archive(tmp_path / "app")
    same_as_python(tmp_path, *words.split(), "argument")


@pytest.mark.parametrize("end", ["warnings.simplefilter('error')", "os._exit(0)"])
def test_other_endings(tmp_path, end):
    script(tmp_path, f"import warnings\nprint(jax.jit(lambda x: x + 1)(1), flush=True)\n{end}")
    same_as_python(tmp_path, "s.py")


@needs("compiler")
def test_a_program_lowers_after_its_const_was_donated(tmp_path):
    text = "c = jnp.arange(3.0)\nf = jax.jit(lambda x: x + c)\nf(1.0)\nc.delete()"
    script(tmp_path, text)
    assert "2.000000e+00" in cli("run", "--stablehlo", "s.py", cwd=tmp_path).stdout


def test_a_forked_copy_exits_as_it_would(tmp_path):
    write(
        tmp_path,
        "s.py",
        """
        import os, sys
        if not os.fork():
            sys.exit(7)
        print(os.waitstatus_to_exitcode(os.wait()[1]))
        import jax
        jax.jit(lambda x: x + 1)(1)
        """,
    )
    same_as_python(tmp_path, "s.py")


@needs("compiler")
def test_a_script_finishes_when_it_ends_and_not_at_quit(tmp_path, launch):
    write(tmp_path, "helper.py", "logs = {'a': open('helper.txt', 'w')}")
    script(
        tmp_path,
        """
        import atexit, gzip, helper, tempfile, threading, time, zipfile
        log, packed = open("log.txt", "w"), gzip.open("log.gz", "wt")
        archive, scratch = zipfile.ZipFile("a.zip", "w"), tempfile.TemporaryDirectory(dir=".")
        log.write("a"), packed.write("b"), helper.logs["a"].write("c"), archive.writestr("d", "")
        atexit.register(log.write, " at exit")
        threading.Timer(0.2, log.write, [" in a thread"]).start()
        def tick():
            while True:
                with open("ticks.txt", "a") as file:
                    file.write(".")
                time.sleep(0.01)
        threading.Thread(target=tick, daemon=True).start()
        jax.jit(lambda x: x * 2)(1.0)
        """,
    )
    driver = launch("run", "s.py", cwd=tmp_path)
    ticks = (tmp_path / "ticks.txt").stat().st_size
    assert (tmp_path / "log.txt").read_text() == "a in a thread at exit"
    assert __import__("gzip").decompress((tmp_path / "log.gz").read_bytes()) == b"b"
    assert (tmp_path / "helper.txt").read_text() == "c"
    assert __import__("zipfile").ZipFile(tmp_path / "a.zip").namelist() == ["d"]
    assert not list(tmp_path.glob("tmp*"))
    assert "stablehlo.multiply" in driver.press("enter L").text
    assert sys.version_info < (3, 12) or (tmp_path / "ticks.txt").stat().st_size <= ticks + 1


def test_a_slow_exit_handler_is_waited_for(scripts):
    with Terminal([*COMMAND, "run", "slow_exit.py"], cwd=scripts) as terminal:
        terminal.wait_for("<lambda>")
        terminal.press("q")
        assert terminal.exit_code() == 0
    assert (scripts / "metrics.txt").read_text() == "loss=1"


def test_an_interrupt_lets_the_script_clean_up_and_saves_what_was_caught(scripts):
    path = scripts / "until_interrupted.py"
    path.write_text(path.read_text().replace("time.sleep(1)", "print('on'), time.sleep(1)"))
    with started(scripts, "run", "-o", "s.jaxprz", path.name) as process:
        process.stderr.readline()
        process.send_signal(signal.SIGINT)
        stdout, stderr = process.communicate(timeout=60)
    assert (process.returncode, stdout) == (130, "")
    assert "Waiting for the script to clean up" in stderr
    assert (scripts / "checkpoint.txt").read_text() == "saved"
    assert os.listdir(scripts / "tmp") == []
    assert snapshot.read(str(scripts / "s.jaxprz")).programs[0].name == "step"


STUBBORN = """
    import multiprocessing, time
    from multiprocessing import shared_memory
    memory = shared_memory.SharedMemory(create=True, size=8)
    lock = multiprocessing.get_context("spawn").Lock()
    with open("names.txt", "w") as file:
        print(memory.name, "sem." + lock._semlock.name[1:], file=file)
    step = jax.jit(lambda x: x * 2)
    try:
        step(1.0)
        print("on")
        time.sleep(600)
    finally:
        open("cleaning", "w").close()
        time.sleep(600)
"""


def is_shared_memory_left(directory):
    names = (directory / "names.txt").read_text().split()
    return any(os.path.exists(f"/dev/shm/{name}") for name in names)


def test_a_second_interrupt_kills_and_still_saves(tmp_path):
    script(tmp_path, STUBBORN)
    with started(tmp_path, "run", "-o", "s.jaxprz", "s.py") as process:
        process.stderr.readline()
        assert is_shared_memory_left(tmp_path) or sys.platform != "linux"
        process.send_signal(signal.SIGINT)
        eventually((tmp_path / "cleaning").exists)
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=60)
    assert process.returncode == 130
    assert len(snapshot.read(str(tmp_path / "s.jaxprz")).programs) == 1
    assert not is_shared_memory_left(tmp_path)


@pytest.mark.parametrize("key", ["q", "ctrl+c"])
def test_quitting_waits_and_says_so_and_a_second_quit_kills(tmp_path, key):
    script(tmp_path, STUBBORN)
    with Terminal([*COMMAND, "run", "s.py"], cwd=tmp_path) as terminal:
        terminal.wait_for("Last output: on")
        terminal.press(key)
        terminal.wait_for("Waiting for the script to clean up")
        eventually((tmp_path / "cleaning").exists)
        assert terminal.process.poll() is None
        terminal.press(key)
        assert terminal.exit_code() == 0
    assert not is_shared_memory_left(tmp_path)


def test_stop_at_runs_no_clean_up_and_leaves_no_shared_memory(tmp_path):
    script(tmp_path, STUBBORN + "    ").write_text(
        "import atexit\natexit.register(open, 'cleaning', 'w')\n" + (tmp_path / "s.py").read_text()
    )
    cli("run", "--stop-at", "<lambda>", "s.py", cwd=tmp_path)
    assert not (tmp_path / "cleaning").exists()
    assert not is_shared_memory_left(tmp_path)


@pytest.mark.parametrize("path", ["missing/s.jaxprz", ".", "s.py/s.jaxprz", "s" * 300])
def test_an_output_that_cannot_be_written_is_refused_first(tmp_path, path):
    write(tmp_path, "s.py", "open('started', 'w')")
    assert "Cannot write" in cli("run", "-o", path, "s.py", cwd=tmp_path, code=1).stderr
    assert os.listdir(tmp_path) == ["s.py"]


@needs("compiler")
def test_a_program_that_cannot_be_converted_is_skipped_with_a_notice(tmp_path, launch):
    script(
        tmp_path,
        """
        from jaxpr_tui.tracing.convert import converter
        check, converter.check_expansion = converter.check_expansion, lambda *_: 1 / 0
        print(jax.jit(lambda x: x + 1)(1))
        converter.check_expansion = check
        print(jax.jit(lambda x: x * 3)(1))
        """,
    )
    done = subprocess.run(
        [*COMMAND, "run", "-o", "s.jaxprz", "s.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr.split("\n")[:2]) == (0, ["2", "3"])
    assert "<lambda> was skipped" in done.stderr
    driver = launch("s.jaxprz", cwd=tmp_path)
    assert "was skipped" in driver.text
    assert "stablehlo" not in driver.text
    assert "ZeroDivisionError" in done.stderr
    assert "multiply" in launch("run", "s.py", cwd=tmp_path).press("enter L").text


def test_each_step_of_the_bookkeeping_may_fail():
    done = subprocess.run(
        [sys.executable, "-m", "tests.fault_injection"], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) > 100


@needs("compiler")
def test_a_program_that_was_never_compiled_lowers(scripts):
    assert "getrf" in cli("run", "--stablehlo", "never_compiled.py", cwd=scripts).stdout


@needs("compiler")
def test_it_is_lowered_under_the_settings_of_its_trace(scripts):
    path = scripts / "in_64_bits.py"
    if JAX < (0, 8):
        path.write_text(path.read_text().replace("jax.enable", "jax.experimental.enable"))
    text = cli("run", "--stablehlo", path, cwd=scripts).stdout
    assert ("xf64>" in text, "f32" in text) == (True, False)


def test_a_retrace_names_the_sharding_that_the_array_has(scripts):
    text = cli("run", "--devices", 2, "gains_a_mesh.py", cwd=scripts).stdout
    assert "no mesh → P('d') on mesh(d=2)" in text or JAX < (0, 7)


def test_an_eager_gradient_lists_no_program(scripts):
    done = cli("run", "eager_gradient.py", cwd=scripts, code=1)
    assert "traced no program" in done.stderr


@needs("compiler")
def test_a_pmap_is_named_stopped_at_and_lowered(tmp_path):
    text = "def mean(x): return jax.lax.psum(x, 'i')\njax.pmap(mean, 'i')(np.ones(2, 'f'))"
    script(tmp_path, f"{text}\nprint('ran on')")
    done = cli("run", "--devices", 2, "--stop-at", "mean", "--stablehlo", "s.py", cwd=tmp_path)
    assert ("all_reduce" in done.stdout, "ran on" in done.stderr) == (True, False)


@pytest.mark.parametrize("target", ["m:f", "m:jax.jit(f)"])
@needs("compiler")
def test_a_collective_over_a_bound_axis_lowers(tmp_path, target):
    write(tmp_path, "m.py", "import jax\nf = lambda x: jax.lax.psum(jax.numpy.sin(x), 'i') * 2")
    text = cli(target, "f32[3]", "--axis", "i=8", "--stablehlo", cwd=tmp_path).stdout
    assert "all_reduce" in text
    assert "[0, 1, 2, 3, 4, 5, 6, 7]" in text or "=8" in text


@recent_jax
def test_filter_pmap_lists_one_program(tmp_path):
    script(
        tmp_path, "import equinox\ndef f(x): return jnp.sin(x)\nequinox.filter_pmap(f)(jnp.ones(1))"
    )
    (program,) = json.loads(cli("run", "--json", "s.py", cwd=tmp_path).stdout)["programs"]
    assert (program["name"], "sin" in primitives(program)) == ("f", True)
