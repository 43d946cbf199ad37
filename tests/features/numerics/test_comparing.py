"""`diff --values` and `Trace.compare`."""

import json
import linecache
import os
import shlex
import signal
import zipfile

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import io_callback

import jaxpr_tui
from jaxpr_tui.features.numerics.child.comparing import sketches
from jaxpr_tui.view.input import keyboard
from tests.cases.numbers import ported
from tests.cases.silent import parting
from tests.features.numerics import rewrites
from tests.helpers import CASES, cli, eventually, needs, recent_jax, started, write

X = jnp.asarray(np.random.default_rng(0).normal(size=(4, 6)), "float32")
HOW_MANY = int(os.environ.get("JAXPR_TUI_REWRITES", "20"))


def compared(old, new, *args, **options):
    return jaxpr_tui.trace(new, *args).compare(jaxpr_tui.trace(old, *args), **options)


def of_cases(old, new):
    return jaxpr_tui.trace(new[0], *new[1]).compare(jaxpr_tui.trace(old[0], *old[1]))


def code_at(source):
    path, _, line = source.rpartition(":")
    return linecache.getline(path, int(line))


def test_a_sketch_tells_distances_and_orders():
    one = np.random.default_rng(0).normal(size=(70, 5, 900))
    other = one + 1e-3 * np.random.default_rng(1).normal(size=one.shape)
    own, near, turned, reshaped = map(
        sketches.sketch, (one, other, one.transpose(2, 0, 1), one.reshape(900, 70, 5))
    )
    assert own[sketches.NORM] == pytest.approx(np.linalg.norm(one))
    assert 0.5 < sketches.distance(own, near) / np.linalg.norm(one - other) < 2
    assert sketches.distance(own, turned, sketches.BY_AXES) < 1e-6
    assert sketches.distance(own, reshaped, sketches.BY_AXES) > 100
    assert sketches.have_same_elements(own, turned, 1e-6)


def test_a_faithful_port_agrees():
    answer = of_cases(ported.first(), ported.second())
    assert not answer
    assert (answer.rows, answer.total < 1e-6) == ([], True)


@pytest.mark.parametrize(
    ("slip", "old_code", "why"),
    [("epsilon", "1e-6", "takes 0.01, where OLD's takes 1e-6"), ("halves", "jnp.split", "split")],
)
def test_a_slip_in_a_scan_is_found_in_its_first_iteration(slip, old_code, why):
    answer = of_cases(ported.first(), ported.second(slip))
    row = answer.rows[0]
    assert f"# {slip}" in code_at(row["source"])
    assert old_code in code_at(row["old_source"])
    assert (row["iterations"], why in row["why"]) == ([0], True), row
    assert "ported.py:" in repr(answer)
    (old, args), new = ported.first(), ported.second(slip)[0]
    true = np.linalg.norm(new(*args) - old(*args)) / np.linalg.norm(old(*args))
    assert answer.total == pytest.approx(true, 1e-3)


def test_positions_in_bf16_are_no_rounding_though_the_sum_hides_them():
    first, second = compared(parting.full, parting.half, *parting.full_args()).rows
    assert "pos = " in code_at(first["source"])
    assert "jnp.cos" in code_at(second["source"])
    assert not compared(parting.full, parting.half, jnp.ones((8, 8)))


def test_rewrites_agree_and_a_slip_is_first_in_95_of_100(tmp_path):
    missed = []
    for seed in range(HOW_MANY):
        *texts, line = rewrites.sources(seed)
        paths = (tmp_path / f"p{seed}_{number}.py" for number in range(3))
        functions = list(map(rewrites.function_of, texts, paths))
        old, new, slipped = (jaxpr_tui.trace(it, *rewrites.arguments()) for it in functions)
        assert not new.compare(old), seed
        answer = slipped.compare(old)
        results = [np.asarray(it(*rewrites.arguments())) for it in (functions[0], functions[2])]
        matters = np.linalg.norm(results[0] - results[1]) > 1e-4 * np.linalg.norm(results[0])
        if matters and not (answer and answer.rows[0]["source"].endswith(f":{line}")):
            missed.append(f"{seed}: {texts[2].splitlines()[line - 1]}\n{answer}")
    assert len(missed) <= HOW_MANY // 20, "\n".join(missed)


@recent_jax
@pytest.mark.parametrize(
    "slip", [None, "ddof", "epsilon", "heads", "scale", "mask", "axis", "merge", "bias", "gelu"]
)
def test_a_port_of_a_flax_block(slip):
    from tests.features.numerics import linen_port

    answer = of_cases(linen_port.original(), linen_port.port(slip))
    assert bool(answer) == bool(slip)
    assert not slip or f"# {slip}" in code_at(answer.rows[0]["source"]), str(answer)


