"""Following a script's calls: to keep the arguments of one, or to end the script at one."""

import threading
import traceback
import weakref
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, NoReturn, Protocol

import jax

from jaxpr_tui.program.model import Failure, Program
from jaxpr_tui.program.text import counted, size_text
from jaxpr_tui.protocol.job import Script
from jaxpr_tui.tracing.convert.traced_jaxpr import TracedJaxpr, of_jit
from jaxpr_tui.tracing.jax_compat import evaluation, jaxprs, open_traces
from jaxpr_tui.tracing.kept import copies
from jaxpr_tui.tracing.kept.keeping import RealCall
from jaxpr_tui.tracing.kept.tapes import Tape, Taping
from jaxpr_tui.tracing.kept.watched_calls import CallWatcher
from jaxpr_tui.tracing.recording import jit_calls
from jaxpr_tui.tracing.recording.jits import JitCall, JitTrace, Statics
from jaxpr_tui.tracing.scripts.catching import Catcher
from jaxpr_tui.tracing.scripts.nan_checks import NanChecks

# Of all the first calls of one run, unless the command line says that they will be needed.
MOST_KEPT_BYTES = 1 << 30
_CANNOT_WATCH = "The script's calls could not be watched with this JAX."

After = Callable[[Sequence[Any], Sequence[Any]], None]  # It gets the arguments and the results.


class NextCall(NamedTuple):
    number: int
    given: Sequence[Any]  # For each binder.
    describe: Callable[[], JitCall]
    as_real: Callable[[], RealCall]


class Keeper(Protocol):
    def keep_call(self, index: int, call: RealCall) -> None: ...

    def examine(self, index: int, call: RealCall | None = None) -> None:
        """Answer the script's questions for this call, or else for the one that has been kept."""

    def watch_call(self, index: int, call: NextCall) -> list[CallWatcher]:
        """Gives those that must be shown its results, and the next call."""

    def acts_as_one(self) -> bool:
        """Whether the other ranks of its job make the same checks."""

    def stop_at_call(self, traced: TracedJaxpr, index: int | None, call: RealCall) -> NoReturn:
        """`index` is that of its program, if that has been listed."""


class Plan(NamedTuple):
    after: After | None = None
    sees_next: bool = False  # Whether the function's next call must be seen too.


class _Pending(NamedTuple):
    """A call that is under way. It holds no argument, since a call that fails never ends it."""

    trace: JitTrace
    number: int
    saved: dict[int, Any]  # By binder, what the call will use up or write.
    tape: Tape | None
    to_examine: int | None  # Its program, if a run of that needs the tape.
    watchers: Sequence[CallWatcher]


