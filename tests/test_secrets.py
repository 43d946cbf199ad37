"""A saved or shared file holds the program, and not what lay near it."""

import base64
import json
import os
import re
import struct
import zipfile
import zlib

import jax
import jax.numpy as jnp
import pytest

import jaxpr_tui
from jaxpr_tui.program import snapshot, vocabulary
from jaxpr_tui.program.model import WITHHELD, Modules, Recording
from jaxpr_tui.program.redaction import Redaction
from jaxpr_tui.program.sharing import Sharing, shareable
from jaxpr_tui.tracing.user_code.failures import failure_of
from tests.helpers import ROOT, cli, cli_json, f32, needs, python, traced, write

SCRIPT = """
import dataclasses, functools, os, sys
import jax, jax.numpy as jnp, numpy as np

TOKEN = "SECRET_unrelated_line"  # SECRET_comment
KEY = jax.random.key(987654321)
PIN = np.array([424242, 313131], np.int32)
TABLE = np.arange(7001, 7041, dtype=np.float32)

def unrelated():
    return "SECRET_unrelated_function"

@dataclasses.dataclass(frozen=True)
class Config:
    train: bool
    api_key: str = os.environ["MY_KEY"]

def send(token, x):
    pass

def make(closed_over):
    @functools.partial(jax.jit, static_argnums=(1, 2))
    def step(x, cfg, url):  # traced_comment
        with jax.named_scope(closed_over):
            y = x + TABLE + PIN[0] + jnp.asarray(PIN).sum()
        jax.debug.callback(functools.partial(send, cfg.api_key), y)
        jax.debug.callback(send, token=closed_over, x=y)
        jax.debug.print(url + " {}", y[0])
        return {cfg.api_key: jnp.log(-y) + jax.random.normal(KEY, y.shape), "x": x[:2]}
    return step

step = make("SECRET_" + "closure")
args = jnp.full(40, 55555.0), Config(True), "SECRET_" + "static"
if __name__ == "__main__":
    step(*args)
    step(args[0], Config(False), args[2])
    step(args[0], Config(False), sys.argv[-1])
    if "--fail" in sys.argv:
        raise KeyError(f"{sys.argv[-1]} {os.environ['MY_KEY']} in {os.path.abspath('data')}")
"""
# Elements of its consts, its key and its values, as JAX and we would print them.
NUMBERS = "424242", "313131", "987654321", "55555", "5.556e+04", "7001", "4.242e+05"
ENVIRONMENT = {"MY_KEY": "SECRET_environment"}


@pytest.fixture
def command(tmp_path):
    write(tmp_path, "s.py", SCRIPT)
    return lambda *words, **options: cli(
        *words, cwd=tmp_path, env=os.environ | ENVIRONMENT, **options
    )


def with_decoded(data):
    """Also whatever lies in it in base 64, compressed or not."""
    parts = [data]
    for run in re.findall(rb"[A-Za-z0-9+/]{16,}={0,2}", data):
        if len(run) % 4 == 0:
            parts.append(base64.b64decode(run))
            if parts[-1][:2] == b"\x1f\x8b" or parts[-1][:2] == b"x\x9c":
                parts.append(zlib.decompress(parts[-1], wbits=47))
    return b"\n".join(parts)


def unpacked(path):
    with zipfile.ZipFile(path) as archive:
        return with_decoded(b"\n".join(map(archive.read, archive.namelist())))


def check(data, tmp_path, has_source=True):
    assert re.findall(rb"SECRET_[a-z_]+", data) == []
    for directory in (tmp_path, ROOT, os.path.dirname(os.path.dirname(jax.__file__))):
        assert os.fsencode(directory) not in data
    if not has_source:
        assert b"traced_comment" not in data
        assert [it for it in NUMBERS if re.search(rf"\b{re.escape(it)}\b".encode(), data)] == []
        assert struct.pack("d", 55555) not in data


@pytest.mark.parametrize("options", [[], ["--no-source"]])
@pytest.mark.parametrize(
    "answer", [[], ["--values"], ["--hlo"], ["--stablehlo"], ["--stop-at-nan"]], ids=str
)
@needs("compiler", "values")
def test_a_snapshot_of_a_script(command, tmp_path, answer, options):
    script = tmp_path / "s.py"
    command("run", "-o", "s.jaxprz", *answer, *options, script, "--token", "SECRET_argument")
    data = unpacked(tmp_path / "s.jaxprz")
    check(data, tmp_path, has_source=not options)
    assert (b"traced_comment" in data) == (not options)