@recent_jax
def test_rounding_is_agreement_in_bf16_and_for_a_gradient_that_is_zero():
    from tests.features.numerics import linen_port

    def gradient(function, args):
        return jax.grad(lambda params, x: (function(params, x).astype("f4") ** 2).sum()), args

    assert not of_cases(linen_port.original(), linen_port.port(dtype="bfloat16"))
    assert not of_cases(gradient(*linen_port.original()), gradient(*linen_port.port()))
    answer = of_cases(linen_port.original("bfloat16"), linen_port.port("heads", "bfloat16"))
    assert "# heads" in code_at(answer.rows[0]["source"])


@pytest.mark.parametrize(
    ("new", "why"),
    [
        (lambda x: jnp.sin(x).reshape(6, 4), "the same elements, in another order"),
        (lambda x: jnp.sin(x).T * 3, "3 times OLD's"),
        (lambda x: -jnp.sin(x).T, "the other sign"),
        (lambda x: jnp.sin(x), "has the shape (4, 6)"),
        (lambda x: jnp.sin(x).T.at[0, 0].set(jnp.nan), "is NaN"),
    ],
)
def test_it_says_why(new, why):
    answer = compared(lambda x: jnp.sin(x).T, new, X)
    assert why in str(answer)
    assert "lambda x" in code_at(answer.rows[0]["source"])


def test_a_step_that_is_left_out_and_a_branch_that_is_not_taken():
    def old(x):
        y = x @ x.T / 4
        return lax.cond(y.sum() > 0, jnp.tanh, jnp.cos, y)

    def without(x):
        y = x @ x.T  # here
        return lax.cond(x[0, 0] < 9, jnp.tanh, jnp.cos, y)

    def astray(x):
        y = x @ x.T / 4
        is_positive = y.sum() < 0  # here
        return lax.cond(is_positive, jnp.tanh, jnp.cos, y)

    for new in (without, astray):
        assert "# here" in code_at(compared(old, new, X).rows[0]["source"])


@pytest.mark.parametrize(("length", "late", "in_rows"), [(50_000, 33_333, False), (900, 555, True)])
def test_a_late_iteration_of_a_long_loop(length, late, in_rows):
    def loop(rate, extra):
        def step(x, i):
            y = jnp.sin(x)
            x = x + y * jnp.where(i >= late, rate, 1e-5) - 1e-5  # carry
            return x, y * jnp.where(i >= late, extra, 1.0)  # rows

        return lambda x: lax.scan(step, x, jnp.arange(length))

    row = compared(loop(1e-5, 1.0), loop(1e-5, 2.0) if in_rows else loop(0.5, 1.0), X[0]).rows[0]
    assert ("# rows" if in_rows else "# carry") in code_at(row["source"])
    assert row["iterations"] == [late]


def test_inputs_pair_by_path_by_elements_or_by_position():
    a, b = X, X[::-1] + 1
    old = jaxpr_tui.trace(lambda a, b: a - 2 * b, a, b)
    for new in (
        jaxpr_tui.trace(lambda b, a: a - 2 * b, b, a),
        jaxpr_tui.trace(lambda q, p: p - 2 * q, b, a),
    ):
        answer = new.compare(old)
        assert not answer and "inputs" not in str(answer)
    answer = jaxpr_tui.trace(lambda p, q: p - 2 * q, a * 2, b * 2).compare(old)
    assert not answer
    assert str(answer).startswith("numbers · the inputs differ · the outputs agree")
    assert "different inputs: q by 1, p by 1" in str(answer)


def test_rtol_and_what_cannot_be_judged():
    assert compared(lambda x: x, lambda x: x * 1.001, X)
    assert not compared(lambda x: x, lambda x: x * 1.001, X, rtol=1e-2)
    assert compared(lambda x: x.argmax(), lambda x: x.argmin(), X)
    for new, argument, cause in (
        (lambda x: (x, x + 1), X, "Only NEW returns"),
        (lambda x: (x,), jax.ShapeDtypeStruct((3,), "f4"), "made-up"),
    ):
        with pytest.raises(RuntimeError, match=cause):
            bool(compared(lambda x: (x,), new, argument))


def test_an_effect_needs_consent_and_happens_once_on_each_side():
    calls = []

    def function(x):
        return io_callback(lambda it: calls.append(1) or it, x, x) * 2

    with pytest.raises(RuntimeError, match="allow_effects=True"):
        compared(function, function, X)
    assert calls == []
    assert not compared(function, function, X, allow_effects=True)
    assert calls == [1, 1]


