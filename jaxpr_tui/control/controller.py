"""One session, connected to the loader that feeds it."""

from __future__ import annotations

import signal
import time
from collections.abc import Callable
from typing import Protocol

from jaxpr_tui.control.options import Options
from jaxpr_tui.loading.last_trace import LastTrace
from jaxpr_tui.loading.loader import Loader
from jaxpr_tui.loading.spares import Spares
from jaxpr_tui.loading.watch import FileWatcher
from jaxpr_tui.program.captions import Caption
from jaxpr_tui.program.model import Failure, Program, Recording
from jaxpr_tui.protocol.job import Job
from jaxpr_tui.protocol.messages import (
    Cancel,
    Caught,
    Event,
    Finished,
    Output,
    Pinned,
    Question,
    Remembered,
    Uses,
    with_event,
)
from jaxpr_tui.view.effects import Effect, Interrupt, Load
from jaxpr_tui.view.input import keyboard
from jaxpr_tui.view.loaded import LoadedPrograms
from jaxpr_tui.view.session import Session

_PATIENCE = 2.0  # Seconds for the process of a script that has ended to exit.


class SessionSource(Protocol):
    """What the UI plays: one session, or the slides of a talk."""

    @property
    def session(self) -> Session: ...

    def set_waker(self, wake: Callable[[], object]) -> None:
        """Let long work go to threads. `wake` is called from them when `pump` has work to do."""

    def use_spares(self, spares: Spares) -> None: ...

    def pump(self) -> list[Effect]:
        """Move things on, and return the effects that need the terminal."""

    def interrupt(self) -> list[Controller]:
        """Interrupt the scripts that still run undisturbed, and return who waits for each."""

    def close(self) -> None: ...


