"""The commands and the code that the docs show, and the pages that mirror the source."""

import re
import shlex
import shutil

import pytest

from jaxpr_tui.control.options import Answered, parse
from jaxpr_tui.program import limits
from scripts import keys_page
from tests.helpers import ROOT, cli, recent_jax, write

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language, fence="```"):
    return re.findall(
        rf"^{fence}{language}\n(.*?)^{fence}$", page.read_text(), re.DOTALL | re.MULTILINE
    )


def commands(page):
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("jaxpr-tui ")]


@recent_jax
@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: page.name)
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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\(([^)#]+)", page.read_text()):
        assert (page.parent / link).exists()


def test_every_option_is_documented():
    manual = "".join(page.read_text() for page in PAGES)
    for command in ([], ["run"], ["diff"], ["present"]):
        with pytest.raises(Answered) as answer:
            parse([*command, "--help"])
        for option in set(re.findall(r"--[a-z][\w-]+", str(answer.value))) - {
            "--help",
            "--version",
        }:
            assert option in manual


def test_the_key_list_is_the_command_table():
    assert keys_page.PAGE.read_text(encoding="utf-8") == keys_page.page()


def test_the_stated_limits_are_the_real_ones():
    page = (ROOT / "docs" / "limits.md").read_text()
    for name, value in vars(limits).items():
        if name.startswith("MAX_"):
            spellings = f"{value:,}", f"{value / 2**20:g} MiB", f"{value / 2**30:g} GiB"
            assert any(f"| {spelling} |" in page for spelling in spellings)
