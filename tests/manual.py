"""Doing what a page of the manual says, in its order, and comparing what it shows."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from tests.helpers import ROOT, blocks, write

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
OF_GPUS = ROOT / "docs" / "gpus.md"
FOUND_SOMETHING = 3


def has_commands(page):
    return re.search(r"^(\$ )?jaxpr-tui ", "".join(code for _, code in _steps(page)), re.MULTILINE)


def follow(page, directory):
    shutil.copytree(ROOT / "demos", directory / "demos")
    # The whole tour is played by the tests of the demos. Here the deck from the docs stands in.
    (deck,) = blocks(ROOT / "docs" / "talks.md", "markdown", "````")
    write(directory, "demos/tour.md", deck.replace("demos/", ""))
    for language, code in _steps(page):
        {"sh": _commands, "console": _session, "diff": _edit, "python": _python}[language](
            code, directory
        )


def _steps(page):
    pattern = r"^```(sh|console|diff|python)\n(.*?)^```$"
    return re.findall(pattern, page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def _output(command, directory, codes=(0,)):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", command],
        cwd=directory,
        env=os.environ | {"PATH": path},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
    )
    assert done.returncode in codes, f"{command}\n{done.stdout}"
    assert not re.search("Traceback|internal error", done.stdout), f"{command}\n{done.stdout}"
    return done.stdout


def _commands(code, directory):
    for line in code.splitlines():
        if line.startswith("jaxpr-tui "):
            assert _output(line, directory) or " -o " in line


def _session(code, directory):
    """The lines below a command must come in that order. `…` stands for any text."""
    for command, *shown in (part.splitlines() for part in re.split(r"(?m)^\$ ", code)[1:]):
        output = _output(command, directory, (0, FOUND_SOMETHING))
        lines = (" ".join(line.split()) for line in output.splitlines())
        for wanted in filter(str.strip, shown):
            pattern = ".*".join(map(re.escape, " ".join(wanted.split()).split("…")))
            is_there = wanted == "…" or any(re.fullmatch(pattern, line) for line in lines)
            assert is_there, f"{command} does not print\n{wanted}\nIt prints\n{output}"


def _edit(code, directory):
    old, new = (line[1:] for line in code.splitlines())
    text = (directory / "train.py").read_text()
    assert text.count(old) == 1
    (directory / "train.py").write_text(text.replace(old, new))


def _python(code, directory):
    """A block that begins with the name of a file is saved under it, and any other is run."""
    named = re.match(r"# (\w+\.py)\n", code)
    (directory / (named[1] if named else "example.py")).write_text(code, encoding="utf-8")
    if not named:
        _output("python example.py", directory)