PARTING = """
import os, jax, jax.numpy as jnp
KEY = os.environ["MY_KEY"]

@jax.custom_jvp
def doubled(x):
    return 2 * x
doubled.defjvps(lambda dx, y, x: x * dx)  # traced_comment

def old(p):
    return {KEY: jnp.abs(p[KEY])}  # traced_comment

def new(p):
    return {KEY: (p[KEY] * 1e-9 + p[KEY]) - p[KEY], "other": doubled(p[KEY])}
old_args = new_args = ({KEY: jnp.full(40, 55555.0)},)
"""


@pytest.mark.parametrize("options", [[], ["--no-source"]])
@pytest.mark.parametrize("kind", ["precision", "derivatives", "numbers"])
@needs("numerics")
def test_a_snapshot_of_where_numbers_part(command, tmp_path, kind, options):
    old, new = (f"{write(tmp_path, 'p.py', PARTING)}:{name}" for name in ("old", "new"))
    words = ["diff", old, new, "--values"] if kind == "numbers" else [new, "--report", kind]
    command(*words, "-o", "s.jaxprz", *options)
    check(unpacked(tmp_path / "s.jaxprz"), tmp_path, has_source=not options)
    assert cli_json(tmp_path / "s.jaxprz", "--report", kind)["rows"]


def test_a_retrace_says_which_field_changed_and_not_its_text(command, tmp_path):
    live = command("run", "--json", "-o", "s.jaxprz", "s.py", "SECRET_argument")
    saved = cli_json(tmp_path / "s.jaxprz")["programs"]
    assert "SECRET_argument" in json.loads(live.stdout)["programs"][2]["retrace"]
    assert saved[1]["retrace"].startswith("cfg.train ")
    assert saved[2]["retrace"].startswith("url ")


def test_the_error_of_a_script(command, tmp_path):
    command("run", "-o", "s.jaxprz", "s.py", "--fail", "SECRET_argument", code=1)
    data = unpacked(tmp_path / "s.jaxprz")
    assert b"KeyError" in data
    check(data, tmp_path)


@pytest.mark.parametrize("options", [[], ["--no-source"]])
@pytest.mark.parametrize("form", ["--html", "--markdown"])
@pytest.mark.parametrize("choice", [["--values"], ["--report", "nans"], ["--filter", "callback"]])
@needs("values")
def test_a_page_and_markdown(command, tmp_path, form, choice, options):
    words = "run", form, *choice, *options, "--program", "step#3", "s.py", "SECRET_argument"
    data = with_decoded(command(*words).stdout.encode())
    assert b"step#3" in data
    check(data, tmp_path, has_source=not options)


def test_the_parts_of_a_string_and_a_number_among_the_arguments(command, tmp_path):
    source = """
    import pathlib, sys, urllib.parse, jax
    def step(x, seed, path, token):
        with jax.named_scope(path.name), jax.named_scope(token.upper()):
            return -x
    step = jax.jit(step, static_argnums=(1, 2, 3))
    for seed in (0, int(sys.argv[1])):
        step(1.0, seed, pathlib.Path(sys.argv[2]), sys.argv[3])
    raise OSError(f"cannot log in with {urllib.parse.urlparse(sys.argv[4]).password}")
    """
    write(tmp_path, "s.py", source)
    words = "776655", "data/clients.npy", "token42x", "postgres://me:opensesame@db/x"
    command("run", "-o", "s.jaxprz", "s.py", *words, code=1)
    data = unpacked(tmp_path / "s.jaxprz")
    assert b"cannot log in" in data
    assert re.findall(rb"776655|clients|TOKEN42X|opensesame", data) == []


def test_a_string_among_the_args_of_a_target(command, tmp_path):
    args = "f32[40]", "Config(True, 'SECRET_field')", "'SECRET_arg'"
    command(f"{tmp_path}/s.py:step", *args, "-o", "s.jaxprz")
    check(unpacked(tmp_path / "s.jaxprz"), tmp_path)


@needs("values")
def test_what_a_notebook_keeps(tmp_path, monkeypatch):
    monkeypatch.setenv("MY_KEY", ENVIRONMENT["MY_KEY"])
    write(tmp_path, "s.py", SCRIPT)
    cell = """
        import jaxpr_tui, s
        traced = jaxpr_tui.trace(s.step, *s.args)
        other = jaxpr_tui.trace(s.step, *s.args[:2], "SECRET_" + "other")
        for answer in (traced, traced.report("nans"), traced.diff(other)):
            print(answer._repr_html_(), repr(answer))
        print(repr(traced.find("callback")))
        traced.save("s.jaxprz")
    """
    write(tmp_path, "cell.py", cell)
    shown = with_decoded(python("cell.py", cwd=tmp_path).encode())
    assert b"jnp.log(-y)" in shown
    check(shown, tmp_path)
    check(unpacked(tmp_path / "s.jaxprz"), tmp_path)


