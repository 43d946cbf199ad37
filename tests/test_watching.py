"""A script loses nothing by being watched, and no NaN of it goes unsaid."""

import json
import re
import zipfile
from pathlib import Path

import pytest

from tests.helpers import needs, needs_refs, newest_jax, python, recent_jax, write

GUARD = "run --stop-at-nan --max 0"


@pytest.fixture
def harm(in_copy_of):
    return in_copy_of("harm")


@pytest.fixture
def verdicts(in_copy_of):
    return in_copy_of("verdicts")


def test_a_piped_stdin_reaches_it(harm):
    harm("run stdin_rows.py", input="1\n2\n3\n4\n5\n")
    assert Path("result.txt").read_text() == "5 rows, total 15.0\n"


def test_when_it_is_stopped_its_log_is_flushed_and_its_thread_finishes(harm):
    told = harm("run --stop-at-nan lost_log.py").stderr
    assert len(Path("metrics.csv").read_text().splitlines()) == 39
    assert Path("async.ckpt").read_text() == "begin 35\nend\n"
    assert "thread" in told


def test_a_gpus_memory_is_allocated_as_under_python(harm, tmp_path, monkeypatch):
    monkeypatch.delenv(name := "XLA_PYTHON_CLIENT_PREALLOCATE", raising=False)
    write(tmp_path, "s.py", f"import os, jax\njax.jit(lambda x: x)(1)\nprint(os.getenv({name!r}))")
    assert harm("run s.py").stderr.startswith("None\n")


CLEANS_UP = """
import atexit, pathlib, jax, jax.numpy as jnp
atexit.register(pathlib.Path("at_exit").touch)
log = open("log", "w")
try:
    log.write("begun")
    jax.jit(jnp.log)(-1.0), jax.jit(lambda x: jnp.log(x))(-1.0)
finally:
    pathlib.Path("finally").touch()
"""


@pytest.mark.parametrize("stop", ["--stop-at-nan", "--stop-at '<lambda>'"])
def test_its_own_clean_up_does_not_run(harm, tmp_path, stop):
    write(tmp_path, "s.py", CLEANS_UP)
    harm(f"run {stop} s.py")
    assert Path("log").read_text() == "begun"
    assert not Path("finally").exists()
    assert not Path("at_exit").exists()


def test_an_archive_that_it_appends_to_stays_whole(harm, tmp_path):
    with zipfile.ZipFile("results.zip", "w") as archive:
        archive.writestr("old", "")
    source = """
    import zipfile, jax, jax.numpy as jnp
    with zipfile.ZipFile("results.zip", "a") as archive:
        archive.writestr("new", "")
        jax.jit(lambda x: jnp.log(x))(-1.0)
    """
    write(tmp_path, "s.py", source)
    harm("run --stop-at-nan s.py")
    with zipfile.ZipFile("results.zip") as archive:
        assert archive.namelist() == ["old", "new"]


STEP = """
import jax, jax.numpy as jnp
@jax.jit
def step(x):
    return jnp.sqrt(x)
step(1.0)
"""


@pytest.mark.parametrize(
    ("last_line", "code"),
    [
        ("jax.jit(lambda x: step(-x))(1.0)", 3),
        ("jax.lax.scan(lambda c, _: (step(c - 1), None), 1.0, length=3)", 3),
        ("jax.grad(lambda x: 0 * step(x))(0.0)", 1),
        ("with jax.disable_jit(): step(-1.0)", 1),
        ("jnp.log(-1.0), jax.jit(lambda x: jnp.log(x))(-1.0)", 0),
    ],
)
@needs("values")
def test_a_guard_on_one_function_covers_every_way_to_call_it(harm, tmp_path, last_line, code):
    write(tmp_path, "s.py", STEP + last_line)
    harm(f"{GUARD} --stop-at step s.py", code=code)
    if code == 3:
        told = harm("run --program step --report nans --max 0 s.py", code=1).stderr
        assert "step also ran inside" in told