class Follower:
    def __init__(self, script: Script, catcher: Catcher, keeper: Keeper) -> None:
        self._script, self._catcher, self._keeper = script, catcher, keeper
        self.taping, self.checks = Taping(), NanChecks(catcher, keeper.acts_as_one)
        self.seeks_nan = script.stop_at_nan or script.seeks_nan
        self.checked_calls = 0
        self._calls: Counter[object] = Counter()
        self._lock = threading.Lock()
        self._functions: weakref.WeakKeyDictionary[Any, object] = weakref.WeakKeyDictionary()
        self._called: set[int] = set()  # The programs, by their positions.
        self._with_nan: set[int | None] = set()
        self._kept_bytes = 0
        self._names: dict[int | None, str] = {}
        self._called_inside: dict[int | None, set[str]] = {}  # The functions on its stacks.
        self._was_differentiated = False  # The function of --stop-at, by an eager transform.

    def note_program(self, index: int, program: Program) -> None:
        self._names[index] = program.name
        self._called_inside[index] = {it.function.rpartition(".")[2] for it in program.frames}

    def note_other(self, results: Sequence[Any]) -> None:
        """With --stop-at, only where that function may have had a part in them."""
        wanted = self._script.stop_at
        if wanted is None or self._was_differentiated or _is_running(wanted):
            self.checks.note_other(results)

    def before(self, trace: JitTrace, describe: Callable[[], JitCall]) -> Plan:
        jaxpr, script = jaxprs.opened(trace.jaxpr), self._script
        index = self._catcher.index_of(jaxpr)
        if jaxpr not in self._functions:
            self._functions[jaxpr] = self._function(trace, describe())
        function = self._functions[jaxpr]
        with self._lock:
            self._calls[function] += 1
            number, is_first = self._calls[function], index not in self._called
            self._called.update([] if index is None else [index])
        is_wanted = script.stop_at is None or function == script.stop_at
        as_real, watchers = partial(self._as_real, trace, number), []
        if index is not None and script.asks:
            given = [*jaxprs.consts_of(trace.jaxpr), *trace.captured, *trace.leaves]
            watchers = self._keeper.watch_call(index, NextCall(number, given, describe, as_real))
        sees_next = bool(watchers) or (is_wanted and script.call is not None)
        if is_wanted and number == script.call:
            self._keeper.stop_at_call(of_jit(describe(), trace), index, as_real())
        if is_wanted and set(open_traces.transforms()) - {"vmap"}:
            self._was_differentiated = True
        has_wanted = is_wanted or script.stop_at in self._called_inside.get(index, ())
        is_checked = has_wanted and self.seeks_nan and index not in self._with_nan
        is_kept = is_first and index is not None
        if not (is_checked or is_kept or watchers):
            return Plan(sees_next=sees_next)
        tape = self.taping.start(jaxpr) if is_checked or is_kept else None
        to_examine = index if is_kept and script.asks else None
        if to_examine is not None and tape is None:  # Before the call, which may never return.
            self._keeper.examine(to_examine, as_real())
            to_examine = None
        if is_kept and index is not None:
            self._keep_first(index, trace, number, tape)
        saved = self._saved(trace, may_use_device=not is_first) if is_checked else {}
        bare = trace._replace(leaves=(), captured=())
        pending = _Pending(bare, number, saved, tape, to_examine, watchers)
        after = partial(self._after, pending, is_checked)
        return Plan(after, is_checked or sees_next)

    def _function(self, trace: JitTrace, call: JitCall) -> object:
        """Calls are counted over all the traces of a function."""
        wanted = self._script.stop_at
        return wanted if wanted in (call.name, trace.name) else call.identity

    def _as_real(self, trace: JitTrace, number: int) -> RealCall:
        return RealCall(number, self._given(trace, [*trace.captured, *trace.leaves]))

    def _given(
        self, trace: JitTrace, arguments: Sequence[Any], members: evaluation.Members | None = None
    ) -> tuple[Any, ...]:
        """For each binder. A const stays with its jaxpr, unless it is a Ref, which changes."""
        consts = [it if evaluation.holds_ref(it) else None for it in jaxprs.consts_of(trace.jaxpr)]
        with self._catcher.looking_away():
            return (*consts, *(evaluation.concrete(it, members) for it in arguments))

    def _keep_first(self, index: int, trace: JitTrace, number: int, tape: Tape | None) -> None:
        given = self._as_real(trace, number).given
        size = copies.size_of(given)
        is_within = self._kept_bytes + size <= MOST_KEPT_BYTES and copies.disk_has_room(size)
        if not (is_within or self._script.will_run):
            why = f"The arguments of its first call, {size_text(size)}, were too large to keep."
            self._keeper.keep_call(index, RealCall(number, why_lost=why))
            return
        self._kept_bytes += size
        # If the copying fails, a run must not take the program for one that was never called.
        self._keeper.keep_call(index, RealCall(number, why_lost="Its arguments were not kept."))
        with self._catcher.looking_away():
            self._keeper.keep_call(index, RealCall(number, tuple(copies.shelved(given)), tape))

    def _saved(self, trace: JitTrace, may_use_device: bool) -> dict[int, Any]:
        """The script donates as it would, so the step takes no more of its device than it would."""
        values = [*jaxprs.consts_of(trace.jaxpr), *trace.captured, *trace.leaves]
        first = len(values) - len(trace.donated)
        donated = [first + position for position, flag in enumerate(trace.donated) if flag]
        positions = [*donated, *jaxprs.written_binders(trace.jaxpr)]
        # Under a transform, JAX donates nothing of the caller's.
        positions = [k for k in positions if not isinstance(values[k], jax.core.Tracer)]
        if not (doomed := [values[position] for position in positions]):
            return {}
        with self._catcher.looking_away():
            fits = may_use_device and copies.devices_have_room(doomed)
            made = copies.on_device(doomed) if fits else copies.shelved(doomed)
        return dict(zip(positions, made, strict=True))

    def _after(
        self, pending: _Pending, is_checked: bool, arguments: Sequence[Any], results: Sequence[Any]
    ) -> None:
        trace = pending.trace
        for watcher in pending.watchers:
            watcher.after_call(results)
        if pending.tape is not None:
            jax.block_until_ready(list(map(evaluation.whole_batch, results)))
            self.taping.stop(pending.tape)
        if pending.to_examine is not None:
            self._keeper.examine(pending.to_examine)
        if not is_checked:
            return
        values = [*jaxprs.consts_of(trace.jaxpr), *arguments]
        written = [values[position] for position in jaxprs.written_binders(trace.jaxpr)]
        has_nan = self.checks.holds_nan([*results, *written])
        self.checked_calls += 1
        if not has_nan:
            return
        members = evaluation.members_with_nan(results)
        given = self._given(trace, arguments, members)
        given = tuple(pending.saved.get(position, it) for position, it in enumerate(given))
        self._found_nan(trace, RealCall(pending.number, given, pending.tape, gave_nan=True))

    def _found_nan(self, trace: JitTrace, call: RealCall) -> None:
        index = self._catcher.index_of(jaxprs.opened(trace.jaxpr))
        if self._script.stop_at_nan:
            self._keeper.stop_at_call(_unlisted(trace, call), index, call)
        if index is None:
            self.checks.places.append(f"a trace of {trace.name} beyond the limits")
            return
        self._with_nan.add(index)
        with self._catcher.looking_away():
            self._keeper.keep_call(index, call._replace(given=tuple(copies.shelved(call.given))))
        self._keeper.examine(index)

    def unchecked(self) -> list[str]:
        """Why a NaN may have come that no checked call returned."""
        if not jit_calls.can_watch():
            return [_CANNOT_WATCH]
        reasons = self.checks.reasons()
        for index in self._with_nan:
            others = set(self._names.values()) - {self._names[index]}
            for name in sorted(others & self._called_inside[index]):
                reasons.append(f"{name} also ran inside {self._names[index]}, which gave a NaN.")
        if self._catcher.has_seen_old_pmap:
            reasons.append("Before JAX 0.8, the calls of a pmap are not watched.")
        return reasons

    def never_stopped(self) -> Failure | None:
        """For a script that has come to its end, though it was to be stopped at a call."""
        script = self._script
        if not jit_calls.can_watch():
            return Failure(_CANNOT_WATCH)
        if script.call is None:
            return None
        calls = counted(self._calls[script.stop_at], "call")
        message = f"The script ended after {calls} of {script.stop_at}."
        return Failure(message, f"--call {script.call} is beyond its last.")


def _is_running(name: str) -> bool:
    """Its Python body, as under `jax.disable_jit`."""
    return any(frame.f_code.co_name == name for frame, _ in traceback.walk_stack(None))


def _unlisted(trace: JitTrace, call: RealCall) -> TracedJaxpr:
    """All that is still known of a trace, for when it lies beyond the limits of a run."""
    inputs = len(jaxprs.input_names(trace.jaxpr))
    leaves = tuple(call.given[len(call.given) - inputs :])
    bare = JitCall(None, (), {}, Statics(), trace.name, ())
    return of_jit(bare, trace._replace(leaves=leaves))
