"""The tracing process: it answers requests until the UI closes the pipe."""

from __future__ import annotations

import gc
import os
import shlex
import sys
import threading
from contextlib import ExitStack
from typing import IO, TYPE_CHECKING, Any, NoReturn

from jaxpr_tui.program import messages
from jaxpr_tui.program.errors import UserError, crash_report, describe
from jaxpr_tui.program.messages import (
    Caught,
    Finished,
    Job,
    Lower,
    Lowered,
    Prepare,
    Skipped,
    Stage,
)
from jaxpr_tui.program.model import Failure, Program
from jaxpr_tui.tracing import importing, places
from jaxpr_tui.tracing.failures import running_user_code
from jaxpr_tui.tracing.internals import hooks
from jaxpr_tui.tracing.script import run_script

if TYPE_CHECKING:
    from jaxpr_tui.tracing.internals.tracers import Recorder
    from jaxpr_tui.tracing.subject import Subject

_KEPT_JOBS = 32


class Server:
    """Whatever needs JAX is imported late, so that the user's module configures it first."""

    def __init__(self, requests: IO[bytes], events: IO[bytes]) -> None:
        self._requests, self._events = requests, events
        self._sending = threading.Lock()
        self._process = os.getpid()
        self._traced: dict[Job, list[tuple[Subject, list[Any]]]] = {}
        self._after_jax: Any = lambda: None
        self._hooks = ExitStack()

    def send(self, event: messages.Event) -> None:
        if os.getpid() == self._process:  # A script's forked workers inherit the hooks.
            with self._sending:
                messages.send(self._events, event)

    def main(self) -> None:
        importing.watch_imports(lambda: self._after_jax())
        self.serve()

    def serve(self) -> None:
        try:
            while request := messages.receive(self._requests):
                if isinstance(request, Lower):
                    self._lower(request)
                elif isinstance(request, Prepare):
                    self._trace(request.job, quiet=True)
                    self.send(Finished())
                elif isinstance(request, Job):
                    self._finish(self._run(request) if request.is_script else self._trace(request))
        except BrokenPipeError:
            return
        except Exception as error:
            self._crash(error)

    def _crash(self, error: Exception) -> NoReturn:
        self.send(Finished(Failure(crash_report(error))))
        os._exit(1)

    def _finish(self, failure: Failure | None) -> None:
        used = {*places.loaded_text, *(frame.path for frame in (failure.frames if failure else ()))}
        if failure and hooks.notices():
            failure = failure._replace(hint="\n".join([failure.hint, *hooks.notices()]).strip())
        self.send(Finished(failure, tuple(sorted(used))))

    def keep(self, job: Job, subject: Subject, recorder: Recorder) -> Program:
        """Convert a subject, and keep its jaxprs for a later request to lower them."""
        from jaxpr_tui.tracing.convert import convert

        program, bodies = convert(subject, recorder)
        if subject.error:  # Its traceback holds every local of the failed trace.
            subject = subject._replace(error=RuntimeError())
        self._traced.setdefault(job, []).append((subject, bodies))
        if len(self._traced) > _KEPT_JOBS:
            del self._traced[next(iter(self._traced))]
        return program._replace(title=shlex.join(job.words()))

    def _trace(self, job: Job, quiet: bool = False) -> Failure | None:
        def stage(text: str) -> None:
            if not quiet:
                self.send(Stage(text))

        # Tracing makes many objects and frees few, and collections would take a fifth of its time.
        gc.disable()
        try:
            stage("Importing the target")
            module, expression = importing.load(job.target)
            with running_user_code("Importing JAX"):
                import jax  # noqa: F401
            from jaxpr_tui.tracing.internals.tracers import Recorder
            from jaxpr_tui.tracing.target import trace_target, with_next_step

            recorder = Recorder()
            subject, assumed = trace_target(job, module, expression, recorder, stage)
            stage("Reading the jaxpr")
            self._traced.pop(job, None)
            program = self.keep(job, subject, recorder)
        except UserError as error:
            return error.failure
        failure = program.failure and with_next_step(program.failure, job, assumed)
        if not quiet:
            self.send(Caught(program._replace(assumed=assumed, failure=failure)))
        return failure

    def _run(self, job: Job) -> Failure | None:
        wanted, _, occurrence = (job.stop_at or "").partition("#")
        names: list[str] = []

        def start_catching() -> None:
            from jaxpr_tui.tracing.catching import Catcher
            from jaxpr_tui.tracing.internals.tracers import Recorder

            def on_program(subject: Subject, fields: dict[str, Any]) -> bool:
                try:
                    program = self.keep(job, subject, recorder)
                except UserError as error:
                    print(f"{subject.trace.name}:", *describe(error.failure), file=sys.stderr)
                    return False
                except Exception as error:  # The script must not see, or swallow, a fault of ours.
                    self._crash(error)
                self.send(Caught(program._replace(**fields)))
                names.append(program.name)
                if job.stop_at and names.count(wanted) == int(occurrence or 1):
                    # Never returning is the one way to stop that the script cannot catch.
                    self._finish(program.failure)
                    self.serve()
                    os._exit(0)
                return True

            recorder = Recorder()
            catcher = Catcher(recorder, on_program, lambda *n: self.send(Skipped(*n)), wanted)
            self._hooks.enter_context(catcher.catching())

        self._after_jax = start_catching
        if "jax" in sys.modules:
            start_catching()
        self.send(Stage("Running the script"))
        with self._hooks:
            failure = run_script(job)
        if os.getpid() != self._process:
            os._exit(1 if failure else 0)
        return failure or _nothing_caught(job, names)

    def _lower(self, request: Lower) -> None:
        if request.job not in self._traced and not request.job.is_script:
            self._trace(request.job, quiet=True)
        from jaxpr_tui.tracing import lowering

        traced = self._traced.get(request.job, [])
        if request.program < len(traced):
            result = lowering.lower(*traced[request.program])
        else:
            result = lowering.unavailable("The process that traced this program has ended.")
        self.send(Lowered(request.program, result))
        self.send(Finished())


def _nothing_caught(job: Job, names: list[str]) -> Failure | None:
    if job.stop_at:
        traced = f"It traced: {', '.join(dict.fromkeys(names))}." if names else "It traced nothing."
        return Failure(f"The script ended before it traced {job.stop_at}.", traced)
    return Failure("No program was caught.") if hooks.notices() and not names else None
