"""The real command in a real terminal: how it starts, and how it ends."""

import os
import shlex
import signal
import sys

import pytest

from tests.helpers import ROOT, eventually, write
from tests.terminal import COMMAND, Terminal

HANGING = """
    import os, subprocess, time
    helper = subprocess.Popen(["sleep", "600"])
    with open("pids.tmp", "w") as file:
        print(os.getpid(), helper.pid, file=file)
    os.rename("pids.tmp", "pids")
    time.sleep(600)
"""


def is_running(pid):
    try:
        with open(f"/proc/{pid}/stat") as file:
            return file.read().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_start_explore_edit_and_quit(tmp_path):
    editor = write(
        tmp_path, "editor.py", "import sys; open(sys.argv[1], 'w').write(str(sys.argv[2:]))"
    )
    env = {"VISUAL": f"{sys.executable} {editor} {tmp_path / 'edited'}", "NO_COLOR": "1"}
    with Terminal([*COMMAND, "demos/dce.py:wasteful"], 80, 24, ROOT, env) as terminal:
        terminal.wait_for("4 equations, 2 dead")
        terminal.press("j", "e")
        eventually((tmp_path / "edited").exists)
        terminal.settle(1.0)
        terminal.press("D")
        terminal.wait_for("4 → 2 equations")
        terminal.press("q")
        assert terminal.exit_code() == 0
        assert terminal.is_restored
        assert b"38;2;" not in terminal.raw
    assert (tmp_path / "edited").read_text() == str(["+8", str(ROOT / "demos" / "dce.py")])


@pytest.mark.skipif(sys.platform != "linux", reason="it looks for processes in /proc")
@pytest.mark.parametrize(
    ("ending", "code"),
    [("q", 1), ("ctrl+c", 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9), ("hang up", 129)],
)
def test_no_process_or_file_is_left(tmp_path, ending, code):
    write(tmp_path, "hanging.py", HANGING)
    (tmp_path / "tmp").mkdir()
    with Terminal(
        [*COMMAND, "hanging:f"], cwd=tmp_path, env={"TMPDIR": str(tmp_path / "tmp")}
    ) as terminal:
        terminal.wait_for("Importing the target")
        eventually((tmp_path / "pids").exists)
        if ending == "hang up":
            terminal.hang_up()
        elif isinstance(ending, str):
            terminal.send(ending)
        else:
            terminal.process.send_signal(ending)
        assert terminal.exit_code() == code
        assert ending in (signal.SIGKILL, "hang up") or terminal.is_restored
    eventually(lambda: not any(map(is_running, (tmp_path / "pids").read_text().split())), 10)
    assert os.listdir(tmp_path / "tmp") == []


def test_the_kitty_keyboard_protocol():
    shift, capital_g = "\x1b[57441;2u", "\x1b[103;2;71u"
    with Terminal([*COMMAND, "demos/dce.py:wasteful"], cwd=ROOT) as terminal:
        terminal.wait_for("4 equations")
        terminal.press("1", shift, capital_g)
        terminal.wait_for("equation 1")
        terminal.press("f", "sin", "enter", "f", shift, capital_g, "abc")
        terminal.wait_for("filter Gabc")
        terminal.press("\x1b[104;5u", "\x1b[127;2u", "x")  # ctrl+h and shift+Backspace.
        terminal.wait_for("filter Gax")
        terminal.press("\x1b[91;5u")  # ctrl+[
        terminal.wait_for("q quit")


def test_ctrl_z_suspends_until_fg():
    with Terminal(["bash", "--norc", "-i"], cwd=ROOT, env={"PS1": "ready> "}) as terminal:
        terminal.wait_for("ready>")
        terminal.press(f"{shlex.join(COMMAND)} demos/dce.py:wasteful", "enter")
        terminal.wait_for("4 equations")
        terminal.press("ctrl+z")
        terminal.wait_for("Stopped")
        terminal.press("clear; fg", "enter")
        terminal.wait_for("4 equations")
        terminal.press("D")
        terminal.wait_for("4 → 2 equations")
        terminal.press("q")


def test_a_usage_error_ends_the_ui_with_its_message():
    with Terminal([*COMMAND, "demos/dce.py:wasteful", "f33[2]"], cwd=ROOT) as terminal:
        assert terminal.exit_code() == 2
        assert b"There is no dtype f33" in terminal.raw.rpartition(b"\x1b[?1049l")[2]


def test_the_list_of_demos_leads_to_one(tmp_path):
    with Terminal([*COMMAND, "demo"], 80, 24, tmp_path) as terminal:
        terminal.wait_for("transformer")
        terminal.press("j", "j", "j", "enter")
        terminal.wait_for("branch 0 (False)")
        terminal.press("q")
        assert terminal.exit_code() == 0
