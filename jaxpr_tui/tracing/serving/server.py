"""The tracing process: it answers requests until the UI closes the pipe."""

from __future__ import annotations

import os
from contextlib import nullcontext
from typing import IO, TYPE_CHECKING, NoReturn

from jaxpr_tui.program import attachments
from jaxpr_tui.program.errors import UserError, crash_report, describe
from jaxpr_tui.program.model import Failure, Program
from jaxpr_tui.protocol import messages
from jaxpr_tui.protocol.job import Job
from jaxpr_tui.protocol.messages import (
    Answer,
    Cancel,
    Caught,
    Finished,
    Imported,
    Pinned,
    Preload,
    Prepare,
    Question,
    Stage,
    Unfit,
    Uses,
)
from jaxpr_tui.protocol.outbox import Outbox
from jaxpr_tui.tracing.jax_compat import hooks, self_checks
from jaxpr_tui.tracing.python import used_files
from jaxpr_tui.tracing.python.progress import TraceSampler
from jaxpr_tui.tracing.scripts.running import ScriptRun
from jaxpr_tui.tracing.serving import gpu_process, pinning
from jaxpr_tui.tracing.serving.examining import Examiner
from jaxpr_tui.tracing.serving.import_log import ImportLog
from jaxpr_tui.tracing.serving.preloading import Preloaded
from jaxpr_tui.tracing.serving.questions import Questions
from jaxpr_tui.tracing.user_code import collector, importing
from jaxpr_tui.tracing.user_code.failures import running_user_code

if TYPE_CHECKING:
    from jaxpr_tui.tracing.convert.traced_jaxpr import TracedJaxpr
    from jaxpr_tui.tracing.kept.kept_trace import KeptTrace
    from jaxpr_tui.tracing.recording.tracers import Recorder

_KEPT_JOBS = 32


class Server:
    """Whatever needs JAX is imported late, so that the user's module configures it first."""

    def __init__(self, requests: IO[bytes], events: IO[bytes]) -> None:
        self._requests, self._outbox = requests, Outbox(events)
        self.send = self._outbox.send
        self._traced: dict[Job, list[KeptTrace]] = {}
        self._offered: dict[Job, Program] = {}
        self._questions = Questions(self.send)
        self._imports, self._preloaded = ImportLog(), Preloaded(self._give_way)

    def main(self) -> None:
        used_files.listeners.append(lambda paths: self.send(Uses(paths)))
        importing.watch_imports()
        gpu_process.prepare()
        self.serve()

    def serve(self) -> None:
        process = os.getpid()
        try:
            while request := messages.receive(self._requests):
                if isinstance(request, Question):
                    self._ask(request)
                elif isinstance(request, Cancel):
                    self._questions.cancel(request.id)
                elif isinstance(request, Preload):
                    self._preloaded.load(request.imports, self._imports)
                elif isinstance(request, Prepare):
                    self._questions.wait()
                    self._trace(request.job, quiet=True)
                    self.send(Finished())
                elif isinstance(request, Job):
                    self._questions.wait()
                    self._finish(self._load(request))
        except Exception as error:
            if os.getpid() != process:  # It is the error of a copy that the script has forked.
                raise
            self.send(Finished(Failure(crash_report(error))))
            os._exit(1)

    def _give_way(self, event: Unfit) -> NoReturn:
        """At once, so that no handler of the user's goes on with the wrong libraries."""
        self.send(event)
        os._exit(0)

    def offer(self, job: Job, kept: KeptTrace) -> None:
        """Answer `job` with a trace that this process has made already."""
        self._traced[job], self._offered[job] = [kept], kept.program._replace(title=job.title)

    def _load(self, job: Job) -> Failure | None:
        if program := self._offered.get(job):
            self.send(Caught(program))
            return program.failure
        if job.gpu and (failure := gpu_process.obstacle()):
            return failure
        return self._run(job) if job.script else self._trace(job)

    def _finish(self, failure: Failure | None) -> None:
        if failure:
            used_files.note(*(frame.path for frame in failure.frames))
        if failure and (notices := [*self_checks.notices(), *hooks.notices()]):
            failure = failure._replace(hint="\n".join([failure.hint, *notices]).strip())
        self.send(Finished(failure))

    def _keep(self, job: Job, traced: TracedJaxpr, recorder: Recorder) -> Program:
        """Convert a trace, and keep its jaxprs for later questions."""
        from jaxpr_tui.tracing.convert.converter import convert
        from jaxpr_tui.tracing.kept.kept_trace import KeptTrace

        program, bodies = convert(traced, recorder)
        if not program.failure:
            pinning.check(job, program)
        self._traced.pop(job, None)
        rule_calls = recorder.rule_calls.within(bodies)
        kept = KeptTrace(program, traced, bodies, True, rule_calls, is_replaceable=True)
        self._traced[job] = [kept]
        if len(self._traced) > _KEPT_JOBS:
            del self._traced[next(iter(self._traced))]
        return kept.program._replace(title=job.title)

    @collector.tuned_for_tracing()
    def _trace(self, job: Job, quiet: bool = False) -> Failure | None:
        def stage(text: str) -> None:
            if not quiet:
                self.send(Stage(text))

        target = job.target
        assert target is not None
        try:
            stage("Importing the target")
            importing.pinned_text.update(target.texts)
            self._preloaded.check_files()
            self._imports.start()
            module, expression = importing.load(target.target, target.checkouts)
            with running_user_code("Importing JAX"):
                import jax  # noqa: F401
            from jaxpr_tui.tracing.recording.tracers import Recorder
            from jaxpr_tui.tracing.target.resolving import trace_target, with_next_step

            recorder = Recorder()
            progress = TraceSampler(self.send, recorder.staging_traces.count_equations)
            with nullcontext() if quiet else progress.reporting():
                traced, assumed = trace_target(job, module, expression, recorder, stage)
            stage("Reading the jaxpr")
            with collector.paused():
                program = self._keep(job, traced, recorder)
                failure = program.failure and with_next_step(program.failure, job, assumed)
                if not failure:
                    self._preloaded.finish()
                    self.send(Imported(self._imports.stop()))
                if not quiet:
                    self.send(Caught(program._replace(assumed=assumed, failure=failure)))
                    self.send(Pinned(pinning.pinned(job, program)))
        except UserError as error:
            self._preloaded.check_shadows()
            return error.failure
        return failure

    def _run(self, job: Job) -> Failure | None:
        def stop(failure: Failure | None) -> NoReturn:
            try:
                self._finish(failure)
                self.serve()
            finally:
                os._exit(0)

        run = ScriptRun(job, self._outbox, stop, Examiner(job, self.send))
        self._traced[job] = run.kept
        return run.run()

    def _ask(self, question: Question) -> None:
        """A target that this process has not kept is traced again. A script is never run again."""
        job = question.job
        if job not in self._traced and job.target:
            self._questions.wait()
            if failure := self._trace(job, quiet=True):
                refusal = attachments.failed(question.kind, "\n".join(describe(failure)))
                self.send(Answer(question.id, refusal))
                return
        traces = self._traced.get(job, [])
        kept = traces[question.program] if question.program < len(traces) else None
        self._questions.start(question, kept)
