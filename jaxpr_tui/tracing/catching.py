"""Choosing, among all that a running script traces, the programs worth listing."""

from __future__ import annotations

import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

from jaxpr_tui.program.errors import short_path
from jaxpr_tui.program.limits import MAX_PROGRAMS, MAX_TRACES_PER_FUNCTION
from jaxpr_tui.tracing import places, retraces
from jaxpr_tui.tracing.internals import hooks, jaxprs, jits, partial
from jaxpr_tui.tracing.internals.jits import JitCall, JitTrace
from jaxpr_tui.tracing.internals.tracers import Recorder
from jaxpr_tui.tracing.nnx_scopes import naming_modules
from jaxpr_tui.tracing.sources import has_user_frame
from jaxpr_tui.tracing.subject import Subject, of_jit

_TRANSFORMS = {"JVPTrace": "grad or jvp", "LinearizeTrace": "grad", "BatchTrace": "vmap"}


@dataclass
class _Function:
    first: int
    instance: Any
    signatures: list[retraces.Signature] = field(default_factory=list)


class Catcher:
    def __init__(
        self,
        recorder: Recorder,
        on_program: Callable[[Subject, dict[str, Any]], bool],
        on_skip: Callable[[int, int], None],
        wanted: str | None,
    ) -> None:
        """`on_program` gets a subject with fields for its program, and says if it was listed."""
        self.hidden = self.omitted = self.listed = 0
        self._recorder, self._on_program, self._on_skip = recorder, on_program, on_skip
        self._wanted = wanted
        self._functions: dict[tuple[str, ...], _Function] = {}
        self._seen: weakref.WeakSet[Any] = weakref.WeakSet()
        self._busy = threading.local()
        self._lock = threading.RLock()

    @contextmanager
    def catching(self) -> Iterator[None]:
        with self._recorder.recording(), jits.observing(self._observe):
            yield

    def _observe(
        self, describe: Callable[[], JitCall], run: Callable[[], JitTrace | None], is_jax_own: bool
    ) -> None:
        if getattr(self._busy, "flag", False):
            run()
            return
        around = [type(trace).__name__ for trace in hooks.active_traces()]
        if "DynamicJaxprTrace" in around:
            run()
            return
        self._busy.flag = True
        try:
            try:
                with nullcontext() if is_jax_own else naming_modules():
                    found = run()
            except Exception as error:
                if not is_jax_own and (jaxpr := partial.recover(error)) is not None:
                    call = describe()
                    self._consider(call, Subject(JitTrace(jaxpr, call.name), error=error), around)
                raise
            # A call that hits the cache gives the same jaxpr object again.
            if found and (jaxpr := jaxprs.opened(found.jaxpr)) not in self._seen:
                self._seen.add(jaxpr)
                is_asked_for = jits.is_control_flow(found.name, sys._getframe())
                if is_jax_own and not (is_asked_for or has_user_frame(jaxpr)):
                    self._skip(hidden=1)
                else:
                    call = describe()
                    self._consider(call, of_jit(call, found), around, is_jax_own)
        finally:
            self._busy.flag = False

    def _skip(self, hidden: int = 0, omitted: int = 0) -> None:
        with self._lock:
            self.hidden += hidden
            self.omitted += omitted
            self._on_skip(self.hidden, self.omitted)
            self._recorder.trim()

    def _consider(
        self, call: JitCall, subject: Subject, around: list[str], is_jax_own: bool = False
    ) -> None:
        call_site, by_user = _caller(sys._getframe(), call.is_repacked)
        name = subject.trace.name
        if not (by_user or name == self._wanted or has_user_frame(subject.trace.jaxpr)):
            self._skip(hidden=1)
            return
        # Every eager `scan` goes through one function of JAX's, so its place tells them apart.
        identity = (name, call_site, *around) if is_jax_own else call.identity
        with self._lock:
            function = self._functions.get(identity)
            is_full = self.listed >= MAX_PROGRAMS and (function or name != self._wanted)
            if is_full or (function and len(function.signatures) >= MAX_TRACES_PER_FUNCTION):
                self._skip(omitted=1)
                return
            signature = retraces.signature(call)
            fields: dict[str, Any] = {"call_site": call_site, "remark": _remark(around)}
            if function:
                is_new = is_jax_own or function.instance() is not call.function
                fields["retrace"] = retraces.reason(function.signatures, signature, is_new)
                fields["first_trace"] = function.first
            if self._on_program(subject, fields):
                function = function or _Function(self.listed, _reference(call.function))
                self._functions[identity] = function
                function.signatures.append(signature)
                self.listed += 1
                self._recorder.trim()
            else:
                self._skip(omitted=1)


def _reference(function: Any) -> Callable[[], Any]:
    with suppress(TypeError):
        return weakref.ref(function)
    return lambda: function


def _remark(around: list[str]) -> str:
    names = [_TRANSFORMS[name] for name in reversed(around) if name in _TRANSFORMS]
    if not names:
        return ""
    return f"called under {' of '.join(names)}: this is its own body, untransformed"


def _caller(frame: FrameType | None, through_library: bool) -> tuple[str, bool]:
    """The user's line that led to this call, and whether it made the call itself."""
    direct = True
    while frame is not None:
        path = frame.f_code.co_filename
        owner = places.owner(path)
        if owner == "user":
            return f"{short_path(path)}:{frame.f_lineno}", direct
        if owner == "library" and not (through_library and jits.is_wrapper_frame(frame)):
            direct = False
        frame = frame.f_back
    return "", False
