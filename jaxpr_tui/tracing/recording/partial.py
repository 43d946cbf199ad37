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

from jaxpr_tui.tracing.jax_compat import hooks, jaxprs, private_names, public_names
from jaxpr_tui.tracing.jax_compat.calls import UNFINISHED
from jaxpr_tui.tracing.python.objects import is_jax_own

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
    if (staging := hooks.find("staging")) is None:
        return None
    with hooks.relying_on("staging"):
        jaxpr, params = None, refused
        levels = [trace.frame for trace in _open_traces(error, frames, staging)]
        for level in reversed(levels):
            equations = list(level.get_eqns() if hasattr(level, "get_eqns") else level.eqns)
            if params:
                equations.append(public_names.new_jaxpr_eqn([], [], _unfinished, params, set()))
            if equations or level is levels[0]:
                jaxpr, function = _close(level, equations), jaxprs.function_of(level)
                name = f"{level.debug_info.traced_for} {function[0] if function else ''}"
                params = {"jaxpr": jaxpr, "name": name.strip()}
        if refused and not levels:  # The loop or the branch was outside any trace.
            info = api_util.debug_info(refused["name"], lambda: None, (), {})
            info = info._replace(result_paths=())
            equations = [public_names.new_jaxpr_eqn([], [], _unfinished, refused, set())]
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
    has_jax_frames = any(
        frame.f_code.co_name in private_names.STAGING_FUNCTIONS for frame in frames
    )
    traces: dict[int, Any] = {}
    # The traces around the failed one are still running, and a tangent trace is not a level.
    others = set(map(id, public_names.active_traces()))
    # Each call that stages a body has one trace, and any further one belongs to a leaked tracer.
    is_wanted = not has_jax_frames
    for frame in frames:
        is_wanted = is_wanted or frame.f_code.co_name in private_names.STAGING_FUNCTIONS
        for trace in _staging_traces(frame, staging, others):
            if is_wanted and id(trace) not in traces and id(trace) not in others:
                traces[id(trace)] = trace
                is_wanted = not has_jax_frames
    return [trace for key, trace in traces.items() if key not in others]


def _staging_traces(frame: FrameType, staging: type, tangents: set[int]) -> Iterator[Any]:
    """Those beneath the frame's tracers. The tangent traces on the way are added to `tangents`."""
    for local in list(frame.f_locals.values()):
        for value in local if type(local) in (tuple, list) else (local,):
            trace = value._trace if issubclass(type(value), jax.core.Tracer) else value
            while is_jax_own(trace) and type(trace).__name__.endswith("Trace"):
                if isinstance(trace, staging):
                    yield trace
                    break
                tangents.add(id(getattr(trace, "tangent_trace", None)))
                trace = getattr(trace, "parent_trace", None)


def _earlier_frames(error: BaseException) -> Iterator[FrameType]:
    seen = {id(error)}
    earlier = error.__cause__ or error.__context__
    while earlier is not None and id(earlier) not in seen:
        seen.add(id(earlier))
        yield from frames_of(earlier)
        earlier = earlier.__cause__ or earlier.__context__
