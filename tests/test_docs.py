"""The commands and the code that the docs show, and the pages that mirror the source."""

import os
import re
import runpy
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
from tests import manual
from tests.helpers import ROOT, Driver, blocks, needs, needs_all, recent_jax, traced, write
from tests.manual import PAGES

# The page about GPUs needs the CUDA plugin, and is followed by the tests of --gpu.
WITH_COMMANDS = [page for page in PAGES if manual.has_commands(page) and page != manual.OF_GPUS]


@recent_jax
@pytest.mark.parametrize("page", WITH_COMMANDS, ids=lambda page: page.name)
@needs_all
def test_commands_print_what_is_shown(page, tmp_path):
    manual.follow(page, tmp_path)


def test_the_outline_that_is_shown_is_the_real_one(load):
    text = Driver.of(load("demos/transformer.py:train_step"), size=(160, 36)).text
    (shown,) = blocks(ROOT / "docs" / "large-models.md", "text")
    assert [line for line in shown.splitlines() if line not in text] == [], text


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
    text = "".join(page.read_text() for page in PAGES)
    for command in ([], ["run"], ["diff"], ["present"]):
        with pytest.raises(HelpOrVersion) as answer:
            parse([*command, "--help"])
        for option in set(re.findall(r"--[a-z][\w-]+", str(answer.value))) - {
            "--help",
            "--version",
        }:
            assert option in text


@needs_all
def test_the_key_list_is_the_command_table():
    assert keys_page.PAGE.read_text(encoding="utf-8") == keys_page.page()


LIMITS = {
    "MAX_EQUATIONS": "Equations",
    "MAX_CALL_SITES": "Call sites",
    "MAX_OPERANDS": "Values and operands",
    "MAX_SNAPSHOT_BYTES": "A snapshot",
    "MAX_FILE_BYTES": "A log",
    "MAX_PRINTED_NESTING": "Nested bodies",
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
