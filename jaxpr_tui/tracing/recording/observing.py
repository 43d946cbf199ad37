"""Catching each trace that a jit or a pmap makes, without changing what comes of it."""

from __future__ import annotations

import functools
import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType, FunctionType
from typing import Any, NamedTuple, Protocol

import jax

from jaxpr_tui.tracing.jax_compat import hooks, jaxprs, private_names
from jaxpr_tui.tracing.recording.jit_callers import describe_call
from jaxpr_tui.tracing.recording.jits import JitCall, JitTrace, Statics, of_params


class Attempt(NamedTuple):
    """A trace that JAX is about to make. Nothing is worked out until an observer asks."""

    is_jax_own: Callable[[], bool]
    describe: Callable[[], JitCall]
    read: Callable[[Any], JitTrace | None]  # From what JAX returns. None stands for "not known".


class TraceListener(Protocol):
    """JAX's own call is never made by an observer, so no fault of one can change its outcome."""

    def begin(self, attempt: Attempt) -> bool:
        """Whether to be told how it ends."""

    def end(self, attempt: Attempt, result: Any, error: BaseException | None) -> None: ...

    def report(self, fault: Exception) -> None:
        """One of the other two has raised."""


def _observed(original: Any, observer: TraceListener, attempt_of: Callable[..., Attempt]) -> Any:
    def observed(*args: Any, **options: Any) -> Any:
        attempt = None
        try:
            try:
                candidate = attempt_of(sys._getframe(1), *args)
                attempt = candidate if observer.begin(candidate) else None
            except Exception as fault:
                observer.report(fault)
            result = failure = None
            try:
                result = original(*args, **options)
            except BaseException as error:
                failure = error
                raise
            finally:
                try:
                    if attempt is not None:
                        observer.end(attempt, result, failure)
                except Exception as fault:
                    observer.report(fault)
                del failure  # It would keep its own traceback, and every local in it, in a cycle.
            return result
        except BaseException as error:
            hooks.drop_own_frames(error)
            raise

    return observed


def _jit_attempt(caller: FrameType, fun: Any, *rest: Any) -> Attempt:
    def read(result: Any) -> JitTrace | None:
        with hooks.relying_on("jit"):
            if len(rest) != 3:
                raise TypeError("it takes other arguments")
            found, leaves = result
            trace = of_params(found.params, found.consts, leaves[len(found.consts) :])
            return trace._replace(result_tree=found.out_tree)
        return None

    return Attempt(lambda: is_jax_own(fun), lambda: describe_call(caller, fun, *rest), read)


def _pmap_attempt(_caller: FrameType, info: Any, fun: Any) -> Attempt:
    def describe() -> JitCall:
        place = jaxprs.function_of(fun) or (info.name,)
        args = tuple(jax.ShapeDtypeStruct(aval.shape, aval.dtype) for aval in info.avals)
        return JitCall(None, args, {}, Statics(), info.name, place)

    def read(result: Any) -> JitTrace:
        jaxpr, size = jaxprs.ClosedJaxpr(*result[:2]), info.global_axis_size
        return JitTrace(jaxpr, info.name, axes=((info.axis_name, size),), shards=size)

    return Attempt(lambda: False, describe, read)


@contextmanager
def observing(observer: TraceListener) -> Iterator[None]:
    with ExitStack() as stack:
        stack.enter_context(hooks.wrapped("jit", lambda f: _observed(f, observer, _jit_attempt)))
        # Until 0.8, pmap has a tracing path of its own.
        pxla = sys.modules.get(private_names.PXLA)
        if hasattr(pxla, private_names.OLD_PMAP_STAGING):
            wrap = functools.partial(_observed, observer=observer, attempt_of=_pmap_attempt)
            stack.enter_context(hooks.replaced(pxla, private_names.OLD_PMAP_STAGING, wrap))
        elif jax.__version_info__ < (0, 8):
            hooks.lose("calls of pmap are not caught", "pxla has no stage_parallel_callable")
        yield


def is_jax_own(fun: Any) -> bool:
    fun = fun.func if isinstance(fun, functools.partial) else fun
    if not str(getattr(fun, "__module__", "")).startswith("jax."):
        return False
    # `jax.grad(jnp.sum)` takes the name of JAX's function, but it is the user who made it.
    parts = [fun, *gc.get_referents(*getattr(fun, "__closure__", None) or ())]
    return not any(
        type(p) is FunctionType and p.__code__.co_name in private_names.TRANSFORMED_FUNCTIONS
        for p in parts
    )