def test_what_is_withheld_makes_no_difference_to_a_later_trace(command):
    target = "s.py:(step, args)"
    for options in ([], ["--no-source"]):
        command(target, "-o", "s.jaxprz", *options)
        diff = json.loads(command("diff", "s.jaxprz", target, "--json").stdout)
        assert [diff[key] for key in ("added", "removed", "changed", "interface")] == [[]] * 4


LAYERS = "encoder", "decoder"


def test_the_keys_of_the_inputs_are_the_programs(tmp_path):
    def model(params, x):
        for name in LAYERS:
            x = jnp.tanh(x @ params[name])
        return x

    jaxpr_tui.save(tmp_path / "m.jaxprz", model, dict.fromkeys(LAYERS, f32(2, 2)), f32(2))
    (program,) = cli_json(tmp_path / "m.jaxprz")["programs"]
    assert program["inputs"][0]["path"] == "params['decoder']"


REWRITING = """
import base64, hashlib, os, sys
import jax, jax.numpy as jnp
from jax.ad_checkpoint import checkpoint_name
from jax.sharding import NamedSharding, PartitionSpec as P

token = os.environ["MY_KEY"]
made = {made}
mesh = jax.make_mesh((1, 1), (made, "rows"))

def inner(x):
    return jnp.sin(x)
inner.__name__ = made

@jax.jit
def step(state, x):
    with jax.named_scope(made), jax.named_scope(f"layer{{len(x)}}"):
        y = checkpoint_name(jax.jit(inner)(x) + state[made], made)
    return {{made: jnp.log(-y)}}

x = jax.device_put(jnp.ones(4), NamedSharding(mesh, P(made)))
step({{made: x}}, x)
if "--fail" in sys.argv:
    {{}}[made]
"""
TOKEN = "hf_Zk3Qw9xVb71"


@pytest.mark.parametrize(
    ("token", "made", "traces"),
    [
        (TOKEN, "base64.b64encode(token.encode()).decode()", "aGZfWmszUXc5eFZiNzE"),
        (TOKEN, "hashlib.md5(token.encode()).hexdigest()", "e3b69dab29"),
        (TOKEN, "token[::-1]", "17bVx9wQ3kZ"),
        (TOKEN, "token[3:9]", "Zk3Qw9"),
        ("admin", "token", "admin"),
        ("48213", "token", "48213"),
        ("purple window table", "token.upper().replace(' ', '-')", "PURPLE|WINDOW"),
        ("purple window table", "token.split()[1]", "window"),
        ("4929174038265517", "token[4:12]", "17403826"),
    ],
    ids=[
        "encoded",
        "hashed",
        "reversed",
        "cut",
        "short",
        "a number",
        "words",
        "one word",
        "digits",
    ],
)
@needs("compiler")
def test_a_secret_that_was_rewritten_or_is_short(tmp_path, token, made, traces):
    write(tmp_path, "s.py", REWRITING.format(made=made))
    words = "run", "--hlo", "-o", "s.jaxprz", "s.py", "--fail"
    done = cli(*words, cwd=tmp_path, env=os.environ | {"MY_KEY": token}, code=1)
    assert re.search(traces, done.stderr)
    with zipfile.ZipFile(tmp_path / "s.jaxprz") as archive:
        texts = [archive.read(it).decode() for it in archive.namelist() if it.endswith(".json")]
    assert re.findall(traces, "\n".join(texts)) == []
    assert all(kept in "".join(texts) for kept in ("KeyError", "layer4", "rows", "HloModule"))
    assert re.findall(r"%[\w.]*(?:‹|\\+u2039)", "\n".join(texts)) == []  # It would not parse.
    assert snapshot.read(str(tmp_path / "s.jaxprz")).programs


class Settings:
    token = "qwfpgj"


def test_a_setting_that_no_traced_function_holds():
    program = traced(lambda x: jax.named_call(jnp.sin, name=Settings.token)(x), f32(2))
    assert [it.text for it in Sharing(program, True).program().scopes] == ["", WITHHELD]


