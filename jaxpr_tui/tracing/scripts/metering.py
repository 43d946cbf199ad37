"""How often a script calls each of its programs, and how often and why each is compiled."""

from __future__ import annotations

import _thread
import re
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax

from jaxpr_tui.program.model import Compile, Program, Usage
from jaxpr_tui.tracing.jax_compat import arrays, jaxprs, open_traces
from jaxpr_tui.tracing.jax_compat.avals import sharding_text
from jaxpr_tui.tracing.recording import jit_calls
from jaxpr_tui.tracing.recording.jit_calls import CallPlan, Tally
from jaxpr_tui.tracing.recording.jits import JitCall, JitTrace
from jaxpr_tui.tracing.scripts import interrupting
from jaxpr_tui.tracing.scripts.catching import Catcher
from jaxpr_tui.tracing.scripts.following import Follower

_COMPILED = "/jax/core/compile/backend_compile_duration"
_INTERVAL = 0.5  # Seconds.
_MOST_COMPILES = 100
_UNKNOWN = "with the same devices and shardings, so a cache was cleared or a setting changed"


class _Placement(NamedTuple):
    """Where an argument lies, which decides the executable and not the jaxpr."""

    is_committed: bool = False
    devices: str = ""
    sharding: str = ""
    is_donated: bool = False


@dataclass
class _Account:
    name: str
    input_names: tuple[str, ...]
    trace_seconds: float
    tally: Tally = field(default_factory=Tally)
    compiles: list[Compile] = field(default_factory=list)
    placements: list[list[_Placement]] = field(default_factory=list)  # One for each compiled call.
    sent: Usage | None = None


class _Latest(threading.local):
    """The program that a thread has last called or lowered, which owns the next compile."""

    account: _Account | None = None
    reason = ""  # Of a compile, unless the arguments tell a better one.
    jit_name = ""  # JAX's own, which for a pmap is not the function's.
    is_under_way = False


class Meter:
    def __init__(
        self,
        catcher: Catcher,
        follower: Follower,
        send: Callable[[int, Usage], None],
    ) -> None:
        self._catcher, self._follower, self._send = catcher, follower, send
        self.report, self.checks_others = catcher.report, follower.seeks_nan
        self._accounts: dict[int, _Account] = {}
        self._latest = _Latest()
        self._sending, self._running = _thread.allocate_lock(), _thread.allocate_lock()
        self._is_stopped = False
        jax.monitoring.register_event_duration_secs_listener(self._on_event)

    def open_account(self, index: int, program: Program, trace_seconds: float) -> None:
        if not jit_calls.can_watch():
            return
        self._accounts[index] = _Account(
            program.name, program.bodies[-1].input_names, trace_seconds
        )
        if self._running.acquire(blocking=False):
            with suppress(RuntimeError):  # Without a thread, the counts come at the end.
                _thread.start_new_thread(self._send_until_stopped, ())

    def _account_of(self, jaxpr: Any) -> _Account | None:
        index = self._catcher.index_of(jaxpr)
        return None if index is None else self._accounts.get(index)

    # What JAX tells

    def is_users(self, jaxpr: Any) -> bool:
        if self._catcher.is_stopped and self._catcher.index_of(jaxpr) is not None:
            interrupting.park_if_awaited()
        return self._catcher.is_users(jaxpr)

    def other(self, results: Sequence[Any]) -> None:
        self._follower.note_other(results)

    def lowering(self, jaxpr: Any) -> None:
        self._expect(self._account_of(jaxpr), "it was compiled ahead of time", "")

    def _expect(self, account: _Account | None, reason: str, jit_name: str) -> None:
        vars(self._latest).update(
            account=account, reason=reason, jit_name=jit_name, is_under_way=True
        )

    def before(self, trace: JitTrace, describe: Callable[[], JitCall]) -> CallPlan:
        account, transforms = self._account_of(jaxprs.opened(trace.jaxpr)), open_traces.transforms()
        plan = self._follower.before(trace, describe)
        self._expect(account, _under(transforms) if transforms else _UNKNOWN, trace.name)
        known, inputs = len(account.compiles) if account else 0, len(trace.leaves)
        donated = trace.donated[len(trace.donated) - inputs :]
        if account:
            account.tally.calls += 1

        def after(arguments: Sequence[Any], results: Sequence[Any]) -> None:
            vars(self._latest).update(is_under_way=False)
            if account and len(account.compiles) > known and not transforms:
                _explain(
                    account, list(map(_placement, arguments[len(arguments) - inputs :], donated))
                )
            if plan.after:
                plan.after(arguments, results)

        return CallPlan(account.tally if account else None, after, plan.sees_next)

    def _on_event(self, event: str, duration_secs: float, **facts: str | int) -> None:
        try:
            if event == _COMPILED:
                self._note_compile(duration_secs, facts)
        except Exception as fault:  # JAX would raise it in the script.
            self.report(fault, "A compile was not counted")

    def _note_compile(self, seconds: float, facts: dict[str, str | int]) -> None:
        latest, account = self._latest, self._latest.account
        if account is None or self._is_stopped:
            return
        if "fun_name" in facts:
            names = facts["fun_name"], account.name, latest.jit_name
            compiled, *own = (re.sub(r"[\W_]", "", str(name)) for name in names)
            is_own = compiled.removeprefix("jit").removeprefix("pmap") in filter(None, own)
        else:  # Until 0.7 the event names no function.
            is_own = latest.is_under_way
        if is_own and len(account.compiles) < _MOST_COMPILES:
            account.compiles.append(Compile(seconds, latest.reason if account.compiles else None))
            vars(latest).update(is_under_way=False)

    # Telling the UI

    def _send_until_stopped(self) -> None:
        """Its thread is unknown to `threading`, and so to a script that joins its threads."""
        with suppress(BaseException):  # Python would print it among the script's output.
            while not self._running.acquire(timeout=_INTERVAL):
                self._send_changes(is_last=False)

    def stop(self) -> None:
        if not self._is_stopped:
            self._send_changes(is_last=True)
            if self._running.locked():
                self._running.release()

    def _send_changes(self, is_last: bool) -> None:
        with self._sending:
            for index, account in [] if self._is_stopped else list(self._accounts.items()):
                usage = Usage(account.tally.calls, account.trace_seconds, tuple(account.compiles))
                if usage != account.sent:
                    account.sent = usage
                    self._send(index, usage)
            self._is_stopped = self._is_stopped or is_last