class Controller:
    """`failure` is for a slide whose command is wrong, and `caller` for the UI of `explore`."""

    def __init__(
        self,
        options: Options,
        caption: Caption | None = None,
        failure: Failure | None = None,
        caller: Loader | None = None,
    ) -> None:
        old_target = options.old_job.words()[0] if options.old_job else ""
        loaded = LoadedPrograms(options.job, old_target, failure)
        cannot_retrace = "Under explore(), the calling code does the tracing." if caller else ""
        self.session = Session(loaded, options.startup, caption, cannot_retrace)
        self.loader = caller or Loader()
        self.refusals: list[str] = []  # What the keys of --keys could not do.
        self.has_started = False
        self._on_output: Callable[[str], None] = loaded.log.add
        self._watcher = FileWatcher() if options.watch else None
        self._read_at = time.time_ns()
        self._spares: Spares | None = None
        self._last_trace: LastTrace | None = None
        # The OLD of a diff has gone before the NEW starts, since a TPU admits one process.
        self._old_job, self._old_loader, self._old = options.old_job, Loader(), Recording()

    def use_spares(self, spares: Spares) -> None:
        """Only with a user at the keys is another trace to be expected."""
        self._spares = spares
        self.loader.use_spares(spares)

    def use_last_trace(self) -> None:
        """Only for the screen: nothing that prints or judges may see an old program."""
        job = self.session.loaded.job
        if job and job.target and not self._old_job:
            self._last_trace = LastTrace(job)

    def start(self) -> None:
        self.has_started, loaded = True, self.session.loaded
        loaded.restart_clock()
        if self._old_job:
            self._old = Recording()
            self._old_loader.load(self._old_job)
        else:
            self._load_new()
        if self._last_trace:
            self._last_trace.begin_reading()

    def _load_new(self) -> None:
        if loading := self.session.loaded.loading:
            self.loader.load(loading.job)

    def set_waker(self, wake: Callable[[], object]) -> None:
        self.loader.set_waker(wake)
        self._old_loader.set_waker(wake)
        self.session.tasks.use_threads(wake)
        if self._last_trace:
            self._last_trace.set_waker(wake)
        if self._watcher:
            self._watcher.set_waker(wake)

    def send_output_to(self, write: Callable[[str], None]) -> None:
        self._on_output = write

    def pump(self, wait: bool = False, is_shown: bool = True) -> list[Effect]:
        session, loaded = self.session, self.session.loaded
        for event in self._old_loader.events(wait):
            self._receive_old(event)
        for event in () if self._old_loader.is_busy else self.loader.events(wait):
            self._receive(event)
        if self._last_trace and (program := self._last_trace.take()):
            session.receive(Remembered(program))
        job = loaded.loading.job if loaded.loading else loaded.job
        if self._watcher and job and not session.is_leaving and self._watcher.has_changed():
            session.retrace(job, fresh=True)
        session.advance()
        others = self._take_effects()
        while key := session.next_pending_key():
            self._press_pending(key)
            others += self._take_effects()
        if is_shown and job and loaded.program and not (loaded.loading or session.tasks.tags):
            self._while_idle(job, loaded.program)
        return others

    def _while_idle(self, job: Job, program: Program) -> None:
        if self._spares and not self.loader.is_busy:
            self._spares.prepare(job)
        if self._last_trace and not self.session.loaded.failure:
            self._last_trace.keep(job, program, self._read_at)

    def _press_pending(self, key: str) -> None:
        keyboard.press(self.session, key)
        workspace = self.session.workspace
        prompt, last_key = workspace.prompt, workspace.last_key
        failure = prompt.failure if prompt and key == "enter" else workspace.message
        if isinstance(failure, Failure):
            self.refusals.append(f"The key {key} was refused: {failure.message}")
        elif last_key and last_key[1] == keyboard.UNBOUND and not prompt:
            self.refusals.append(f"The key {key} does nothing.")
        workspace.note_key(None)

    def _receive_old(self, event: Event) -> None:
        if isinstance(event, Output):
            self._on_output(event.text)
        elif isinstance(event, Pinned):
            self.session.loaded.pin_old(event.job)
        self._old = with_event(self._old, event)
        if isinstance(event, Finished):
            self.session.loaded.set_olds(self._old.programs)
            self._old_loader.close()
            self._load_new()

    def _receive(self, event: Event) -> None:
        loaded = self.session.loaded
        if isinstance(event, Output):
            self._on_output(event.text)
        elif isinstance(event, Uses):
            if self._watcher:
                self._watcher.add(event.paths, self._read_at)
            if self._last_trace:
                self._last_trace.note_files(event.paths)
        elif isinstance(event, Finished) and loaded.is_retracing:
            if event.failure:
                self.refusals.append(event.failure.message)
            self.session.receive(event)
        elif isinstance(event, Finished):
            self.session.receive(Finished(self._old.failure or event.failure))
        elif loaded.olds or not (self._old_job and isinstance(event, Caught)):
            self.session.receive(event)

    def _take_effects(self) -> list[Effect]:
        """Perform those that concern the tracing process, and return the rest."""
        others: list[Effect] = []
        for effect in self.session.take_effects():
            if isinstance(effect, Load):
                self._read_at = time.time_ns()
                if not self._old_loader.is_busy:  # Otherwise it is loaded once the OLD has been.
                    self.loader.load(*effect)
            elif isinstance(effect, Question):
                if effect.earlier and not self.loader.is_busy:
                    self.session.loaded.lose_process()
                self.loader.ask(effect)
            elif isinstance(effect, Cancel):
                self.loader.cancel(effect.id)
            elif isinstance(effect, Interrupt):
                self.interrupt()
            else:
                others.append(effect)
        return others

    def interrupt(self) -> list[Controller]:
        if not self.loader.is_running_script or self.loader.was_stopped:
            return []
        self.loader.stop_script(signal.SIGINT)
        return [self]

    def finish(self) -> None:
        """Wait until every request is answered, and the keys of --keys have all been pressed."""
        self.pump()
        while self.loader.is_busy or self._old_loader.is_busy:
            self.pump(wait=True)

    def put_off(self) -> None:
        """Abandon the trace that is under way. `start` begins it again."""
        self._old_loader.close()
        self.loader.close()
        self.has_started = False

    def stop_child(self) -> None:
        """A later request starts another."""
        self.loader.close()
        self.session.loaded.lose_process()

    def close(self, patience: float | None = _PATIENCE) -> None:
        self._old_loader.close()
        self.loader.close(patience)
        if self._last_trace:
            self._last_trace.close()
        if self._watcher:
            self._watcher.close()
        for event in self.loader.events():  # What the process has printed on its way out.
            self._receive(event)
