"""Seeing every call of the user's jitted functions.

A first call goes through Python, which hands JAX's C++ a shortcut for the later ones. A function
is followed closely by withholding that. It is merely counted by a node that we put around the
shortcut's tree of results, which C++ rebuilds on every call. Another such node sees the results of
eager operations, which are jits of JAX's own.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from types import FrameType
from typing import Any, NamedTuple, Protocol

import jax

from jaxpr_tui.tracing.jax_compat import hooks, jaxprs, open_traces, private_names
from jaxpr_tui.tracing.recording.jit_callers import describe_call
from jaxpr_tui.tracing.recording.jits import JitCall, JitTrace, of_params

_FRAMES_TO_IT = 2
_NOT_LOOKED_AT = "The results of a call were not looked at"


@dataclass(eq=False)
class Tally:
    calls: int = 0


class _Counted(NamedTuple):
    tally: Tally
    results: Any


def _count(tally: Tally, children: Any) -> Any:
    tally.calls += 1
    return children[0]


jax.tree_util.register_pytree_node(_Counted, lambda it: ((it.results,), it.tally), _count)


class _Checked(NamedTuple):
    watcher: CallListener
    results: Any


def _check(watcher: CallListener, children: Any) -> Any:
    try:
        watcher.other(jax.tree.leaves(children[0]))
    except Exception as fault:
        watcher.report(fault, _NOT_LOOKED_AT)
    return children[0]


jax.tree_util.register_pytree_node(_Checked, lambda it: ((it.results,), it.watcher), _check)


def _inside(node: Any, shortcut: Any) -> Any:
    around = hooks.find("pytrees").flatten(node)[1]
    return shortcut._replace(out_pytree_def=around.compose(shortcut.out_pytree_def))


class CallPlan(NamedTuple):
    """What to do about one call."""

    tally: Tally | None
    # Gets the arguments and the results, both flat.
    after: Callable[[Sequence[Any], Sequence[Any]], None]
    is_followed: bool  # Whether to see the next call as well.


class CallListener(Hashable, Protocol):
    checks_others: bool

    def is_users(self, jaxpr: Any) -> bool: ...

    def other(self, results: Sequence[Any]) -> None:
        """If it `checks_others`: JAX has run something that is no call of a user's program."""

    def lowering(self, jaxpr: Any) -> None:
        """It has been traced for something other than a call, and may be compiled next."""

    def before(self, trace: JitTrace, describe: Callable[[], JitCall]) -> CallPlan: ...

    def report(self, fault: Exception, what: str) -> None: ...


class _CallUnderWay(threading.local):
    """The outermost call that a thread is making."""

    frame = 0  # The id of the frame of its Python path.
    watch: CallPlan | None = None


def can_watch() -> bool:
    return all(hooks.find(name) is not None for name in ("shortcut", "jit", "pytrees"))


def _python_path(frame: FrameType | None) -> FrameType | None:
    for _ in range(_FRAMES_TO_IT):
        if frame is None or frame.f_code.co_name == private_names.JIT_IN_PYTHON:
            return frame
        frame = frame.f_back
    return None


@contextmanager
def watching(watcher: CallListener) -> Iterator[None]:
    call = _CallUnderWay()

    def begin(found: Any, leaves: Any, caller: FrameType, given: tuple[Any, ...]) -> None:
        jaxpr = jaxprs.opened(found.params["jaxpr"])
        if id(frame := _python_path(caller)) == call.frame:
            call.watch = None  # An earlier call has failed, and this frame has its address.
        if not watcher.is_users(jaxpr) or open_traces.is_staging():
            return
        if frame is None:
            watcher.lowering(jaxpr)
            return
        trace = of_params(found.params, found.consts, leaves[len(found.consts) :])
        trace = trace._replace(result_tree=found.out_tree)
        watch = watcher.before(trace, lambda: describe_call(sys._getframe(), *given))
        call.frame, call.watch = id(frame), watch

    def end(shortcut: Any, arguments: Any, results: Any) -> Any:
        watch, call.watch = call.watch, None
        assert watch is not None
        watch.after(arguments, results)
        if watch.is_followed or shortcut is None:
            return None
        return shortcut if watch.tally is None else _inside(_Counted(watch.tally, 0), shortcut)

    def end_other(shortcut: Any, results: Any) -> Any:
        if not watcher.checks_others:
            return shortcut
        watcher.other(results)
        return None if shortcut is None else _inside(_Checked(watcher, 0), shortcut)

    def wrap_inference(infer: Any) -> Any:
        def watched(*given: Any) -> Any:
            try:
                outcome = infer(*given)
            except BaseException as error:
                hooks.drop_own_frames(error)
                raise
            try:
                found, leaves = outcome
                begin(found, leaves, sys._getframe(1), given)
            except Exception as fault:
                watcher.report(fault, "A call was not counted")
            return outcome

        return watched

    def wrap_shortcut(make: Any) -> Any:
        def watched(*given: Any, **options: Any) -> Any:
            shortcut = make(*given, **options)
            try:
                if call.watch is None or call.frame != id(sys._getframe(1)):
                    return end_other(shortcut, given[3])
                return end(shortcut, *given[2:4])
            except Exception as fault:
                watcher.report(fault, _NOT_LOOKED_AT)
                return shortcut

        return watched

    if not can_watch():
        yield
        return
    with hooks.wrapped("jit", wrap_inference), hooks.wrapped("shortcut", wrap_shortcut):
        yield
