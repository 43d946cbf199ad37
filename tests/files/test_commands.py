"""Files through the real command: pipes, what they do not hold, diffs, and what is passed on."""

import gzip
import json
import os
import shlex
import subprocess
import sys
import zipfile

import jax
import jax.numpy as jnp
import pytest

import jaxpr_tui
from jaxpr_tui.loading.files import contents, opening
from jaxpr_tui.program.errors import UserError
from tests.files.reading import read
from tests.helpers import ROOT, Driver, cli, cli_json, f32, needs, primitives, write
from tests.terminal import COMMAND, Terminal


def layer(x, w, power=2):
    jnp.cos(x)
    return jnp.tanh(x @ w) ** power


layer_args = f32(4, 3), f32(3, 3)
TEXT = f"{jax.make_jaxpr(layer)(*layer_args)}\n"


@pytest.fixture
def printed(tmp_path):
    return write(tmp_path, "model.txt", TEXT)


def test_from_a_pipe_the_keys_still_work(printed):
    command = f"cat {shlex.quote(str(printed))} | {shlex.join(COMMAND)} -"
    with Terminal(["sh", "-c", command], 80, 24) as terminal:
        terminal.wait_for("4 equations, 1 dead")
        terminal.press("D")
        terminal.wait_for("4 → 3 equations")
        terminal.press("q")
        assert terminal.exit_code() == 0
        assert terminal.is_restored


def test_a_pipe_gives_text_and_an_empty_one_is_said_to_be():
    assert "tanh" in cli("-", input=TEXT).stdout
    assert "The input is empty" in cli("-", input="", code=1).stderr


def test_a_file_opens_without_jax(printed):
    code = "import sys; from jaxpr_tui.cli import main; sys.modules['jax'] = None; sys.exit(main())"
    text = subprocess.check_output([sys.executable, "-c", code, printed, "--dce"], text=True)
    assert "tanh" in text and "cos" not in text


def test_the_files_of_jax_dump_ir_to(tmp_path):
    variables = {"JAX_DUMP_IR_TO": str(tmp_path), "JAX_DUMP_IR_MODES": "jaxpr"}
    code = "import jax, numpy\ndef wave(x): return jax.lax.sin(x)\njax.jit(wave)(numpy.ones(2))"
    subprocess.run([sys.executable, "-c", code], env=os.environ | variables, check=True)
    if not list(tmp_path.glob("*.jaxpr.txt")):
        pytest.skip("this JAX dumps no jaxprs")
    (program,) = cli_json(tmp_path)["programs"]
    assert (program["name"], primitives(program)) == ("wave", ["sin"])


def test_what_it_does_not_hold_is_said_when_it_is_asked_for(printed, launch):
    driver = launch(str(printed), size=(160, 40)).press("j j")
    assert "holds no tracers" in driver.press("t").text
    assert "source_info=True" in cli(printed, "--report", "lines", code=1).stderr
    assert "differentiated" in cli(printed, "--report", "gradients", code=1).stderr
    assert "source lines" in cli(printed, "--filter", "file:a.py", code=1).stderr


@needs("values", "compiler")
def test_nothing_is_run_or_compiled(printed):
    assert "Nothing can be run" in cli(printed, "--report", "nans", code=1).stderr
    assert "A printed jaxpr holds no" in cli(printed, "--report", "buffers", code=1).stderr


def test_two_texts_compare_whole_and_a_text_with_its_trace_as_far_as_it_goes(printed, tmp_path):
    other = write(
        tmp_path, "other.txt", str(jax.make_jaxpr(lambda *it: layer(*it, 3))(*layer_args))
    )
    cli("diff", printed, printed, "--exit-code")
    assert "y: 2 → 3" in cli("diff", printed, other, "--exit-code", code=3).stdout
    target = f"{__file__}:layer"
    assert "does not hold" in cli("diff", printed, target, "--exit-code", code=1).stderr
    assert "y: 3 → 2" in cli("diff", other, target, "--exit-code", code=3).stdout


def test_it_is_saved_and_shared_like_a_trace_and_without_what_lay_near_it(tmp_path):
    def noisy(x):
        jax.debug.print("sk-" + "hunter2 {}", x)
        return jnp.tanh(x)

    text = jax.make_jaxpr(noisy)(f32(2)).pretty_print(source_info=True)
    path, saved = write(tmp_path, "noisy.log", text), tmp_path / "saved.jaxprz"
    cli(path, "-o", saved)
    before, after = (cli_json(it)["programs"][0] for it in (path, saved))
    assert (primitives(after), after["read_from"]) == (primitives(before), "jaxpr text")
    records = zipfile.ZipFile(saved).read("recording.json").decode()
    for shared in (records, cli(path, "--html").stdout, cli(path, "--markdown").stdout):
        assert "noisy" in shared
        assert not any(it in shared for it in ("sk-hunter2", str(tmp_path), str(ROOT)))
    assert "tanh" in str(jaxpr_tui.load(path))


def test_a_snapshot_never_takes_the_place_of_the_file_that_it_is_made_from(printed):
    cli(printed, "-o", printed, code=2)
    assert printed.read_text() == TEXT


def test_source_is_found_beside_the_file_unless_it_is_other_code(tmp_path):
    text = "{ lambda ; a:f32[]. let\n    b:f32[] = sin a # /gone/%s:2:11 (wave)\n  in (b,) }\n"
    write(tmp_path, "model.py", "def wave(x):\n    return sin(x)\n")
    write(tmp_path, "other.py", "def unrelated(x):\n    return 1\n")
    write(tmp_path, "secret.env", "def wave\nTOKEN=1\n")
    for name, is_found in (("model.py", True), ("other.py", False), ("secret.env", False)):
        (program,) = opening.read(str(write(tmp_path, "log.txt", text % name))).programs
        assert (program.files[0].text is not None) == is_found


def test_text_from_a_file_stays_text():
    name = "[bold]\x1b]0;title\x07<script>"
    program = read(f"{{ lambda ; a:f32[]. let\n  b:f32[] = foo[name={name}] a\n  in (b,) }}")
    screen = Driver.of(program).press("j").text
    assert "[bold]\\x1b]0;title\\x07<script>" in screen


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"a shopping list\n", "is not a jaxpr-tui snapshot, a printed jaxpr, HLO or a profile"),
        (gzip.compress(TEXT.encode()), "is compressed"),
        (jax.jit(layer).lower(*layer_args).as_text().encode(), "is StableHLO"),
        (json.dumps({"traceEvents": []}).encode(), "Open the xplane.pb"),
    ],
    ids=["text", "gzip", "stablehlo", "viewer"],
)
def test_any_other_file_is_refused_with_its_cause(data, cause):
    with pytest.raises(UserError, match=cause):
        read(data)


def test_a_folder_without_a_dump_and_a_file_above_the_limit(tmp_path):
    assert "holds no dump and no profile" in cli(tmp_path, code=1).stderr
    with open(path := tmp_path / "huge.txt", "wb") as file:
        file.truncate(contents.MAX_FILE_BYTES + 1)
    assert "larger than the limit" in cli(path, code=1).stderr


@pytest.mark.parametrize(("name", "option"), [("page.html", "--html"), ("note.md", "--markdown")])
def test_a_snapshot_is_not_saved_under_the_name_of_a_page(printed, name, option):
    said = cli(printed, "-o", name, cwd=printed.parent, code=2).stderr
    assert f"Write: {option} > {name}" in said
