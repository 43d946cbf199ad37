"""One run of a script: its programs as they are caught, and its end."""

from __future__ import annotations

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING, Any, NoReturn, Protocol

from jaxpr_tui.program.errors import UserError, crash_report
from jaxpr_tui.program.model import Coverage, Failure
from jaxpr_tui.program.text import counted
from jaxpr_tui.protocol.job import Job
from jaxpr_tui.protocol.messages import (
    Caught,
    Covered,
    Notice,
    Output,
    Skipped,
    Stage,
    StoppedAt,
    TraceProgress,
    Used,
)
from jaxpr_tui.protocol.outbox import Outbox
from jaxpr_tui.tracing.jax_compat import hooks, ranks, self_checks
from jaxpr_tui.tracing.scripts import interrupting, shutdown
from jaxpr_tui.tracing.scripts.processes import OtherProcesses
from jaxpr_tui.tracing.scripts.starting import run_script
from jaxpr_tui.tracing.scripts.together import Together
from jaxpr_tui.tracing.user_code import importing
from jaxpr_tui.tracing.user_code.failures import failure_of

if TYPE_CHECKING:
    from jaxpr_tui.tracing.convert.traced_jaxpr import TracedJaxpr
    from jaxpr_tui.tracing.kept.keeping import RealCall
    from jaxpr_tui.tracing.kept.kept_trace import KeptTrace
    from jaxpr_tui.tracing.kept.watched_calls import CallWatcher
    from jaxpr_tui.tracing.scripts.catching import Catcher
    from jaxpr_tui.tracing.scripts.following import Follower, NextCall
    from jaxpr_tui.tracing.scripts.metering import Meter

_MOST_NOTICES = 20


class CallExaminer(Protocol):
    def examine(self, index: int, kept: KeptTrace) -> str: ...

    def answer_planned(self, index: int, kept: KeptTrace) -> None: ...

    def at_call(self, index: int, kept: KeptTrace, call: NextCall) -> list[CallWatcher]: ...


