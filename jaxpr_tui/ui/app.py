"""The Textual app. It passes input to a session, and repaints the lines that have changed."""

from __future__ import annotations

import asyncio
import contextlib
import gc
import signal
import subprocess
from collections.abc import Callable
from functools import partial

from rich.segment import Segment
from textual import events
from textual.app import App, ComposeResult, SuspendNotSupported
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from jaxpr_tui.control.controller import SessionSource
from jaxpr_tui.program.errors import crash_report, user_error
from jaxpr_tui.program.model import Failure
from jaxpr_tui.render.spans import Line
from jaxpr_tui.ui import editor
from jaxpr_tui.ui.highlighting import highlight
from jaxpr_tui.ui.themes import Palette, Theme
from jaxpr_tui.view.effects import Copy, Edit, Quit, Suspend
from jaxpr_tui.view.input import keyboard, keys
from jaxpr_tui.view.layout.screen import Screen

_TICK = 0.25  # Seconds between looks at the clock and at watched files.
_EVENT_PAUSE = 0.03  # At least this between repaints for events, so that output cannot starve keys.
_WHEEL = 3


class Canvas(Widget):
    """Textual's styling stage costs more than all the rest of a key, so this skips it."""

    ALLOW_SELECT = False
    DEFAULT_CSS = "Canvas { width: 100%; height: 100%; }"

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._theme = theme
        self.lines: list[Line] = []
        self._strips: list[Strip] = []

    def show(self, lines: list[Line], width: int) -> None:
        style, known = self._theme.style, self.lines
        if len(lines) != len(known):
            known, self._strips = [], [Strip.blank(width)] * len(lines)
        changed = [y for y, line in enumerate(lines) if not known or line != known[y]]
        for y in changed:
            segments = [Segment(text, style(role)) for text, role, _ in lines[y] if text]
            self._strips[y] = Strip(segments, width)
        self.lines = lines
        if changed:
            self.refresh(*(Region(0, y, width, 1) for y in changed))

    def render_lines(self, crop: Region) -> list[Strip]:
        strips = self._strips[crop.y : crop.bottom]
        strips += [Strip.blank(crop.right)] * (crop.height - len(strips))
        return [strip.crop_extend(crop.x, crop.right, self._theme.style("")) for strip in strips]


class ExplorerApp(App[Quit], inherit_bindings=False):
    ENABLE_COMMAND_PALETTE = False

    def __init__(self, show: SessionSource, colours: Palette, shows_keys: bool = False) -> None:
        super().__init__()
        self._show, self._screen_model = show, Screen(highlight, shows_keys)
        self.canvas = Canvas(Theme(colours, None if self.no_color else self.console.color_system))
        self._is_woken = False
        self._prepared: object = None

    def compose(self) -> ComposeResult:
        yield self.canvas

    def on_mount(self) -> None:
        loop = asyncio.get_running_loop()

        def wake() -> None:
            if not self._is_woken:
                self._is_woken = True
                with contextlib.suppress(RuntimeError):  # The loop has closed.
                    loop.call_soon_threadsafe(loop.call_later, _EVENT_PAUSE, self.call_later, woken)

        def woken() -> None:
            self._is_woken = False
            self._step()

        self._show.set_waker(wake)
        self.app_resume_signal.subscribe(self, lambda _: self.refresh(layout=True))
        for number in () if self.is_headless else (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            loop.add_signal_handler(number, self.exit, Quit(128 + number))
        self.set_interval(_TICK, partial(self._step, self._use_pause, must_draw=False))
        self._step()

    def _use_pause(self) -> None:
        if (explorer := self._show.session.shelf.explorer) and explorer is not self._prepared:
            self._prepared = explorer
            explorer.lens.build_indexes()
            gc.freeze()  # A collection that walks a large program would make some key late.

    def _step(self, act: Callable[[], object] | None = None, must_draw: bool = True) -> None:
        """All of our code runs through here."""
        try:
            if act:
                act()
            for effect in self._show.pump():
                self._perform(effect)
            width, height = self.size
            if width and height and (must_draw or self._show.session.shelf.pending):
                self.canvas.show(self._screen_model.draw(self._show.session, width, height), width)
        except Exception as error:  # Textual's own report would print every local.
            self.exit(Quit(1, Failure(crash_report(error))))

    def _perform(self, effect: object) -> None:
        if isinstance(effect, Quit):
            self.exit(effect)
        elif isinstance(effect, Copy):
            self.copy_to_clipboard(effect.text)
        elif isinstance(effect, Suspend):
            self.action_suspend_process()
        elif isinstance(effect, Edit):
            with self._show.session.acting():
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
        session, screen = self._show.session, self._screen_model
        if isinstance(event, events.Key):
            if key := keys.of_event(event.key, event.character if event.is_printable else None):
                self._step(partial(keyboard.press, session, key))
        elif isinstance(event, events.Paste):
            self._step(partial(keyboard.paste, session, event.text))
        elif isinstance(event, (events.MouseScrollDown, events.MouseScrollUp)):
            by = _WHEEL if isinstance(event, events.MouseScrollDown) else -_WHEEL
            self._step(partial(screen.scroll, session, event.screen_x, event.screen_y, by))
        elif isinstance(event, events.MouseDown) and event.button == 1:
            self._step(partial(screen.click, session, event.screen_x, event.screen_y))
        elif not isinstance(event, events.MouseEvent):
            await super().on_event(event)
            if isinstance(event, events.Resize):
                self._step()


def run(show: SessionSource, colours: Palette, shows_keys: bool) -> Quit:
    return ExplorerApp(show, colours, shows_keys).run() or Quit(1)
