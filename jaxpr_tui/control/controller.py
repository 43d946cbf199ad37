"""One session, connected to the loader that feeds it."""

from __future__ import annotations

import os
import shlex
import time
from collections.abc import Callable
from functools import partial
from typing import Protocol

from jaxpr_tui.analysis.choosing import labels, pair_programs
from jaxpr_tui.control.options import Options
from jaxpr_tui.loading.loader import Loader
from jaxpr_tui.loading.watch import Watcher
from jaxpr_tui.program.captions import Caption
from jaxpr_tui.program.messages import Caught, Event, Finished, Lower, Output
from jaxpr_tui.program.model import Failure, Program
from jaxpr_tui.view import keyboard
from jaxpr_tui.view.effects import Effect, Load
from jaxpr_tui.view.program_actions import show_diff
from jaxpr_tui.view.session import Session

_PATIENCE = 2.0  # Seconds for a script that has ended to run its exit handlers.


class Show(Protocol):
    """What the UI plays: one session, or the slides of a talk."""

    @property
    def session(self) -> Session: ...

    def set_waker(self, wake: Callable[[], object]) -> None:
        """`wake` is called from any thread when `pump` has something to do."""

    def pump(self) -> list[Effect]:
        """Move things on, and return the effects that need the terminal."""

    def close(self) -> None: ...


class Controller:
    def __init__(
        self,
        options: Options,
        caption: Caption | None = None,
        loader: Loader | None = None,
        on_output: Callable[[str], None] | None = None,
    ) -> None:
        self.session = Session(options.job, options.opening, caption)
        self.loader = loader or Loader()
        self.refusals: list[str] = []  # What the keys of the opening could not do.
        self._watcher = Watcher() if options.watch else None
        self._read_at = time.time_ns()
        self._old_side = _OldSide(options, self.session) if options.old_job else None
        self._on_output = on_output
        self.has_started = False

    def start(self) -> None:
        self.has_started, shelf = True, self.session.shelf
        if shelf.pending:
            shelf.started = time.monotonic()
            if self._old_side:
                self._old_side.start()
            self.loader.load(shelf.pending)

    def set_waker(self, wake: Callable[[], object]) -> None:
        self.loader.wake = wake
        if self._old_side:
            self._old_side.loader.wake = wake

    def pump(self, wait: bool = False) -> list[Effect]:
        session = self.session
        if self._old_side and not self._old_side.has_arrived(wait):
            return self._take_effects()
        for event in self.loader.events(wait):
            self._receive(event)
        if self._watcher and not session.shelf.pending and self._watcher.has_changed():
            assert session.shelf.job is not None
            session.retrace(session.shelf.job, fresh=True)
        others = self._take_effects()
        while session.script and not session.is_waiting:
            self._press_scripted(session.script.pop())
            others += self._take_effects()
        return others

    def _press_scripted(self, key: str) -> None:
        session = self.session
        keyboard.press(session, key)
        failure = session.prompt.failure if session.prompt and key == "enter" else session.message
        if isinstance(failure, Failure):
            self.refusals.append(f"The key {key} was refused: {failure.message}")
        elif session.echo and session.echo[1] == keyboard.UNBOUND and not session.prompt:
            self.refusals.append(f"The key {key} does nothing.")
        session.echo = None

    def _receive(self, event: Event) -> None:
        if isinstance(event, Output) and self._on_output:
            self._on_output(event.text)
            return
        if isinstance(event, Finished):
            if self._watcher and (job := self.session.shelf.pending):
                # A file that failed to import is watched too, so that saving its fix is enough.
                named = os.path.join(job.directory or "", job.target.partition(":")[0])
                self._watcher.add([*event.files, os.path.abspath(named)], self._read_at)
            if self._old_side:
                event, self._old_side = self._old_side.compare(event), None
            self.refusals += (
                [event.failure.message] if event.failure and self.session.shelf.is_retracing else []
            )
        self.session.receive(event)

    def _take_effects(self) -> list[Effect]:
        effects, self.session.effects = self.session.effects, []
        for effect in effects:
            if isinstance(effect, Load):
                self._read_at = time.time_ns()
                self.loader.load(*effect)
            elif isinstance(effect, Lower):
                self.loader.lower(*effect)
        return [effect for effect in effects if not isinstance(effect, (Load, Lower))]

    def finish(self) -> None:
        """Wait until the opening has been played to its end."""
        self.pump()
        while self.loader.is_busy:
            self.pump(wait=True)

    def rest(self) -> None:
        """End the tracing process. A later request starts another."""
        self.loader.close()
        self.session.shelf.has_lost_process = True

    def close(self) -> None:
        self.loader.close(patience=_PATIENCE)
        if self._old_side:
            self._old_side.loader.close()


class _OldSide:
    """The OLD of a diff, which loads beside the NEW."""

    def __init__(self, options: Options, session: Session) -> None:
        assert options.old_job is not None and options.job is not None
        self.loader, self._session = Loader(), session
        self._programs: list[Program] = []
        self._failure: Failure | None = None
        session.shelf.title_prefix = shlex.join(["diff", options.old_job.target])
        self.start = partial(self.loader.load, options.old_job)

    def has_arrived(self, wait: bool) -> bool:
        for event in self.loader.events(wait):
            if isinstance(event, Caught):
                self._programs.append(event.program)
            elif isinstance(event, Finished):
                self._failure = event.failure
            elif isinstance(event, Output):
                self._session.receive(event)
        return not self.loader.is_busy

    def compare(self, finished: Finished) -> Finished:
        self.loader.close()
        shelf, olds = self._session.shelf, self._programs
        if self._failure and not olds:
            shelf.programs.clear()
            return Finished(self._failure)
        for old, new in pair_programs(olds, shelf.programs):
            if old is not None and new is not None:
                shelf.baselines[new] = olds[old]
            elif old is not None:
                self._session.notices.append(f"{labels(olds)[old]} is only in OLD.")
            elif new is not None:
                self._session.notices.append(f"{labels(shelf.programs)[new]} is only in NEW.")
        self._session.on_show = show_diff
        return finished._replace(failure=finished.failure or self._failure)
