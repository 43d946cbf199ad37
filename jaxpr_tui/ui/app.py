"""The Textual app. It passes input to a session, and repaints the lines that have changed."""

from __future__ import annotations

import asyncio
import contextlib
import signal
import subprocess
from collections.abc import Callable
from functools import partial

from textual import events
from textual.app import App, ComposeResult, SuspendNotSupported

from jaxpr_tui.control.controller import SessionSource
from jaxpr_tui.program.errors import crash_report, user_error
from jaxpr_tui.program.model import Failure
from jaxpr_tui.render.highlighting import highlight
from jaxpr_tui.render.palettes import Palette
from jaxpr_tui.ui import editor
from jaxpr_tui.ui.canvas import Canvas
from jaxpr_tui.ui.themes import Theme
from jaxpr_tui.ui.tuning import PythonTuning
from jaxpr_tui.view.effects import CopyToClipboard, OpenEditor, Quit, Suspend
from jaxpr_tui.view.input import keyboard, keys, mouse
from jaxpr_tui.view.layout.screen import Picture, Screen

_TICK = 0.25  # Seconds between looks at the clock and at watched files.
_EVENT_PAUSE = 0.03  # At least this between repaints for events, so that output cannot starve keys.
_WHEEL = 3


class ExplorerApp(App[Quit], inherit_bindings=False):
    """It has no state of its own but the frame that it last drew."""

    ENABLE_COMMAND_PALETTE = False

    def __init__(self, source: SessionSource, colours: Palette, shows_keys: bool = False) -> None:
        super().__init__()
        self._source, self._screen_model = source, Screen(highlight, shows_keys)
        self.canvas = Canvas(Theme(colours, None if self.no_color else self.console.color_system))
        self._frame: Picture | None = None
        self._interpreter = PythonTuning()
        self._is_woken = False

    def compose(self) -> ComposeResult:
        yield self.canvas

    def on_load(self) -> None:
        """Textual tells the size before it mounts, and work that starts then needs a thread too."""
        loop = asyncio.get_running_loop()

        def wake() -> None:
            if not self._is_woken:
                self._is_woken = True
                with contextlib.suppress(RuntimeError):  # The loop has closed.
                    loop.call_soon_threadsafe(loop.call_later, _EVENT_PAUSE, self.call_later, woken)

        def woken() -> None:
            self._is_woken = False
            self._step()

        self._source.set_waker(wake)

    def on_mount(self) -> None:
        loop = asyncio.get_running_loop()
        self.app_resume_signal.subscribe(self, lambda _: self.refresh(layout=True))
        for number in () if self.is_headless else (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            loop.add_signal_handler(number, self.exit, Quit(128 + number))
        self.set_interval(_TICK, partial(self._step, must_draw=False))
        self._step()

    def on_unmount(self) -> None:
        self._interpreter.follow(is_busy=False)

    def _is_busy(self) -> bool:
        session = self._source.session
        return bool(session.loaded.loading or session.tasks.tags)

    def _step(self, act: Callable[[], object] | None = None, must_draw: bool = True) -> None:
        """All of our code runs through here."""
        try:
            was_busy = self._is_busy()
            if act:
                act()
            for effect in self._source.pump():
                self._perform(effect)
            self._interpreter.follow(self._is_busy())
            width, height = self.size
            if width and height and (must_draw or was_busy or self._is_busy()):
                self._frame = self._screen_model.show(self._source.session, width, height)
                self.canvas.show(self._frame.lines, width)
        except Exception as error:  # Textual's own report would print every local.
            self.exit(Quit(1, Failure(crash_report(error))))

    def _perform(self, effect: object) -> None:
        if isinstance(effect, Quit):
            self.exit(effect)
        elif isinstance(effect, CopyToClipboard):
            self.copy_to_clipboard(effect.text)
        elif isinstance(effect, Suspend):
            self.action_suspend_process()
        elif isinstance(effect, OpenEditor):
            with self._source.session.transaction():
                self._edit(editor.command(*effect))

    def _edit(self, command: list[str]) -> None:
        problem = None
        try:
            with self.suspend():
                try:
                    if subprocess.run(command, check=False).returncode in editor.NOT_FOUND:
                        problem = "the shell could not run it"
                except OSError as error:  # Textual resumes only after a block that ends normally.
                    problem = error.strerror
        except SuspendNotSupported:
            problem = "this terminal cannot be handed over"
        if problem:
            raise user_error(f"Cannot start {editor.setting()}: {problem}.", editor.HINT)

    async def on_event(self, event: events.Event) -> None:
        """Input goes straight to the session, without Textual's focus and bindings."""
        session = self._source.session
        if isinstance(event, events.Key):
            if key := keys.of_event(event.key, event.character if event.is_printable else None):
                self._step(partial(keyboard.press, session, key))
        elif isinstance(event, events.Paste):
            self._step(partial(keyboard.paste, session, event.text))
        elif isinstance(event, events.MouseEvent):
            self._on_mouse(event)
        else:
            await super().on_event(event)
            if isinstance(event, events.Resize):
                self._step()

    def _on_mouse(self, event: events.MouseEvent) -> None:
        if self._frame is None:
            return
        place = self._source.session, self._frame, event.screen_x, event.screen_y
        if isinstance(event, (events.MouseScrollDown, events.MouseScrollUp)):
            by = _WHEEL if isinstance(event, events.MouseScrollDown) else -_WHEEL
            self._step(partial(mouse.scroll, *place, by))
        elif isinstance(event, events.MouseDown) and event.button == 1:
            self._step(partial(mouse.click, *place))


def run(source: SessionSource, colours: Palette, shows_keys: bool) -> Quit:
    return ExplorerApp(source, colours, shows_keys).run() or Quit(1)
