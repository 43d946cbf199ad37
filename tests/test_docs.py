"""The commands and the code that the docs show, and the pages that mirror the source."""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import jax
import pytest

from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.cli import parse
from jaxpr_tui.cli.reading.parser import HelpOrVersion
from jaxpr_tui.program import limits
from jaxpr_tui.program.source_text import traced_text
from scripts import keys_page
from tests.helpers import ROOT, Driver, blocks, cli, needs, needs_all, recent_jax, traced, write

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def commands(page):
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("jaxpr-tui ")]


@recent_jax
@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: page.name)
@needs_all
def test_commands(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "demos", tmp_path / "demos")
    # The whole tour is played by the tests of the demos. Here the deck from the docs stands in.
    (deck,) = blocks(ROOT / "docs" / "talks.md", "markdown", "````")
    write(tmp_path, "demos/tour.md", deck.replace("demos/", ""))
    for words in commands(page):
        assert cli(*words, cwd=tmp_path).stdout or "-o" in words
    monkeypatch.chdir(tmp_path)
    for code in blocks(page, "python"):
        exec(code, {})


@needs("values")
def test_the_readmes_first_answer_is_the_real_one():
    (shown,) = blocks(ROOT / "README.md", "text")
    assert shown in cli(*commands(ROOT / "README.md")[0]).stdout


def test_the_outline_that_is_shown_is_the_real_one(load):
    text = Driver.of(load("demos/transformer.py:train_step"), size=(160, 36)).text
    (shown,) = blocks(ROOT / "docs" / "large-models.md", "text")
    assert all(line in text for line in shown.splitlines())


@needs("numerics")
def test_the_parting_that_is_shown_is_the_real_one():
    page = ROOT / "docs" / "numbers.md"
    assert blocks(page, "text")[0] in cli(*commands(page)[0]).stdout


@needs("values")
def test_the_pytest_guard_passes_as_written_and_fails_in_f32(tmp_path):
    guard = blocks(ROOT / "docs" / "sharing.md", "python")[0]
    write(tmp_path, "test_step.py", guard)
    write(
        tmp_path, "test_wide.py", guard.replace("(64, 512), jnp.bfloat16", "(64, 512), jnp.float32")
    )
    done = subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path, capture_output=True)
    assert b"1 failed, 1 passed" in done.stdout
    assert b"FAILED test_wide.py" in done.stdout


@recent_jax
def test_the_ci_step_runs_as_written(tmp_path):
    shutil.copytree(ROOT / "demos", tmp_path / "demos")
    (step,) = blocks(ROOT / "docs" / "sharing.md", "yaml")
    script = textwrap.dedent(step.partition("run: |\n")[2])
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    variables = os.environ | {"PATH": path, "GITHUB_STEP_SUMMARY": "summary.md"}
    subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=variables, check=True)
    assert "| peak |" in (tmp_path / "summary.md").read_text(encoding="utf-8")
    assert (tmp_path / "step.html").read_text().startswith("<!doctype html>")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\(([^)#]+)", page.read_text()):
        assert (page.parent / link).exists()


def test_every_option_is_documented():
    manual = "".join(page.read_text() for page in PAGES)
    for command in ([], ["run"], ["diff"], ["present"]):
        with pytest.raises(HelpOrVersion) as answer:
            parse([*command, "--help"])
        for option in set(re.findall(r"--[a-z][\w-]+", str(answer.value))) - {
            "--help",
            "--version",
        }:
            assert option in manual


@needs_all
def test_the_key_list_is_the_command_table():
    assert keys_page.PAGE.read_text(encoding="utf-8") == keys_page.page()


LIMITS = {
    "MAX_EQUATIONS": "Equations",
    "MAX_CALL_SITES": "Call sites",
    "MAX_OPERANDS": "Values and operands",
    "MAX_SNAPSHOT_BYTES": "A snapshot",
    "MAX_SOURCE_BYTES": "A source file",
    "MAX_PREVIEW_ELEMENTS": "Elements of a const",
    "MAX_PROGRAMS": "Programs of one run",
    "MAX_TRACES_PER_FUNCTION": "Traces of one function",
    "MAX_LOG_LINES": "Lines of output",
    "MAX_JOINED_FRAMES": "Frames",
    "MAX_PARAM_TEXT": "The text of one param",
    "MAX_PAGE_EQUATIONS": "Equations on an HTML page",
    "MAX_PAGE_ENTRIES": "Rows of a report",
    "MAX_CACHE_ENTRIES": "Last traces",
    "MAX_CACHE_BYTES": "Size of that cache",
    "MAX_CACHED_EQUATIONS": "Stored equations",
    "MAX_TRACING_SLIDES": "Slides",
}


def test_the_stated_limits_are_the_real_ones():
    page = (ROOT / "docs" / "limits.md").read_text()
    assert {name for name in vars(limits) if name.startswith("MAX_")} == LIMITS.keys()
    for name, row in LIMITS.items():
        number, unit = re.search(rf"^\| {row}[^|]*\| ([\d,]+) ?(\w*)", page, re.MULTILINE).groups()
        scale = {"MiB": 2**20, "GiB": 2**30}.get(unit, 1)
        assert int(number.replace(",", "")) * scale == getattr(limits, name)


def test_a_source_beyond_the_limit_is_not_embedded_and_one_within_it_is(tmp_path, monkeypatch):
    path = write(tmp_path, "m.py", "f = lambda x: -x\n" + "#" * 5_000_000)
    function = runpy.run_path(str(path))["f"]
    assert traced_text(traced(function, 1.0).files[0]) == (path.read_text(), "")
    monkeypatch.setattr("jaxpr_tui.tracing.convert.sources.MAX_SOURCE_BYTES", 1000)
    assert traced(function, 1.0).files[0].text is None


def test_a_bodys_own_frames_are_all_kept_and_those_around_it_up_to_the_limit():
    def nest(depth, then):
        return nest(depth - 1, then) if depth else then()

    def frames(outer, inner):
        def function(x):
            return nest(outer, lambda: jax.jit(lambda y: nest(inner, lambda: -y))(x))

        flat = Flat(traced(function, 1.0))
        return len(flat.provenance.frames(flat.stacks[1]))

    assert frames(150, 150) == limits.MAX_JOINED_FRAMES
    assert frames(0, 250) == 253
