"""Choosing, among all that a running script traces, the programs worth listing."""

from __future__ import annotations

import os
import sys
import threading
import time
import traceback
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, Protocol

from jaxpr_tui.program.errors import UserError, crash_report, describe, short_path
from jaxpr_tui.program.limits import MAX_PROGRAMS, MAX_TRACES_PER_FUNCTION
from jaxpr_tui.protocol.messages import TraceProgress
from jaxpr_tui.tracing.convert.sources import has_user_frame
from jaxpr_tui.tracing.convert.traced_jaxpr import TracedJaxpr, of_error, of_jit, strings_near
from jaxpr_tui.tracing.jax_compat import jaxprs, open_traces, private_names, tracebacks
from jaxpr_tui.tracing.libraries import adapters
from jaxpr_tui.tracing.python import code_owners, own_work
from jaxpr_tui.tracing.python.progress import TraceSampler
from jaxpr_tui.tracing.recording import jit_callers, partial, refusals
from jaxpr_tui.tracing.recording.jits import JitCall, Statics
from jaxpr_tui.tracing.recording.observing import Attempt, observing
from jaxpr_tui.tracing.recording.tracers import Recorder
from jaxpr_tui.tracing.scripts import retraces

_MOST_LINES = 50
_UNKNOWN_REASON = "the reason is not known, since its arguments could not be described"


class Listener(Protocol):
    """What a `Catcher` tells of its findings."""

    def on_program(self, traced: TracedJaxpr, fields: dict[str, Any]) -> None:
        """`fields` are for its `Program`. It raises if the program cannot be listed."""

    def on_skip(self, hidden: int, omitted: int) -> None: ...

    def on_miss(self, text: str) -> None:
        """Something has escaped notice. The first line of `text` says what."""

    def on_jax(self) -> None:
        """JAX is at work, perhaps in a fork."""

    def on_progress(self, progress: TraceProgress) -> None:
        """It is called from a thread of its own."""


@dataclass
class _Function:
    """A function of the script, with the traces of it that have been listed."""

    first: int  # The position of its first trace among the programs.
    instance: Callable[[], Any]  # A weak reference to the object that was traced first.
    traces: int = 0
    signatures: list[retraces.Signature] = field(default_factory=list)


class _Watch(threading.local):
    """The outermost trace that a thread is making."""

    hooks: ExitStack | None = None
    started = 0.0


