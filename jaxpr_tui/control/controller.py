"""One session, connected to the loader that feeds it."""

from __future__ import annotations

import signal
import time
from collections.abc import Callable
from typing import Protocol

from jaxpr_tui.control.options import Options
from jaxpr_tui.loading.loader import Loader
from jaxpr_tui.loading.watch import Watcher
from jaxpr_tui.program.captions import Caption
from jaxpr_tui.program.model import Failure
from jaxpr_tui.protocol.messages import Caught, Event, Finished, Lower, Output, Uses
from jaxpr_tui.view.effects import Effect, Interrupt, Load
from jaxpr_tui.view.input import keyboard
from jaxpr_tui.view.session import Session

_PATIENCE = 2.0  # Seconds for the process of a script that has ended to exit.


class SessionSource(Protocol):
    """What the UI plays: one session, or the slides of a talk."""

    @property
    def session(self) -> Session: ...

    def set_waker(self, wake: Callable[[], object]) -> None:
        """`wake` is called from any thread when `pump` has something to do."""

    def pump(self) -> list[Effect]:
        """Move things on, and return the effects that need the terminal."""

    def interrupt(self) -> list[Controller]:
        """Interrupt the scripts that still run undisturbed, and return who waits for each."""

    def close(self) -> None: ...


class Controller:
    def __init__(
        self, options: Options, caption: Caption | None = None, loader: Loader | None = None
    ) -> None:
        self.session = Session(options.job, options.opening, caption)
        self.loader = loader or Loader()
        self.on_output: Callable[[str], None] = self.session.shelf.log.add
        self.refusals: list[str] = []  # What the keys of the opening could not do.
        self.has_started = False
        self._watcher = Watcher() if options.watch else None
        self._read_at = time.time_ns()
        # The OLD of a diff loads beside the NEW, whose events wait until it has arrived.
        self._old_job, self._old_loader = options.old_job, Loader()
        self._old_failure: Failure | None = None
        self.session.shelf.old_target = options.old_job.target if options.old_job else ""

    def start(self) -> None:
        self.has_started, shelf = True, self.session.shelf
        shelf.started = time.monotonic()
        for loader, job in ((self._old_loader, self._old_job), (self.loader, shelf.pending)):
            if job:
                loader.load(job)

    def set_waker(self, wake: Callable[[], object]) -> None:
        self.loader.wake = self._old_loader.wake = wake

    def pump(self, wait: bool = False) -> list[Effect]:
        session, shelf = self.session, self.session.shelf
        for event in self._old_loader.events(wait):
            self._receive_old(event)
        for event in () if self._old_loader.is_busy else self.loader.events(wait):
            self._receive(event)
        job = shelf.pending or shelf.job
        if self._watcher and job and not session.is_leaving and self._watcher.has_changed():
            session.retrace(job, fresh=True)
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

    def _receive_old(self, event: Event) -> None:
        if isinstance(event, Output):
            self.on_output(event.text)
        elif isinstance(event, Caught):
            self.session.shelf.olds.append(event.program)
        elif isinstance(event, Finished):
            self._old_failure = event.failure
            self._old_loader.close()

    def _receive(self, event: Event) -> None:
        shelf = self.session.shelf
        if isinstance(event, Output):
            self.on_output(event.text)
        elif isinstance(event, Uses):
            if self._watcher:
                self._watcher.add(event.paths, self._read_at)
        elif isinstance(event, Finished) and shelf.pending:
            if event.failure and shelf.is_retracing:
                self.refusals.append(event.failure.message)
            elif self._old_failure and not shelf.is_retracing:
                event = event._replace(failure=self._old_failure)
            self.session.receive(event)
        elif shelf.olds or not (self._old_job and isinstance(event, Caught)):
            self.session.receive(event)

    def _take_effects(self) -> list[Effect]:
        effects, self.session.effects = self.session.effects, []
        for effect in effects:
            if isinstance(effect, Load):
                self._read_at = time.time_ns()
                self.loader.load(*effect)
            elif isinstance(effect, Lower):
                self.loader.lower(*effect)
            elif isinstance(effect, Interrupt):
                self.interrupt()
        return [effect for effect in effects if not isinstance(effect, (Load, Lower, Interrupt))]

    def interrupt(self) -> list[Controller]:
        if not self.loader.is_running_script or self.loader.was_stopped:
            return []
        self.loader.stop_script(signal.SIGINT)
        return [self]

    def finish(self) -> None:
        """Wait until every request is answered, and the opening has been played to its end."""
        self.pump()
        while self.loader.is_busy:
            self.pump(wait=True)

    def put_off(self) -> None:
        """Abandon the trace that is under way. `start` begins it again."""
        self._old_loader.close()
        self.loader.close()
        self.session.shelf.olds.clear()
        self.has_started = False

    def rest(self) -> None:
        """End the tracing process. A later request starts another."""
        self.loader.close()
        self.session.shelf.has_lost_process = True

    def close(self, patience: float | None = _PATIENCE) -> None:
        self._old_loader.close()
        self.loader.close(patience)
        for event in self.loader.events():  # What the process has printed on its way out.
            self._receive(event)
