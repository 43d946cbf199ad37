"""The command `check`, on the bugs that people report, and on scripts."""

import json
import shlex
import signal
import zipfile

import jax
import pytest

from tests.helpers import CASES, ROOT, cli, needs, recent_jax, started, write
from tests.terminal import COMMAND, Terminal

SILENT = CASES / "silent"
IMPORTS = "import jax, jax.numpy as jnp, numpy as np\n"


def check(words, cwd=SILENT, code=None):
    done = cli("check", "--json", *shlex.split(words), cwd=cwd, code=code)
    return json.loads(done.stdout) | {"code": done.returncode, "stderr": done.stderr}


def code_at(source, directory=SILENT):
    path, _, line = source.rpartition(":")
    return (directory / path).read_text(encoding="utf-8").split("\n")[int(line) - 1]


def script(directory, text):
    write(directory, "s.py", text)
    path = directory / "s.py"
    path.write_text(IMPORTS + path.read_text(encoding="utf-8"), encoding="utf-8")
    return directory


def of(*features_and_case):
    *features, case = features_and_case
    return pytest.param(*case, marks=needs(*features))


@pytest.mark.parametrize(
    ("words", "name", "line", "related"),
    [
        ("flat_loss.py", "broadcast", "guess - y", "guess ="),
        ("variance.py:observe", "key-reuse", "noise =", "signal ="),
        ("slips.py:clamp", "index-range", "table[ids]", None),
        ("digits.py:decode", "integer-overflow", "64**places", None),
        ("parting.py:ids", "lossy-cast", "tokens.astype", "x.astype(jnp.int32)"),
        ("parting.py:half", "lossy-cast", "pos =", None),
        ("--ignore rounded-constant --ignore nan half_adam.py", None, None, None),
        ("half_adam.py", "rounded-constant", "1e-8", None),
        ("lossy.py:decay_of_one()", "rounded-constant", "0.999", "1 - decay"),
        ("lossy.py:lost_update()", "lost-update", "w - step", None),
        ("hang.py:batch", "endless-loop", "while_loop", "lax.cond"),
        ("hang.py", "endless-loop", "while_loop", "lax.cond"),
        ("psum_grad.py:both", "collective-gradient", "psum", None),
        ("stale_global.py", "stale-capture", "sample - centre", "jax.jit(cost)"),
        ("builtin_sum.py:overlap", "unrolled-loop", "sum(a * b)", None),
        of("compiler", ("queue_copy.py:drain", "copy-in-loop", "queue[i]", "dynamic_update_slice")),
        of("values", ("svd.py:loss -t grad", "nan", "linalg.svd", None)),
        ("library_promotion.py:det", None, None, None),
    ],
)
def test_a_reported_bug_gives_its_check_and_its_line(words, name, line, related):
    if "--ignore nan" in words:
        pytest.importorskip("jaxpr_tui.features.values")
    answer = check(words)
    is_mended_in_xla = words.startswith("queue_copy") and jax.__version_info__ >= (0, 12, 2)
    if name is None or is_mended_in_xla:
        assert (answer["findings"], answer["code"]) == ([], 0)
        return
    first = answer["findings"][0]
    assert (first["check"], answer["code"]) == (name, 3 if first["kind"] == "wrong" else 0)
    assert line in code_at(first["source"])
    assert [related in code_at(source) for source in first["related"]] == [True] * bool(related)
    assert name != "nan" or "singular values" in first["remedy"]


@needs("values")
def test_nans_leads_to_the_integer_that_wrapped():
    rows = json.loads(cli("digits.py:decode", "--report", "nans", "--json", cwd=SILENT).stdout)[
        "rows"
    ]
    assert [(it["kind"], "64**" in code_at(it["source"])) for it in rows] == [
        *(("inf", False), ("overflow", True))
    ]


@recent_jax
def test_a_failed_trace_leads_to_the_call_that_traced_the_value(tmp_path):
    answer = check("remat_flag.py:init", code=1)
    hint = next(line for line in answer["stderr"].split("\n") if "frozen became traced" in line)
    places = [word.rstrip(".:") for word in hint.split() if word.startswith("remat_flag.py")]
    assert ["Saved()(" in code_at(places[0]), "nn.remat" in code_at(places[1])] == [True, True]
    assert {it["why"] for it in answer["skipped"]} == {"Its trace failed."}
    text = """
    inner = jax.checkpoint(lambda x, m: x if m > 1 else -x)
    step = jax.jit(lambda x, n: inner(x, n + 1))
    step(1.0, 3)
    """
    assert "n became traced by jit at s.py:4" in check("s.py", script(tmp_path, text), 1)["stderr"]


