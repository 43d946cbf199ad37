"""Whole screens as text, from a saved run, so that no version of JAX changes them.

After a change that is meant to show: pytest tests/test_screens.py --snapshot-update
"""

import pytest
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from tests.helpers import ROOT, needs_all

STATES = {
    "picker": "",
    "small": "enter",
    "selection": "enter 2G w",
    "dce": "enter D",
    "tracers": "enter 8G t",
    "origins": "enter 4G j w o",
    "source": "enter 2G c",
    "source-focused": "enter 2G c tab h j",
    "detail-scrolled": "enter 4G tab G",
    "stablehlo": "enter L 0G",
    "stablehlo-value": "enter L 0G tab w",
    "large": "j enter",
    "scrolled": "j enter E 60G w",
    "by-call-stack": "j enter m",
    "by-scope": "j enter m m 5G H",
    "zoomed": "j enter / text:prim:scan enter enter",
    "search": "j enter / text:tanh",
    "bad-query": "j enter f text:dtype:f33 enter",
    "filter": "j enter f text:prim:dot_general enter",
    "slice": "j enter 9G s",
    "refusal": "j enter n",
    "count": "j enter 1 2",
    "reports": "j enter R",
    "memory": "j enter report:memory",
    "memory-live": "j enter report:memory l j enter",
    "casts": "j enter report:casts",
    "flops": "j enter report:flops",
    "diff": "j j enter =",
    "diff-change": "j j enter = n n",
    "partial": "G enter",
    "output": "enter O",
    "help": "enter ?",
    "help-end": "enter ? G",
    "palette": "enter : text:slice",
}


class TextFile(SingleFileSnapshotExtension):
    file_extension = "txt"
    _write_mode = WriteMode.TEXT


@pytest.mark.parametrize("size", [(120, 36), (80, 24)], ids=["120x36", "80x24"])
@pytest.mark.parametrize("state", STATES)
@needs_all
def test_screen(launch, snapshot, monkeypatch, state, size):
    monkeypatch.chdir(ROOT)
    driver = launch("tests/fixtures/screens.jaxprz", cwd="", size=size).press(STATES[state])
    assert driver.text + "\n" == snapshot(extension_class=TextFile)