class ScriptRun:
    """`stop` takes over the thread that reaches the function of --stop-at, and never returns."""

    def __init__(
        self,
        job: Job,
        outbox: Outbox,
        stop: Callable[[Failure | None], NoReturn],
        examiner: CallExaminer | None = None,
    ) -> None:
        assert job.script is not None
        script, self._title = job.script, job.title
        self.kept: list[KeptTrace] = []
        self._examiner, self._examining = examiner, threading.Lock()
        self._script, self._outbox, self._stop = script, outbox, stop
        self._wanted, _, occurrence = (script.stop_at or "").partition("#")
        self._occurrence = int(occurrence or 1)
        self._names: list[str] = []
        self._notices: set[str] = set()
        self._last_failure: Failure | None = None
        self._hooks = ExitStack()
        self._catcher: Catcher | None = None
        self._follower: Follower | None = None
        self._processes = OtherProcesses()
        self._missed: list[str] = []
        self._meter: Meter | None = None
        self._is_called_off = False
        self._together = Together(
            script, outbox.send, self.kept, self._answer_planned, self._call_off, self._end
        )

    def run(self) -> Failure | None:
        # A command that is started in the background passes on that it ignores interrupts.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with self.watching():
            failure = self._run_to_its_end()
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        self._send_coverage(has_ended=failure is None)
        return failure or self._nothing_caught()

    @contextmanager
    def watching(self) -> Iterator[None]:
        with self._hooks, self._processes.noticing():
            importing.after_jax(self._start_catching)
            yield

    def _send_coverage(self, has_ended: bool = False) -> None:
        missed = tuple(
            filter(None, [*self._missed, *_unproven("programs"), self._processes.reason()])
        )
        eager = tuple(filter(None, self._catcher.eager_gradients)) if self._catcher else ()
        coverage, script = (
            Coverage(missed, eager_gradients=eager, is_called_off=self._is_called_off),
            self._script,
        )
        if has_ended and (script.stop_at_nan or script.seeks_nan):
            calls = self._follower.checked_calls if self._follower else 0
            coverage = coverage._replace(checked_calls=calls, unchecked=self.unchecked())
        self._outbox.send(Covered(coverage))
        if script.stop_at_nan and coverage.checked_calls is not None and self._has_traced_wanted:
            for text in _without_nan(coverage, script.stop_at or "jitted functions"):
                self._outbox.send(Notice(text))

    @property
    def _has_traced_wanted(self) -> bool:
        return not self._script.stop_at or self._wanted in self._names

    def unchecked(self) -> tuple[str, ...]:
        """With --stop-at, all that is claimed is of that function in this process."""
        reasons = [*self._missed, *_unproven("programs"), *_unproven("calls")]
        if self._follower:
            reasons += self._follower.unchecked()
        if not self._script.stop_at:
            reasons.append(self._processes.reason())
        return tuple(filter(None, reasons))

    def _run_to_its_end(self) -> Failure | None:
        failure, process = None, os.getpid()
        try:
            self._outbox.send(Stage("Running the script"))
            run_script(self._script)
        except BaseException as error:
            hooks.drop_own_frames(error)
            shutdown.leave_if_forked(process, error)
            failure = self._failure_of(error)
        self._together.has_failed = failure is not None
        shutdown.leave_if_forked(process, None)
        for step in (
            shutdown.wait_for_threads,
            shutdown.run_exit_handlers,
            self._stop_reporting,
            shutdown.halt_other_threads,
            self._hold_bodies,
            shutdown.release_objects,
        ):
            with suppress(KeyboardInterrupt):  # As in Python, it only cuts that step short.
                step()
        return failure

    def _failure_of(self, error: BaseException) -> Failure | None:
        if isinstance(error, SystemExit) and error.code in (None, 0):
            return None
        failure = failure_of(error, "The script")
        if sys.excepthook is not sys.__excepthook__ and not isinstance(
            error, (SystemExit, UserError)
        ):
            with suppress(BaseException):  # The script's own hook, whose failure changes nothing.
                sys.excepthook(type(error), error, error.__traceback__)
        # The trace that failed knows lines that the traceback has lost.
        last = self._last_failure
        if last and _is_same_fault(last, failure):
            failure = failure_of(error, "The script", last.frames)
            failure = failure._replace(hint=last.hint or failure.hint)
        return failure

    def _stop_reporting(self) -> None:
        if self._catcher:  # A daemon thread may be in the middle of a trace.
            self._catcher.progress.stop()
        if self._meter:
            self._meter.stop()
        if self._follower:
            self._follower.checks.stop()

    def _hold_bodies(self) -> None:
        for kept in self.kept:
            kept.hold()

    def _nothing_caught(self) -> Failure | None:
        names = ", ".join(dict.fromkeys(self._names))
        if self._script.stops_at_a_call and self._has_traced_wanted:
            return self._follower.never_stopped() if self._follower else None
        if self._script.stop_at:
            traced = f"It traced: {names}." if names else "It traced nothing."
            return Failure(f"The script ended before it traced {self._script.stop_at}.", traced)
        if not names and (hooks.notices() or self_checks.notices() or self._notices):
            return Failure("No program was caught.")
        return None

    def _start_catching(self) -> None:
        try:
            from jaxpr_tui.tracing.recording.tracers import Recorder
            from jaxpr_tui.tracing.scripts.catching import Catcher

            self._recorder = Recorder()
            self._catcher = Catcher(self._recorder, self, self._wanted)
            self._hooks.enter_context(self._catcher.catching())
            self._watch_calls(self._catcher)
            self._hooks.enter_context(self._together.watching())
        except Exception as fault:  # This is inside the script's `import jax`.
            self.on_miss(f"Nothing will be caught, and the script goes on.\n{crash_report(fault)}")

    def _watch_calls(self, catcher: Catcher) -> None:
        from jaxpr_tui.tracing.recording.ahead_of_time import watching_compiled
        from jaxpr_tui.tracing.recording.jit_calls import watching
        from jaxpr_tui.tracing.scripts.following import Follower
        from jaxpr_tui.tracing.scripts.metering import Meter

        follower = self._follower = Follower(self._script, catcher, self)
        meter = self._meter = Meter(catcher, follower, lambda *news: self._outbox.send(Used(*news)))
        for hooked in (watching(meter), watching_compiled(meter), follower.taping.listening()):
            self._hooks.enter_context(hooked)

    # What the follower tells

    def keep_call(self, index: int, call: RealCall) -> None:
        self.kept[index].call = call

    def examine(self, index: int, call: RealCall | None = None) -> None:
        if reason := self._examined(index, call):
            self.on_notice(f"The script has been ended. {reason}")
            self._end(None, index)

    def _examined(self, index: int, call: RealCall | None) -> str:
        if self._examiner is None or not self._script.asks:
            return ""
        kept = self.kept[index]
        is_joint = kept.spans_processes and self.acts_as_one()
        with self._examining, ranks.in_step() if is_joint else nullcontext():
            before, kept.call = kept.call, call or kept.call
            reason = ""
            try:
                reason = self._examiner.examine(index, kept)
            finally:
                if not reason:  # The script goes on, and we hold no argument past its call.
                    kept.call = before
        return reason

    def _answer_planned(self, index: int, kept: KeptTrace) -> None:
        if self._examiner:
            with self._examining, ranks.in_step():
                self._examiner.answer_planned(index, kept)

    def acts_as_one(self) -> bool:
        return self._together.may_act_as_one()

    def watch_call(self, index: int, call: NextCall) -> list[CallWatcher]:
        if self._examiner is None:
            return []
        with self._examining:
            return self._examiner.at_call(index, self.kept[index], call)

    def stop_at_call(self, traced: TracedJaxpr, index: int | None, call: RealCall) -> NoReturn:
        try:
            if index is None:
                self._list(traced, {}, is_last=True)
                index = len(self.kept) - 1
        except Exception as fault:
            self._end(_unopened(traced, fault))
        self.keep_call(index, call)
        self._outbox.send(StoppedAt(index, call.number, call.gave_nan))
        self._examined(index, None)
        for text in self._follower.checks.reasons() if self._follower and call.gave_nan else ():
            self.on_notice(f"Before this call: {text}")
        self._end(None, index, call.gave_nan)

    def _call_off(self, rank: int) -> NoReturn:
        self._is_called_off = True
        self.on_miss(f"The script was ended, since rank {rank} has stopped.")
        self._end(None)

    def _end(
        self, failure: Failure | None, index: int | None = None, is_of_nan: bool = False
    ) -> NoReturn:
        """Never returning is the one way to stop that the script cannot catch."""
        assert self._catcher is not None
        self._together.begin_to_end()
        self._catcher.stop()
        self._stop_reporting()
        self._send_coverage()
        if (
            not self._is_called_off
        ):  # Otherwise the main thread may be in the middle of a checkpoint.
            shutdown.halt_other_threads(only_main=True)
        is_main = threading.current_thread() is threading.main_thread()
        if is_main:  # An interrupt cuts the waiting short, and must not reach the script.
            signal.signal(signal.SIGINT, lambda *_: interrupting.stop_waiting())
        interrupting.finish_callbacks()
        interrupting.flush_files(is_last=False)
        interrupting.let_threads_finish(self._tell_waiting, self.on_notice, self._is_called_off)
        if is_main:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
        shutdown.halt_other_threads()
        interrupting.flush_files(is_last=True)
        self._hold_bodies()
        self._together.stop_at(index, is_of_nan)
        self._stop(failure)

    def _tell_waiting(self, text: str) -> None:
        self._outbox.send(Stage(text))
        self._outbox.send(Output(f"jaxpr-tui: {text}.\n"))

    # What the catcher tells

    def on_program(self, traced: TracedJaxpr, fields: dict[str, Any]) -> None:
        name = traced.trace.name
        is_wanted = name == self._wanted and self._names.count(name) + 1 == self._occurrence
        is_wanted = is_wanted and not self._script.stops_at_a_call
        try:
            failure = self._list(traced, fields, is_last=is_wanted)
        except Exception as fault:
            if not is_wanted:
                raise
            failure = _unopened(traced, fault)
        if is_wanted:
            self._end(failure, None if failure else len(self.kept) - 1)

    def _list(self, traced: TracedJaxpr, fields: dict[str, Any], is_last: bool) -> Failure | None:
        from jaxpr_tui.tracing.convert.converter import convert
        from jaxpr_tui.tracing.kept.kept_trace import KeptTrace

        program, bodies = convert(traced, self._recorder)
        rule_calls = self._recorder.rule_calls.within(bodies)
        kept = KeptTrace(
            program, traced, bodies, is_last, rule_calls, will_run=self._script.will_run
        )
        event = Caught(kept.program._replace(title=self._title, **fields))
        self.kept.append(kept)
        try:
            self._outbox.send(event)
        except Exception:
            self.kept.pop()
            raise
        if self._follower:
            self._follower.note_program(len(self.kept) - 1, program)
        if self._meter and not program.failure:
            self._meter.open_account(len(self.kept) - 1, program, traced.seconds)
        self._names.append(program.name)
        self._last_failure = program.failure
        return program.failure

    def on_skip(self, hidden: int, omitted: int) -> None:
        self._outbox.send(Skipped(hidden, omitted))

    def on_progress(self, progress: TraceProgress) -> None:
        self._outbox.send(progress)

    def on_jax(self) -> None:
        self._processes.note_jax()

    def on_miss(self, text: str) -> None:
        what = text.partition("\n")[0].replace(", and the script goes on", "")
        if what not in self._missed and len(self._missed) < _MOST_NOTICES:
            self._missed.append(what)
            self._send_coverage()
        self.on_notice(text)

    def on_notice(self, text: str) -> None:
        if text not in self._notices and len(self._notices) < _MOST_NOTICES:
            self._notices.add(text)
            self._outbox.send(Notice(text))


def _unproven(what: str) -> list[str]:
    if f"the {what} of a script" not in self_checks.of_recording():
        return []
    return [f"This JAX has changed, so the script's {what} could not be watched."]


def _without_nan(coverage: Coverage, whose: str) -> list[str]:
    calls = f"{counted(coverage.checked_calls or 0, 'call')} of {whose}"
    if not coverage.unchecked:
        return [f"No NaN came: the script ended after {calls}."]
    return [f"The script ended after {calls}, and none of those gave a NaN.", *coverage.unchecked]


def _unopened(traced: TracedJaxpr, fault: Exception) -> Failure:
    reason = fault.failure if isinstance(fault, UserError) else Failure(crash_report(fault))
    return reason._replace(message=f"{traced.trace.name} cannot be opened. {reason.message}")


def _is_same_fault(of_trace: Failure, of_script: Failure) -> bool:
    causes = [f.message.partition(" failed: ")[2].partition("\n")[0] for f in (of_trace, of_script)]
    return causes[0] == causes[1] or (of_trace.hint != "" and of_trace.hint == of_script.hint)