@needs("values")
def test_a_guard_on_a_script_that_was_stopped_names_its_one_call(harm, tmp_path):
    write(tmp_path, "s.py", STEP + "step(-1.0)")
    assert "of call 1 alone" in harm("run --stop-at step --report nans --max 0 s.py").stdout


def test_a_step_that_donates_takes_no_second_copy_of_its_state(harm, tmp_path):
    def peak(text):
        return int(re.search(r"peak MiB (\d+)", text)[1])

    state = 512
    alone = peak(python("donate.py", cwd=tmp_path))
    assert peak(harm("run --stop-at-nan donate.py").stderr) < alone + state / 4


@pytest.mark.parametrize("options", ["", "--stop-at-nan", "--values --json"])
@needs("values")
def test_no_argument_is_held_past_its_call(harm, tmp_path, options):
    expected = python("argument_kept_alive.py", cwd=tmp_path)
    assert "STILL ALIVE" not in expected
    assert expected in harm(f"run {options} argument_kept_alive.py").stderr


@pytest.mark.parametrize(
    ("script", "line"),
    [
        pytest.param("ref_nan.py", "w[...] += jnp.log(x)", marks=needs_refs),
        ("flaky_nan.py", "return w + jnp.log(x)"),
        ("aot_nan.py", "return jnp.log(w - 10)"),
    ],
)
def test_a_nan_fails_the_guard_on_its_line(verdicts, script, line):
    assert line in verdicts(f"{GUARD} {script}", code=3).stdout


@pytest.mark.parametrize(
    ("script", "cause"), [("eager_nan.py", "outside the jitted functions"), ("pool.py", "process")]
)
def test_what_was_not_watched_is_no_pass(verdicts, script, cause):
    done = verdicts(f"{GUARD} {script}", code=1)
    assert cause in done.stderr
    assert "No NaN came" not in done.stdout + done.stderr


@needs("values")
def test_a_trace_that_fails_tells_its_error_also_when_a_run_was_asked_for(verdicts, tmp_path):
    write(tmp_path, "s.py", "import jax\njax.jit(lambda x: (-x).missing)(1.0)")
    assert "AttributeError" in verdicts("run --report nans s.py", code=1).stderr


@needs("values")
def test_nans_uses_the_arguments_of_a_real_call(verdicts):
    report = json.loads(verdicts("run --report nans --max 0 --json real_nan.py", code=3).stdout)
    assert (report["inputs_from"], report["rows"][0]["why"]) == ("arguments", "log of −5")


@needs("values")
def test_nans_finds_the_call_that_gave_one(verdicts):
    report = json.loads(verdicts("run --report nans --max 0 --json flaky_nan.py", code=3).stdout)
    assert report["rows"][0]["why"] == "log of −1"


@needs("values")
def test_a_loop_ends_on_its_real_stride_and_is_bounded_on_a_made_up_one(verdicts, tmp_path):
    verdicts("run --report nans --max 0 spin.py")
    endless = "import jax\nf = lambda x: jax.lax.while_loop(lambda c: c < 9, lambda c: c * x, x)"
    write(tmp_path, "m.py", endless)
    told = verdicts("m.py:f 'f32[]' --report nans", code=1).stderr
    assert re.search(r"On made-up inputs, the while at m.py:2 had not ended", told)


@newest_jax
def test_an_argument_in_the_hosts_memory_is_kept_there(in_copy_of):
    assert "jnp.log(w)" in in_copy_of("runs")(f"{GUARD} host_nan.py", code=3).stdout


@recent_jax
@needs("values")
def test_the_arguments_of_a_call_are_those_that_went_in(harm, tmp_path):
    source = """
    import jax, numpy as np
    step = jax.jit(lambda state, batch: state + batch.sum(), donate_argnums=0)
    state, batch = jax.numpy.full(2, 5.0), np.ones(2, np.float32)
    for _ in range(3):
        state = jax.block_until_ready(step(state, batch))
        batch += 1
    """
    write(tmp_path, "s.py", source)
    program = json.loads(harm("run --values --json s.py").stdout)["programs"][0]
    assert [each["stats"]["max"] for each in program["inputs"]] == [5, 1]
