import json
import os
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from jaxpr_tui.program import snapshot
from jaxpr_tui.program.errors import UserError
from jaxpr_tui.program.model import Recording, column
from tests.helpers import ROOT, cli, cli_json, needs, write

FIXTURE = ROOT / "tests" / "fixtures" / "format-1.jaxprz"


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def repacked(path, contents):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in contents.items():
            archive.writestr(name, data)
    return str(path)


def without_new_keys(now, then):
    if isinstance(then, dict):
        return {key: without_new_keys(now[key], part) for key, part in then.items()}
    if isinstance(then, list):
        return [without_new_keys(*pair) for pair in zip(now, then, strict=True)]
    return now


@needs("compiler", "values")
def test_format_1_opens_whole(launch):
    """The fixture and its JSON are never made again: they stand for files that users have."""
    released = json.loads(FIXTURE.with_suffix(".json").read_text())
    assert without_new_keys(cli_json(FIXTURE), released) == released
    driver = launch(str(FIXTURE))
    assert "xs changed shape" in driver.text
    assert "BatchTracer" in driver.press("enter j").text
    assert "lax.scan" in driver.press("c / text:prim:scan enter").text
    assert "stablehlo.while" in driver.press("L").text
    assert "cannot be traced again" in driver.press("r").text


@needs("compiler", "timing", "values")
def test_the_answers_of_release_0_1_open_whole(launch):
    """Nor is this one made again. It has values, HLO and times, of a program on a mesh."""
    path = FIXTURE.with_name("format-1-answers.jaxprz")
    released = json.loads(path.with_suffix(".json").read_text())
    now = {
        "program": cli_json(path, "--values"),
        "hlo": cli(path, "--hlo").stdout,
        "reports": {kind: cli_json(path, "--report", kind) for kind in released["reports"]},
    }
    assert without_new_keys(now, released) == released
    assert "kernels" in launch(str(path)).press("X").text


def test_it_says_which_release_wrote_it(tmp_path):
    cli(FIXTURE, "-o", tmp_path / "again.jaxprz")
    manifest = json.loads(members(tmp_path / "again.jaxprz")["manifest.json"])
    assert manifest["version"] == cli("--version").stdout.split()[1]


def test_opening_one_imports_no_jax():
    code = (
        "import subprocess, sys; subprocess.Popen = None;"
        "sys.modules.update(jax=None, pickle=None);"
        "from jaxpr_tui.cli import main; sys.exit(main(sys.argv[1:]))"
    )
    done = subprocess.run(
        [sys.executable, "-c", code, FIXTURE], capture_output=True, text=True, check=True
    )
    assert "scan" in done.stdout


def test_it_holds_the_source_unless_told_not_to_and_never_a_large_array(
    tmp_path, launch, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    source = write(
        tmp_path, "m.py", "import numpy as n\nf = lambda x: x + n.full(999, 57/8) # secret"
    )
    for name, options in (("with.jaxprz", ()), ("without.jaxprz", ("--no-source",))):
        cli("m:f", "f32[999]", "-o", name, *options, cwd=tmp_path)
        contents = b"".join(members(tmp_path / name).values())
        assert (b"secret" in contents) == (not options)
        assert b"7.125" not in contents
        assert np.float32(7.125).tobytes() not in contents
    source.write_text("# edited")
    assert "# secret" in launch("with.jaxprz", cwd=tmp_path).press("c").text
    assert "has changed since" in launch("without.jaxprz", cwd=tmp_path).press("c").text
    source.unlink()
    assert "source is missing" in launch("without.jaxprz", cwd=tmp_path).press("c").text


def test_a_full_disk_leaves_the_old_file_whole(tmp_path):
    path = write(tmp_path, "old.jaxprz", "precious")
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    done = cli(FIXTURE, "-o", path, code=1, limit=("RLIMIT_FSIZE", 500), env=environment)
    assert "Cannot write" in done.stderr
    assert (os.listdir(tmp_path), path.read_text()) == (["old.jaxprz"], "precious")


def refusal(path):
    with pytest.raises(UserError) as caught:
        snapshot.read(str(path))
    return str(caught.value)


def test_a_bad_file_is_named_for_what_it_is(tmp_path, monkeypatch):
    path, good = tmp_path / "bad.jaxprz", members(FIXTURE)
    assert "Cannot read" in refusal(path)
    path.write_bytes(FIXTURE.read_bytes()[:-50])
    assert "truncated" in refusal(path)
    path.write_text("hello")
    assert "not a jaxpr-tui snapshot" in refusal(path)
    assert "not a jaxpr-tui snapshot" in refusal(repacked(path, {"other.txt": b""}))
    manifest = good["manifest.json"].replace(b": 1", b": 2")
    assert "newer" in refusal(repacked(path, good | {"manifest.json": manifest}))
    monkeypatch.setattr(snapshot, "MAX_SNAPSHOT_BYTES", 100_000)
    assert "would unpack" in refusal(repacked(path, good | {"columns.bin": bytes(200_000)}))


def test_dangling_and_cyclic_references_are_refused(tmp_path):
    program, path = snapshot.read(str(FIXTURE)).programs[0], str(tmp_path / "bad.jaxprz")
    top = len(program.bodies) - 1
    cyclic = [
        o._replace(calls=tuple(c._replace(body=top) for c in o.calls)) for o in program.operations
    ]
    dangling = program.bodies[-1]._replace(outputs=column([999] * len(program.bodies[-1].outputs)))
    for fault, broken in (
        ("cyclic", program._replace(operations=tuple(cyclic))),
        ("dangling", program._replace(bodies=(*program.bodies[:-1], dangling))),
    ):
        snapshot.write(path, Recording((broken,)))
        assert fault in refusal(path)