def test_with_bare_types_nothing_is_run_and_that_is_said(tmp_path):
    text = (
        "f = lambda x: x[jax.pure_callback(lambda: open('ran', 'w') and np.int32(9), np.int32(0))]"
    )
    done = cli("check", "s.py:f", "f32[3]", cwd=script(tmp_path, text))
    (line,) = (it for it in done.stdout.split("\n") if it.startswith("Not checked"))
    assert "index-range" in line and "bare types" in line
    assert not (tmp_path / "ran").exists()
    cli("s.py:f", "f32[3]", "--report", "findings", "--max", 0, cwd=tmp_path, code=1)
    assert check("s.py:f f32[3] --seed 0", tmp_path)["findings"][0]["check"] == "index-range"


def test_an_effect_needs_consent_and_then_happens_once(tmp_path):
    text = """
    from jax.experimental import io_callback
    def nine():
        print(file=open("ran", "a"))
        return np.int32(9)
    f, f_args = lambda x: jnp.maximum(x[io_callback(nine, np.int32(0))], 0), (jnp.ones(3),)
    if __name__ == "__main__":
        jax.jit(f)(*f_args)
    """
    whys = {it["check"]: it["why"] for it in check("s.py:f", script(tmp_path, text), 0)["skipped"]}
    assert "--allow-effects" in whys["index-range"]
    assert not (tmp_path / "ran").exists()
    for words, calls in (("s.py:f --allow-effects", 1), ("s.py", 2)):
        assert check(words, tmp_path, 3)["findings"][0]["check"] == "index-range"
        assert (tmp_path / "ran").read_text() == "\n" * calls


@pytest.mark.parametrize(
    ("comment", "count"),
    [
        ("# jaxpr-tui: ignore[index-range]", 0),
        ("#noqa  # JAXPR-TUI:ignore[ nan, index_range ] it is padding", 0),
        ("# jaxpr-tui: ignore[broadcast]", 1),
    ],
)
def test_a_comment_accepts_one_line(tmp_path, comment, count):
    text = f"f, f_args = lambda x: x[jnp.array(7)], (jnp.ones(3),)  {comment}"
    assert len(check("s.py:f", script(tmp_path, text))["findings"]) == count


def test_usage():
    assert "jax.random.split" in cli("check", "--explain", "key-reuse").stdout
    assert "Did you mean key-reuse?" in cli("check", "--explain", "key-resue", code=2).stderr
    assert "no check brodcast" in cli("check", "--ignore", "brodcast", "m:f", code=2).stderr
    assert "apply to a script" in cli("check", "--stop-at", "f", "m:f", code=2).stderr
    assert "usage" in cli("check", code=2).stderr


# Scripts


def test_a_script_without_a_program_or_with_an_error_exits_1(tmp_path):
    assert check("s.py", script(tmp_path, "jnp.ones(3) + 1"), 1)["findings"] == []
    answer = check("s.py", script(tmp_path, "jax.jit(lambda x: -x)(1.0)\n1 / 0"), 1)
    assert "did not reach its end" in answer["skipped"][-1]["why"]


@needs("values")
def test_the_first_call_and_the_first_with_a_nan_are_checked(tmp_path):
    text = """
    step = jax.jit(lambda x, i: jnp.log(x) * x[i], donate_argnums=0)
    for x, i in ((2, 9), (2, 0), (-1, 0), (2, 0)):
        print("result", step(jnp.full(3, float(x)), i))
    """
    answer = check("s.py", script(tmp_path, text), 3)
    assert [it["check"] for it in answer["findings"]] == ["index-range", "nan"]
    assert "of call 3: log of −1" in answer["findings"][1]["message"]
    assert answer["stderr"].count("result") == 4
    assert answer["skipped"] == []
    for words, results in (("--stop-at '<lambda>'", 0), ("--stop-at '<lambda>' --call 2", 1)):
        answer = check(f"{words} s.py", tmp_path, 3)
        assert [it["check"] for it in answer["findings"]] == ["index-range"]
        assert answer["stderr"].count("result") == results


@needs("values")
def test_what_is_eager_is_said_not_to_be_checked(tmp_path):
    text = """
    def loss(w): return jnp.sin(w).sum()
    def other(w): return jnp.cos(w).sum()
    w = jnp.ones(3)
    other(w), jax.grad(loss)(w), jax.jit(jax.grad(loss))(w)
    jax.grad(jnp.sum)(w)
    """
    said = cli("check", "s.py", cwd=script(tmp_path, text)).stdout
    assert said.startswith("No findings in loss. Eager operations were checked only for NaNs.\nTo")
    assert check("s.py", tmp_path, 0)["eager_operations"] is True
    skipped = check("s.py", script(tmp_path, text + "jax.grad(other)(w)"), 0)["skipped"]
    (why,) = (it["why"] for it in skipped if it["check"] == "broadcast")
    assert "def other" in code_at(why.split()[3], tmp_path)


def test_a_constant_of_a_librarys_own_is_named_and_is_no_finding(tmp_path):
    text = """
    import optax
    g, adam = jnp.ones(3, jnp.bfloat16), optax.adam(0.1)
    f, f_args = lambda g, state: adam.update(g, state), (g, adam.init(g))
    """
    answer = check("s.py:f", script(tmp_path, text), 0)
    assert answer["findings"] == []
    assert "At s.py:4, a library rounds a decay to 1 in bf16" in answer["skipped"][0]["why"]


