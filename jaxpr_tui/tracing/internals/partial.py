"""The equations that a failed trace had recorded, recovered from the frames of its exception."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from types import FrameType
from typing import Any

import jax
from jax import api_util
from jax.extend import core

from jaxpr_tui.tracing.internals import hooks, jaxprs, tracebacks
from jaxpr_tui.tracing.internals.calls import UNFINISHED

_unfinished = core.Primitive(UNFINISHED)
_unfinished.multiple_results = True


def before_filtering(look: Callable[[BaseException], None]) -> AbstractContextManager[None]:
    """JAX cuts its own frames from an error on its way out. `look` sees it while it has them."""

    def wrap(filter_traceback: Any) -> Any:
        def looking(entry: Any) -> Any:
            error = sys.exc_info()[1]
            if error is not None and error.__traceback__ is entry:
                look(error)
            return filter_traceback(entry)

        return looking

    return hooks.wrapped("filter", wrap)


def frames_of(error: BaseException) -> list[FrameType]:
    """Outermost first."""
    return [frame for frame, _ in traceback.walk_tb(error.__traceback__)]


def recover(error: BaseException, frames: Sequence[FrameType], refused: dict[str, Any]) -> Any:
    """A closed jaxpr without outputs, or None. Each level that was open ends the one around it.

    `refused` are the params of a last equation, whose bodies were finished and did not fit.
    """
    staging, new_equation = hooks.find("staging"), hooks.find("equation")
    if staging is None or new_equation is None:
        return None
    with hooks.relying_on("staging"):
        jaxpr, params = None, refused
        levels = [trace.frame for trace in _open_traces(error, frames, staging)]
        for level in reversed(levels):
            equations = list(level.get_eqns() if hasattr(level, "get_eqns") else level.eqns)
            if params:
                equations.append(new_equation([], [], _unfinished, params, set()))
            if equations or level is levels[0]:
                jaxpr, function = _close(level, equations), jaxprs.function_of(level)
                name = f"{level.debug_info.traced_for} {function[0] if function else ''}"
                params = {"jaxpr": jaxpr, "name": name.strip()}
        if refused and not levels:  # The loop or the branch was outside any trace.
            info = api_util.debug_info(refused["name"], lambda: None, (), {})
            info = info._replace(result_paths=())
            equations = [new_equation([], [], _unfinished, refused, set())]
            return jaxprs.ClosedJaxpr(core.Jaxpr([], [], [], equations, debug_info=info), [])
        return jaxpr
    return None


def _close(level: Any, equations: list[Any]) -> Any:
    consts = level.constvar_to_val
    info = level.debug_info._replace(result_paths=())
    jaxpr = core.Jaxpr(list(consts), level.invars, [], equations, debug_info=info)
    return jaxprs.ClosedJaxpr(jaxpr, [getattr(c, "canonical", c) for c in consts.values()])


def _open_traces(error: BaseException, frames: Sequence[FrameType], staging: type) -> list[Any]:
    """Outermost first. An error that was raised from another has the inner levels in that one."""
    frames = [*frames, *_earlier_frames(error)]
    tracing = [frame for frame in frames if frame.f_code.co_name.startswith(tracebacks.BOUNDARY)]
    traces: dict[int, Any] = {}
    # The traces around the failed one are still running, and a tangent trace is not a level.
    others = set(map(id, hooks.active_traces()))
    for value in _locals(tracing or frames):
        trace = value._trace if issubclass(type(value), jax.core.Tracer) else value
        while type(trace).__module__.startswith("jax.") and type(trace).__name__.endswith("Trace"):
            if isinstance(trace, staging):
                traces.setdefault(id(trace), trace)
                break
            others.add(id(getattr(trace, "tangent_trace", None)))
            trace = getattr(trace, "parent_trace", None)
    return [trace for key, trace in traces.items() if key not in others]


def _earlier_frames(error: BaseException) -> Iterator[FrameType]:
    seen = {id(error)}
    earlier = error.__cause__ or error.__context__
    while earlier is not None and id(earlier) not in seen:
        seen.add(id(earlier))
        yield from frames_of(earlier)
        earlier = earlier.__cause__ or earlier.__context__


def _locals(frames: Sequence[FrameType]) -> Iterator[Any]:
    for frame in frames:
        yield from list(frame.f_locals.values())
