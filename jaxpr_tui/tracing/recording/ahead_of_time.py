"""Seeing the calls of `jit(f).lower(...).compile()`, which pass through none of a jit's hooks."""

import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import jax

from jaxpr_tui.tracing.jax_compat import hooks, jaxprs
from jaxpr_tui.tracing.recording.jit_calls import CallListener, CallPlan, Tally
from jaxpr_tui.tracing.recording.jits import JitCall, JitTrace, Statics, of_traced


class _Stages:
    """Passes a trace on from its `Traced` to the `Lowered`, and from that to the `Compiled`."""

    def __init__(self, watcher: CallListener) -> None:
        self._watcher = watcher
        # Once its calls need only be counted, the trace and the arrays that it captured are let go.
        self._known: weakref.WeakKeyDictionary[Any, JitTrace | Tally] = weakref.WeakKeyDictionary()

    def wrap_step(self, step: Any) -> Any:
        def watched(stage: Any, /, *args: Any, **options: Any) -> Any:
            try:
                following = step(stage, *args, **options)
            except BaseException as error:
                hooks.drop_own_frames(error)
                raise
            try:
                if (known := self._trace_of(stage)) is not None:
                    self._known[following] = known
            except Exception as fault:
                self._watcher.report(fault, "A compile was not followed")
            return following

        return watched

    def _trace_of(self, stage: Any) -> JitTrace | Tally | None:
        if isinstance(stage, jax.stages.Lowered):
            return self._known.get(stage)
        trace = of_traced(stage)
        return trace if trace and self._watcher.is_users(jaxprs.opened(trace.jaxpr)) else None

    def wrap_call(self, call: Any) -> Any:
        def watched(compiled: Any, /, *args: Any, **kwargs: Any) -> Any:
            watch: CallPlan | None = None
            arguments: list[Any] = []
            try:
                watch, arguments = self._before(compiled, args, kwargs)
            except Exception as fault:
                self._watcher.report(fault, "A call was not counted")
            try:
                results = call(compiled, *args, **kwargs)
            except BaseException as error:
                hooks.drop_own_frames(error)
                raise
            try:
                if watch is not None:
                    watch.after(arguments, jax.tree.leaves(results))
                elif self._watcher.checks_others and compiled not in self._known:
                    self._watcher.other(jax.tree.leaves(results))
            except Exception as fault:
                self._watcher.report(fault, "The results of a call were not looked at")
            return results

        return watched

    def _before(self, compiled: Any, args: Any, kwargs: Any) -> tuple[CallPlan | None, list[Any]]:
        known = self._known.get(compiled)
        if isinstance(known, Tally):
            known.calls += 1
        if not isinstance(known, JitTrace):
            return None, []
        leaves = tuple(jax.tree.leaves((args, kwargs)))
        is_whole = len(known.captured) + len(leaves) == len(jaxprs.opened(known.jaxpr).invars)
        if not is_whole or not self._watcher.is_users(jaxprs.opened(known.jaxpr)):
            return None, []  # JAX is about to refuse these arguments.
        watch = self._watcher.before(known._replace(leaves=leaves), partial(_described, known))
        if not watch.is_followed:
            self._known[compiled] = watch.tally or Tally()
        return watch, [*known.captured, *leaves]


def _described(trace: JitTrace) -> JitCall:
    place = jaxprs.function_of(jaxprs.opened(trace.jaxpr)) or (trace.name,)
    return JitCall(None, (), {}, Statics(), trace.name, place)


@contextmanager
def watching_compiled(watcher: CallListener) -> Iterator[None]:
    stages = _Stages(watcher)
    with ExitStack() as stack:
        for owner, name, wrap in (
            (jax.stages.Traced, "lower", stages.wrap_step),
            (jax.stages.Lowered, "compile", stages.wrap_step),
            (jax.stages.Compiled, "__call__", stages.wrap_call),
        ):
            stack.enter_context(hooks.replaced(owner, name, wrap))
        yield
