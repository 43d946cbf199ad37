"""A feature is one folder and one line. tests/toy_feature is such a folder."""

import json
import os
import re
import shutil
import threading
import zipfile

import jax
import jax.numpy as jnp
import pytest
from jax.experimental import io_callback

from jaxpr_tui.extension import installed
from jaxpr_tui.extension.parts import Part
from jaxpr_tui.program import attachments, snapshot
from jaxpr_tui.program.errors import user_error
from jaxpr_tui.program.model import Recording
from jaxpr_tui.view.input import keyboard
from tests import toy_feature
from tests.helpers import ROOT, SNAPSHOT_JOB, Driver, cli, eventually, python, served, write


@pytest.fixture
def toy(monkeypatch):
    monkeypatch.setitem(installed.FEATURES, toy_feature.__name__, toy_feature.FEATURE)


def looping(x):
    return jax.lax.scan(lambda c, _: (jnp.cos(c), None), jnp.sin(x), length=3)[0]


@pytest.fixture
def driver(toy):
    """Its tracing process is a thread of this one, and so has the same features."""
    with served(looping, jnp.ones(2)) as driver:
        yield driver


def shows_everything(driver):
    assert "It ran 1 times." in driver.press("0 / text:prim:sin enter").text
    assert "It ran 3 times." in driver.press("/ ctrl+u text:prim:cos enter").text
    assert "Applied 3 times" in driver.text
    assert "ran=3" in driver.text
    assert driver.press("f text:repeated enter").shown == ["scan", "cos"]
    assert "How often each equation ran" in driver.press("escape R G enter").text


def saved(driver, path):
    program = attachments.attached(driver.explorer.program, driver.session.answers.known("tally"))
    snapshot.write(str(path), Recording((program,)))
    return str(path)


def test_nothing_is_asked_until_its_pane_is_shown(driver):
    assert "tally" not in driver.text
    assert driver.session.answers.known("tally") is None
    shows_everything(driver.press("A"))


def test_its_report_asks_the_question_too(driver):
    assert "How often each equation ran" in driver.press("R G enter").text


def test_its_key_is_in_the_help_and_the_palette(driver):
    assert "It ran" in driver.press(": text:tally enter").text
    assert "Show the tally" in driver.press("? G ctrl+u").text


@pytest.mark.parametrize("keys", ["R G enter", "A"])
def test_its_question_runs_and_so_needs_consent(toy, keys):
    calls = []
    with served(lambda x: io_callback(lambda x: calls.append(1) or x, x, x), 1.0) as driver:
        assert "Press Enter to allow" in " ".join(driver.press(keys).text.replace("│", "").split())
        assert not calls
        driver.press("enter")
        assert calls == [1]


def test_it_goes_through_a_save_and_a_load(driver, tmp_path):
    (program,) = snapshot.read(saved(driver.press("A"), tmp_path / "toy.jaxprz")).programs
    shows_everything(Driver.of(program, job=SNAPSHOT_JOB).press("A"))


def test_a_snapshot_without_it_says_how_to_save_it(driver):
    offline = Driver.of(driver.explorer.program, job=SNAPSHOT_JOB)
    assert "holds no tallies" in offline.press("A").text


def test_a_release_that_does_not_know_it_opens_the_rest(driver, tmp_path, monkeypatch):
    path = saved(driver.press("A"), tmp_path / "toy.jaxprz")
    with zipfile.ZipFile(path) as archive:
        assert any("tally" in name for name in archive.namelist())
    shown = driver.shown
    monkeypatch.undo()
    (program,) = snapshot.read(path).programs
    assert Driver.of(program).shown == shown


def test_a_refusal_is_shown_in_the_pane(driver, monkeypatch):
    def refuse(*_):
        raise user_error("Not for this program.")

    monkeypatch.setattr("tests.toy_feature.child.observe", refuse)
    assert "Not for this program." in driver.press("A").text


def test_a_long_answer_shows_its_progress_and_esc_stops_it(driver, monkeypatch):
    has_stopped = threading.Event()

    def endless(kept, options, observers, report):
        try:
            while True:
                report("Still counting")
                has_stopped.wait(0.01)
        finally:
            has_stopped.set()

    with monkeypatch.context() as patch:
        patch.setattr("tests.toy_feature.child.observe", endless)
        keyboard.press(driver.session, "A")
        eventually(lambda: driver.controller.pump() or "Still counting…" in driver.text)
        assert "Esc cancel" in driver.lines[-1]
        assert "Still counting" not in driver.press("escape").text
        assert has_stopped.wait(30)
    assert "It ran" in driver.press("A").text


MODULE = """
import jax, jax.numpy as jnp
from jax.experimental import io_callback
def f(x):
    return jax.lax.scan(lambda c, _: (jnp.cos(c), None), jnp.sin(x), length=3)[0]
def noisy(x):
    return io_callback(lambda x: x, x, x)
"""


def test_one_folder_and_one_line_add_it_to_the_command(tmp_path):
    package = tmp_path / "site" / "jaxpr_tui"
    shutil.copytree(ROOT / "jaxpr_tui", package)
    shutil.copytree(ROOT / "tests" / "toy_feature", package / "features" / "toy")
    listed = package / "features" / "__init__.py"
    listed.write_text(listed.read_text().replace("NAMES = [", 'NAMES = ["toy", '))
    write(tmp_path, "m.py", MODULE)

    def command(line, code=0):
        environment = os.environ | {"PYTHONPATH": str(package.parent)}
        return cli(*line.split(), cwd=tmp_path, env=environment, code=code)

    def applied(line):
        return json.loads(command(f"{line} --json").stdout)["programs"][0]["applied"]

    assert "--tally" in command("--help").stdout
    assert (applied("m:f 1.0"), applied("m:f 1.0 --tally")) == (None, 4)
    assert "--tally" in command("m:f 1.0 --filter repeated --max 0", code=2).stderr
    assert "jnp.cos" in command("m:f 1.0 --tally --filter repeated --max 0", code=3).stdout
    assert "--allow-effects" in command("m:noisy 1.0 --tally", code=1).stderr
    assert applied("m:noisy 1.0 --tally --allow-effects") == 1


def parts_in(declared):
    if isinstance(declared, Part):
        yield declared
    elif isinstance(declared, tuple) or hasattr(declared, "values"):
        for member in declared if isinstance(declared, tuple) else declared.values():
            yield from parts_in(member)


def test_every_part_that_a_feature_names_exists(toy):
    parts = list(parts_in(installed.FEATURES))
    assert parts
    assert all(part.load() is not None for part in parts)


def test_opening_the_explorer_imports_only_the_declarations_and_then_the_checks():
    code = """if True:
        import sys
        from jaxpr_tui import cli, features
        from jaxpr_tui.control.controller import Controller
        from jaxpr_tui.view.layout.screen import Screen
        features.install()
        print(*sys.modules)
        controller = Controller(cli.parse(["demos/dce.py:wasteful", "--keys", "j w ? j"]))
        controller.start()
        controller.finish()
        Screen().show(controller.session, 120, 36)
        print(*sys.modules)
    """
    at_first, later = (
        set(re.findall(r"jaxpr_tui\.features\.\w+\.(\w+)", line))
        for line in python("-c", code).splitlines()
    )
    assert at_first == set()
    assert later <= {"rules", "analysis", "record"}