class Catcher:
    """It observes a script's traces. Whatever goes wrong here becomes a notice."""

    def __init__(self, recorder: Recorder, listener: Listener, wanted: str | None) -> None:
        self.hidden = self.omitted = self.listed = 0
        self.has_seen_old_pmap = False
        self.eager_gradients: dict[str, None] = {}  # The lines, in their order.
        self._recorder, self._listener, self._wanted = recorder, listener, wanted
        self._functions: dict[tuple[str, ...], _Function] = {}
        self._seen: weakref.WeakSet[Any] = weakref.WeakSet()
        # The jaxprs that are the user's, each with its position if it has been listed.
        self._positions: weakref.WeakKeyDictionary[Any, int | None] = weakref.WeakKeyDictionary()
        self._watch = _Watch()
        self._lock = threading.RLock()
        self._process = os.getpid()
        self._is_stopped = False
        self.progress = TraceSampler(listener.on_progress, recorder.staging_traces.count_equations)

    @contextmanager
    def catching(self) -> Iterator[None]:
        with self._recorder.recording(), observing(self), partial.before_filtering(self._look):
            yield

    def stop(self) -> None:
        """Observe nothing more, in any thread, though the hooks are still in place."""
        self._is_stopped = True
        self._recorder.stop()
        self.progress.stop()

    @property
    def is_stopped(self) -> bool:
        return self._is_stopped

    def is_users(self, jaxpr: Any) -> bool:
        return jaxpr in self._positions and not self._is_stopped and os.getpid() == self._process

    def index_of(self, jaxpr: Any) -> int | None:
        return self._positions.get(jaxpr)

    @contextmanager
    def looking_away(self) -> Iterator[None]:
        """For work of our own, which is no program of the script."""
        before, self._watch.hooks = self._watch.hooks, ExitStack()
        try:
            yield
        finally:
            self._watch.hooks = before

    def _should_observe(self) -> bool:
        """Only an outermost trace is a program."""
        if self._is_stopped or self._watch.hooks is not None or own_work.is_ours():
            return False
        if os.getpid() != self._process:  # A script's forked workers inherit the hooks.
            self._listener.on_jax()
            return False
        return not open_traces.is_staging()

    def begin(self, attempt: Attempt) -> bool:
        if not self._should_observe():
            return False
        with ExitStack() as stack:
            stack.enter_context(tracebacks.without_borrowed_stack())
            if not attempt.is_jax_own():
                stack.enter_context(adapters.naming(self._recorder.name_input, self.report))
                stack.enter_context(self.progress.reporting())
            self._watch.hooks, self._watch.started = stack.pop_all(), time.perf_counter()
        return True

    def end(self, attempt: Attempt, result: Any, error: BaseException | None) -> None:
        try:
            assert self._watch.hooks is not None
            self._watch.hooks.close()
            self._recorder.frames.leave()  # After an error, they lead to the script's own frames.
            if self._is_stopped:
                return
            if error is None:
                self._finished(attempt, result)
            elif not attempt.is_jax_own():
                call = attempt.describe()
                if traced := of_error(error, partial.frames_of(error), call.name):
                    nearby = strings_near(call.function, call.args, call.kwargs)
                    self._consider(call, traced._replace(nearby=nearby))
        finally:
            self._watch.hooks = None

    def report(self, fault: Exception, what: str = "A trace was not caught") -> None:
        if self._is_stopped:
            return
        with suppress(Exception):  # Nobody is left to tell.
            if isinstance(fault, UserError):
                cause = describe(fault.failure)
            else:
                cause = [crash_report(fault)]
            self._listener.on_miss("\n".join([f"{what}, and the script goes on.", *cause]))

    def _look(self, error: BaseException) -> None:
        """A loop or a branch outside any jit fails before it comes to be traced as a whole."""
        try:
            frames = partial.frames_of(error)
            if (mismatch := refusals.mismatch_in(frames)) and self._should_observe():
                # An error that has passed through a jit is listed already.
                is_new = not any(
                    f.f_code.co_name in private_names.STAGING_FUNCTIONS for f in frames
                )
                name = mismatch.construct
                if is_new and (traced := of_error(error, frames, name)):
                    call = JitCall(None, (), {}, Statics(), name, ())
                    self._consider(call, traced, is_jax_own=True)
        except Exception as fault:
            self.report(fault)

    def _finished(self, attempt: Attempt, result: Any) -> None:
        seconds, found = time.perf_counter() - self._watch.started, attempt.read(result)
        if is_jax_own := attempt.is_jax_own():
            self._note_eager_gradient()
        # A call that hits the cache gives the same jaxpr object again.
        if found is None or (jaxpr := jaxprs.opened(found.jaxpr)) in self._seen:
            return
        self._seen.add(jaxpr)
        self.has_seen_old_pmap |= bool(found.axes)
        # A frame that one of its own variables holds is a cycle, with the script's arguments in it.
        frame = sys._getframe(1)
        is_eager = is_jax_own and not (
            jit_callers.is_control_flow(found.name, frame) or has_user_frame(jaxpr)
        )
        if is_eager or jit_callers.is_rehearsal(frame):
            self._skip(hidden=1)
        else:
            call = attempt.describe()
            self._consider(call, of_jit(call, found)._replace(seconds=seconds), is_jax_own)

    def _note_eager_gradient(self) -> None:
        if len(self.eager_gradients) >= _MOST_LINES or set(open_traces.transforms()) <= {"vmap"}:
            return
        owners = [code_owners.owner(it.f_code.co_filename) for it, _ in traceback.walk_stack(None)]
        # Otherwise a library differentiates code of its own, as when it sets itself up.
        if "user" in owners and "jax" in owners[owners.index("user") :]:
            self.eager_gradients.setdefault(caller_of(sys._getframe(), False)[0])

    def _skip(self, hidden: int = 0, omitted: int = 0) -> None:
        with self._lock:
            if self._is_stopped:
                return
            self.hidden += hidden
            self.omitted += omitted
            self._listener.on_skip(self.hidden, self.omitted)
            self._recorder.trim()

    def _consider(self, call: JitCall, traced: TracedJaxpr, is_jax_own: bool = False) -> None:
        call_site, by_user = caller_of(sys._getframe(), call.is_repacked)
        by_user = by_user or any(it.is_users_program(call.function) for it in adapters.in_use())
        name = traced.trace.name
        if not (by_user or name == self._wanted or has_user_frame(traced.trace.jaxpr)):
            self._skip(hidden=1)
            return
        # Every eager `scan` goes through one function of JAX's, so its place tells them apart.
        identity = (name, call_site, *open_traces.kinds()) if is_jax_own else call.identity
        with self._lock:
            if self._is_stopped:  # Another thread may have stopped it while this one waited.
                return
            jaxpr = jaxprs.opened(traced.trace.jaxpr)
            self._positions[jaxpr] = None
            function = self._functions.get(identity)
            is_full = self.listed >= MAX_PROGRAMS and (function or name != self._wanted)
            if is_full or (function and function.traces >= MAX_TRACES_PER_FUNCTION):
                self._skip(omitted=1)
                return
            fields: dict[str, Any] = {"call_site": call_site, "remark": _remark()}
            fields["test"] = _running_test()
            if function:
                fields["first_trace"], fields["trace_number"] = function.first, function.traces + 1
            function = function or _Function(self.listed, _reference(call.function))
            fields["retrace"], fields["shareable_retrace"] = self._reasons(
                function, call, is_jax_own
            )
            try:
                self._listener.on_program(traced, fields)
            except Exception as fault:
                self.report(fault, f"{name} was skipped")
                return
            self._functions[identity], self._positions[jaxpr] = function, self.listed
            function.traces += 1
            self.listed += 1
            self._recorder.trim()

    def _reasons(
        self, function: _Function, call: JitCall, is_jax_own: bool
    ) -> tuple[str | None, str | None]:
        """Why it was traced again, with the static values and without. None for a first trace."""
        earlier = list(function.signatures)
        try:
            function.signatures.append(retraces.signature(call))
            if earlier and function.traces:
                is_new = is_jax_own or function.instance() is not call.function
                return retraces.reasons(earlier, function.signatures[-1], is_new)
        except Exception as fault:  # Flattening an argument runs the script's own code.
            self.report(fault, f"The arguments of {call.name} were not recorded")
        return (_UNKNOWN_REASON, _UNKNOWN_REASON) if function.traces else (None, None)


def _reference(function: Any) -> Callable[[], Any]:
    try:
        return weakref.ref(function)
    except TypeError:
        return lambda: None


def _running_test() -> str:
    """pytest writes `path::name (stage)`."""
    return (
        os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" (")[0]
        if "pytest" in sys.modules
        else ""
    )


def _remark() -> str:
    names = open_traces.transforms()
    if not names:
        return ""
    return f"called under {' of '.join(names)}: this is its own body, untransformed"


def caller_of(frame: FrameType | None, through_library: bool) -> tuple[str, bool]:
    """The user's line that led to this call, and whether it made the call itself."""
    direct = True
    while frame is not None:
        path = frame.f_code.co_filename
        owner = code_owners.owner(path)
        if owner == "user":
            return f"{short_path(path)}:{frame.f_lineno}", direct
        if owner == "library" and not (through_library and jit_callers.is_wrapper_frame(frame)):
            direct = False
        frame = frame.f_back
    return "", False