def test_a_withheld_axis_is_not_compared_and_is_no_difference(tmp_path):
    source = """
    import os, jax
    from jax.sharding import NamedSharding, PartitionSpec as P
    mesh = jax.make_mesh((1,), (os.environ["MY_KEY"],))
    f = jax.jit(lambda x: x * 2)
    x = jax.device_put(jax.numpy.ones(4), NamedSharding(mesh, P(*mesh.axis_names)))
    """
    write(tmp_path, "m.py", source)
    options = {"cwd": tmp_path, "env": os.environ | ENVIRONMENT}
    cli("m:f", "x", "-o", "s.jaxprz", **options)
    check(unpacked(tmp_path / "s.jaxprz"), tmp_path)
    diff = cli_json("diff", "s.jaxprz", "m:f", "x", **options)
    assert [diff[key] for key in ("added", "removed", "changed", "interface")] == [[]] * 4
    assert "mesh axis" in diff["not_compared"][0]


NAMED = """
import os, jax
def f(p):
    with jax.named_scope(os.environ["MY_KEY"]):
        return -jax.tree.leaves(p)[0]
f_args = ({os.environ["MY_KEY"]: 1.0},)
"""


def test_no_verdict_rests_on_a_name_that_is_withheld(command, tmp_path):
    write(tmp_path, "m.py", NAMED)
    command("m:f", "-o", "s.jaxprz")
    for term in ("scope:SECRET_environment", "SECRET_environment"):
        command("m:f", "--filter", term, "--max", "0", code=3)
        assert "withholds" in command("s.jaxprz", "--filter", term, "--max", "0", code=1).stderr
    command("s.jaxprz", "--filter", "prim:sin", "--max", "0")
    command("diff", "s.jaxprz", "m:f", "--exit-code")
    renamed = os.environ | {"MY_KEY": "other"}
    cli("diff", "s.jaxprz", "m:f", "--exit-code", cwd=tmp_path, env=renamed, code=3)


def test_a_script_is_saved_though_its_report_names_no_program(command, tmp_path):
    done = command("run", "-o", "s.jaxprz", "--report", "flops", "s.py", "x", code=2)
    assert "--program" in done.stderr
    assert len(cli_json(tmp_path / "s.jaxprz")["programs"]) == 3


@needs("numerics")
def test_the_error_of_a_rule_that_could_not_be_tested(command, tmp_path):
    source = """
    import os, jax
    @jax.custom_jvp
    def f(x):
        return 2 * x
    @f.defjvp
    def rule(primals, tangents):
        raise KeyError(os.environ["MY_KEY"])
    """
    write(tmp_path, "m.py", source)
    done = command("m:lambda x: f(x)", "f32[3]", "--report", "derivatives", code=None)
    assert "SECRET_environment" in done.stdout + done.stderr
    command("m:lambda x: f(x)", "f32[3]", "--report", "derivatives", "-o", "s.jaxprz", code=None)
    check(unpacked(tmp_path / "s.jaxprz"), tmp_path)


@pytest.mark.parametrize(
    "fail",
    [
        lambda x: x + jnp.ones((50257, 1024)),
        lambda x: x if x.sum() > 0 else -x,
        lambda x: x.reshape(7, -1),
        lambda x: jax.lax.scan(lambda carry, _: (carry.sum(), None), x, length=2),
        lambda x: jax.lax.add(x, x.astype(jnp.bfloat16)),
        lambda x: x[1.5],
        lambda x: x + None,
        lambda x: len(x) / 0,
        lambda x: open("absent"),  # noqa: SIM115
    ],
)
def test_the_words_of_an_ordinary_error_stay(fail):
    with pytest.raises(Exception) as raised:
        jax.make_jaxpr(fail)(f32(3))
    failure = failure_of(raised.value, "Tracing")._replace(private=())
    shared = shareable(Recording(failure=failure), has_source=True).failure
    assert shared.message == Redaction((), {}).text(failure.message)


@pytest.mark.parametrize(
    ("word", "is_known"),
    [
        *((it, True) for it in ("Mixer", "mixer12", "TokenMixer", "MixerToken", "4x8xf32", "1e5")),
        *((it, False) for it in ("Mixer12345", "mixerq", "MixerQz", "12ab34", "hidden")),
    ],
)
def test_a_word_may_be_made_of_those_in_the_code(word, is_known, monkeypatch):
    monkeypatch.setattr(vocabulary, "_library_words", set())
    code = "KEY = 'hidden'  # hidden\nclass TokenMixer: dtype = f32"
    assert bool(vocabulary.Vocabulary(Modules((), ()), [code]).unknown([word])) != is_known