# The command, and the screen

MODEL = """
import fcntl, jax.numpy as jnp, numpy as np
from helper import finish
lock = open("device", "w")  # As with a TPU, a second process would fail.
fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
def f(x):
    y = jnp.sin(x)
    return finish(y)
def g(x):
    y = jnp.sin(x) * 1.2345
    return finish(y)
f_args = g_args = (np.linspace(0, 1, 9, dtype="f4"),)
"""


@pytest.fixture
def model(tmp_path):
    write(tmp_path, "helper.py", "def finish(y):\n    return y * 2\n")
    return write(tmp_path, "m.py", MODEL)


def test_the_command_as_a_guard_as_json_and_as_a_snapshot(model):
    def diff(words, code=0):
        return cli("diff", *shlex.split(words), cwd=model.parent, code=code)

    found = json.loads(diff("m:f m:g --values --json --exit-code -o s.jaxprz", 3).stdout)
    assert (found["format"], found["agree"]) == (1, False)
    assert [(it["path"], round(it["error"], 4)) for it in found["outputs"]] == [("result", 0.2345)]
    assert (found["rows"][0]["source"], found["rows"][0]["old_source"]) == ("m.py:9", "helper.py:2")
    saved = cli("s.jaxprz", "--report", "numbers", "--json", cwd=model.parent).stdout
    assert json.loads(saved)["rows"] == found["rows"]
    diff("m:f m:g --rtol 0.5 --exit-code")
    assert "made-up" in diff("m:f m:f 'f32[3]' --values --exit-code", 1).stderr
    page = diff("m:f m:g --values --markdown --no-source -o bare.jaxprz").stdout
    with zipfile.ZipFile(model.parent / "bare.jaxprz") as archive:
        page += "".join(archive.read(it).decode("latin-1") for it in archive.namelist())
    assert "1.23" not in page and "y * 2" not in page and str(model.parent) not in page
    assert "OLD: " in diff("m:h m:g --values", 1).stderr
    for words in ("s.jaxprz m:f --values", "m:f m:g --rtol x", "m:f m:g --values --report flops"):
        diff(words, 2)


@needs("values")
def test_v_on_the_diff_page_after_a_retrace(launch, model):
    driver = launch("m:f", cwd=model.parent)
    assert "numbers" not in driver.press("R G").text
    write(model.parent, "helper.py", "def finish(y):\n    return y + y\n")
    assert "v compare the numbers" in driver.press("escape r =").lines[-1]
    assert "the outputs agree" in driver.press("v").text
    write(model.parent, "helper.py", "def finish(y):\n    z = y * 3\n    return z\n")
    text = driver.press("r").text
    assert "the outputs differ" in text and "z = y * 3" in text and "return y + y" in text
    assert "mul b 3.0" in driver.press("enter").row
    assert "0 … 2.52" in driver.press("v").text


def test_an_old_that_cannot_be_had_again_is_refused(launch, tmp_path):
    source = "import numpy as np\nf = lambda x: x * np.load('w.npy')\nf_args = (np.ones(3),)"
    write(tmp_path, "m.py", source)
    np.save(tmp_path / "w.npy", np.ones(3))
    driver = launch("m:f", cwd=tmp_path)
    np.save(tmp_path / "w.npy", np.zeros(3))
    assert "it is another program" in driver.press("r").show_report("numbers").press("j").text


def test_a_cancel_and_an_interrupt_leave_no_files(launch, tmp_path, monkeypatch):
    source = (
        "import jax\nf = lambda x: jax.lax.while_loop(lambda x: x % 2 == 0, lambda x: x + 2, x)"
    )
    write(tmp_path, "m.py", source)
    with started(tmp_path, "diff", "m:f", "m:f", "jnp.array(0)", "--values") as process:
        eventually(lambda: list(tmp_path.glob("tmp/*/input 0")))
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
    assert list(tmp_path.glob("tmp/jaxpr-tui-*")) == []
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "tmp"))
    driver = launch("diff", "m:f", "m:f", "jnp.array(0)", cwd=tmp_path).show_report("numbers")
    eventually(lambda: driver.controller.pump() or "OLD: Running" in driver.text)
    keyboard.press(driver.session, "escape")
    eventually(lambda: driver.controller.pump() or not list(tmp_path.glob("tmp/jaxpr-tui-*")))
    assert "Cancelled" in driver.text


def test_the_case_of_a_captured_table():
    words = "diff", "parting.py:old", "parting.py:new", "--values"
    assert "np.triu" in cli(*words, cwd=CASES / "silent").stdout