def _under(transforms: list[str]) -> str:
    parts = "each size of batch" if transforms[0] == "vmap" else "each pass"
    return f"it is called under {' of '.join(transforms)}, where {parts} has a compile of its own"


def _placement(argument: Any, is_donated: bool) -> _Placement:
    if not arrays.is_on_device(argument) or not getattr(argument, "committed", False):
        return _Placement(is_donated=is_donated)
    devices = sorted(argument.sharding.device_set, key=lambda device: device.id)
    names = [f"{device.platform}:{device.id}" for device in devices]
    where = ", ".join(names) if len(names) <= 2 else f"{len(names)} devices from {names[0]}"
    return _Placement(True, where, sharding_text(argument.sharding), is_donated)


def _explain(account: _Account, now: list[_Placement]) -> None:
    """Against the latest of the earlier calls that differ least."""

    def changes(before: list[_Placement]) -> list[str]:
        names = (name or f"input {position}" for position, name in enumerate(account.input_names))
        found = zip(names, before, now, strict=False)
        return [f"{name} {_change(old, new)}" for name, old, new in found if old != new]

    if found := min(map(changes, reversed(account.placements)), key=len, default=[]):
        rest = f", and {len(found) - 1:,} more changed" if found[1:] else ""
        account.compiles[-1] = account.compiles[-1]._replace(reason=found[0] + rest)
    account.placements.append(now)


def _change(old: _Placement, new: _Placement) -> str:
    if old.is_donated != new.is_donated:
        return f"is {'donated' if new.is_donated else 'not donated'} by another jit of the function"
    if not old.is_committed:
        return f"became committed to {new.sharding or new.devices}"
    if not new.is_committed:
        return f"is no longer committed to {old.sharding or old.devices}"
    if old.sharding != new.sharding:
        return (
            f"changed its sharding: {old.sharding or old.devices} → {new.sharding or new.devices}"
        )
    return f"moved from {old.devices} to {new.devices}"
