"""The wiring between Textual and a session, through Pilot."""

import asyncio
import subprocess
import threading
from contextlib import closing

import pytest
from textual import events

from jaxpr_tui.cli import parse
from jaxpr_tui.control.controller import Controller
from jaxpr_tui.program.errors import UserError
from jaxpr_tui.render.spans import plain
from jaxpr_tui.ui import editor
from jaxpr_tui.ui.app import ExplorerApp
from jaxpr_tui.ui.themes import palette
from jaxpr_tui.view import arrival
from jaxpr_tui.view.effects import Quit
from tests.helpers import write


def piloted(controller, play, **options):
    app = ExplorerApp(controller, palette("dark"), **options)

    async def run():
        async with app.run_test(size=(120, 36)) as pilot:
            await play(pilot, lambda: "\n".join(map(plain, app.canvas.lines)))

    asyncio.run(run())
    return app


def test_keys_paste_mouse_and_resize_reach_the_session(launch):
    async def play(pilot, screen):
        await pilot.press("j", "w", "D")
        assert "4 → 2 equations" in screen()
        assert "D  DCE" in screen().split("\n")[-1]
        await pilot.press("slash")
        pilot.app.post_message(events.Paste("tanh\n"))
        await pilot.press("enter", "y")
        assert pilot.app.clipboard == "d:f32[3] = tanh c"
        pilot.app.post_message(events.MouseDown(None, 30, 2, 0, 0, 1, False, False, False))
        await pilot.resize_terminal(60, 20)
        await pilot.pause()
        assert len(screen().split("\n")) == 20
        assert screen().split("\n")[2].startswith("›")
        await pilot.press("q")

    app = piloted(launch("demos/dce.py:wasteful").controller, play, shows_keys=True)
    assert app.return_value == Quit(0)


def test_a_fault_of_ours_ends_the_app_with_a_report_that_holds_no_locals(launch, monkeypatch):
    controller = launch("demos/dce.py:wasteful").controller

    def fail():
        _secret = "hunter2"
        raise ZeroDivisionError

    async def play(pilot, _):
        monkeypatch.setattr(controller.session.explorer, "regroup", fail)
        await pilot.press("m")

    code, failure = piloted(controller, play).return_value
    assert code == 1
    assert "internal error: ZeroDivisionError" in failure.message
    assert "hunter2" not in failure.message


@pytest.mark.parametrize(
    ("setting", "printed"),
    [
        ("~/bin/vim", "+7|{}|"),
        ("TERM=dumb $HOME/bin/vim -n", "-n|+7|{}|dumb"),
        ("TERM=dumb ~/bin/code --wait", "--wait|--goto|{}:7|dumb"),
    ],
)
def test_the_editor_is_run_as_git_runs_it(tmp_path, monkeypatch, setting, printed):
    for name in ("vim", "code"):
        write(tmp_path, f"bin/{name}", '#!/bin/sh\nprintf "%s|" "$@"; printf "$TERM"').chmod(0o755)
    monkeypatch.setenv("EDITOR", "true")
    monkeypatch.setenv("VISUAL", setting)
    path, environment = "/a b;$(touch x)'.py", {"HOME": str(tmp_path), "TERM": ""}
    output = subprocess.check_output(editor.command(path, 7), cwd=tmp_path, env=environment)
    assert output.decode() == printed.format(path)


def test_an_editor_that_does_not_exist(monkeypatch):
    monkeypatch.setenv("VISUAL", "no-such-editor")
    with pytest.raises(UserError, match="There is no editor"):
        editor.command("/a.py", 1)


def test_a_program_that_arrives_before_the_first_frame_is_indexed_in_a_thread(
    tmp_path, monkeypatch
):
    threads, opened = [], arrival.opened

    def noting_the_thread(*args):
        threads.append(threading.current_thread())
        return opened(*args)

    async def play(pilot, screen):
        async with asyncio.timeout(120):
            while "tanh" not in screen():
                await pilot.pause(0.05)

    monkeypatch.setattr(arrival, "opened", noting_the_thread)
    path = tmp_path / "printed.txt"
    path.write_text("{ lambda ; a:f32[3]. let b:f32[3] = tanh a in (b,) }")
    with closing(Controller(parse([str(path)], str(tmp_path)))) as controller:
        controller.start()
        arrived = []
        while controller.loader.is_busy:
            arrived += controller.loader.events(wait=True)
        batches = [arrived]
        monkeypatch.setattr(controller.loader, "events", lambda *_: batches and batches.pop())
        piloted(controller, play)
    assert len(threads) == 1
    assert threads[0] is not threading.current_thread()