def test_findings_come_at_once_and_an_interrupt_gives_the_summary(tmp_path):
    text = "import time\njax.jit(lambda x: x[jnp.array(7)])(jnp.ones(3))\ntime.sleep(600)"
    with started(script(tmp_path, text), "check", "s.py") as process:
        assert "index-range" in process.stdout.readline()
        process.send_signal(signal.SIGINT)
        *_, summary, left_out, way = process.stdout.read().splitlines()
    assert process.returncode == 130
    assert summary.startswith("1 finding") and left_out.startswith("Not checked")
    script(tmp_path, text.replace("600", "0"))
    assert "Index 7" in cli(*shlex.split(way.partition("jaxpr-tui ")[2]), cwd=tmp_path).stdout


def test_each_kind_of_stale_name_and_its_near_misses(tmp_path):
    text = """
    import functools, types
    config, params, same, unread = {"rate": 0.1, "epoch": 0}, {"w": jnp.ones(2)}, np.ones(2), 0
    training, traces, table, rewritten = True, 0, np.ones(50_000), np.ones(2)

    class Model:
        scale = None
        @functools.partial(jax.jit, static_argnums=0)
        def apply(self, x):
            return x * self.scale

    def make():
        shift = 1.0
        def set_shift(new):
            nonlocal shift
            shift = new
        return jax.jit(lambda x: x + shift), set_shift

    @jax.jit
    def step(x):
        global traces
        traces += 1
        print("tracing", unread)
        if x.ndim > 5:
            x = x * unread
        if training:
            x = x * config["rate"] + same
        x = x + (x.sum() * table).sum()
        x = x + rewritten
        return x + jax.tree.leaves(params)[0]

    model, (shifted, set_shift) = Model(), make()
    for epoch in range(2):
        model.scale, unread, same, config["epoch"] = epoch + 1.0, epoch, np.ones(2), epoch
        step(1.0), model.apply(1.0), shifted(1.0)
        config["rate"], params, training, traces = 0.01, {"w": jnp.zeros(2)}, False, 7
        set_shift(2.0)
        table[7], rewritten[:] = 2, 1
    """
    found = check("s.py", script(tmp_path, text), 3)["findings"]
    assert {it["message"].split()[0] for it in found} == {
        *("config['rate']", "params", "training", "self.scale", "shift", "table")
    }


def test_a_captured_array_that_is_too_large_to_compare_is_named(tmp_path):
    text = """
    table = np.ones(300_000, "f4")
    step = jax.jit(lambda x: (x * table).sum())
    step(1.0)
    table[7] = 2
    step(1.0)
    """
    (skipped,) = check("s.py", script(tmp_path, text), 0)["skipped"]
    assert skipped["check"] == "stale-capture"
    assert "x * table" in code_at(skipped["why"].split()[1].rstrip(","), tmp_path)


def test_a_script_keeps_no_argument_alive_for_being_checked(tmp_path):
    text = """
    import gc, weakref
    x, captured = jnp.arange(5.0), jnp.ones(50)
    step = jax.jit(lambda x: x[jnp.array([1, 2])] + captured.sum())
    step(x)
    alive = weakref.ref(x)
    del x
    gc.collect()
    print("freed" if alive() is None else "kept")
    """
    assert "freed" in check("s.py", script(tmp_path, text), 0)["stderr"]


# Other forms


@pytest.mark.parametrize("form", ["--markdown", "--html"])
def test_a_shared_form_has_the_findings_and_without_source_no_element(form, tmp_path):
    text = """
    @jax.jit
    def first(x, i):
        x.at[0].set(1)
        return x[i]
    @jax.jit
    def second(key):
        return jax.random.normal(key) + jax.random.normal(key)
    first(jnp.ones(3), 86421), second(jax.random.key(0))
    """
    script(tmp_path, text)
    for options, has_element in (([], True), (["--no-source", "-o", "saved.jaxprz"], False)):
        written = cli("check", form, *options, "s.py", cwd=tmp_path, code=3).stdout
        assert all(name in written for name in ("discarded-update", "index-range", "key-reuse"))
        assert ("86421" in written, str(tmp_path) in written) == (has_element, False)
    with zipfile.ZipFile(tmp_path / "saved.jaxprz") as saved:
        assert not any(b"86421" in saved.read(name) for name in saved.namelist())
    (tmp_path / "s.py").unlink()
    answer = check("saved.jaxprz", tmp_path, 3)
    assert [it["check"] for it in answer["findings"]] == ["index-range", "key-reuse"]
    assert "discarded-update" in [it["check"] for it in answer["skipped"]]


def test_a_terminal_gets_a_finding_wrapped():
    with Terminal([*COMMAND, "check", "demos/silent.py:loss"], 80, 24, ROOT) as terminal:
        assert terminal.exit_code(120) == 3
        assert "each element is paired with\n  every other." in terminal.text
