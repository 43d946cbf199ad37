"""The equations that a failed trace had recorded, recovered from its exception."""

from __future__ import annotations

import traceback
from collections.abc import Iterator
from typing import Any

import jax
from jax.extend import core

from jaxpr_tui.tracing.internals import hooks, jaxprs
from jaxpr_tui.tracing.internals.calls import UNFINISHED

_unfinished = core.Primitive(UNFINISHED)
_unfinished.multiple_results = True


def recover(error: BaseException) -> Any:
    """A closed jaxpr without outputs, or None. Each level that was open ends the one around it."""
    staging, new_equation = hooks.find("staging"), hooks.find("equation")
    if staging is None or new_equation is None:
        return None
    with hooks.relying_on("staging"):
        jaxpr, name = None, ""
        frames = [trace.frame for trace in _open_traces(error, staging)]
        for frame in reversed(frames):
            equations = list(frame.get_eqns() if hasattr(frame, "get_eqns") else frame.eqns)
            if jaxpr is not None:
                params = {"jaxpr": jaxpr, "name": name}
                equations.append(new_equation([], [], _unfinished, params, set()))
            if equations or frame is frames[0]:
                jaxpr = _close(frame, equations)
                function = jaxprs.function_of(frame)
                name = f"{frame.debug_info.traced_for} {function[0] if function else ''}".strip()
        return jaxpr
    return None


def _close(frame: Any, equations: list[Any]) -> Any:
    consts = frame.constvar_to_val
    info = frame.debug_info._replace(result_paths=())
    jaxpr = core.Jaxpr(list(consts), frame.invars, [], equations, debug_info=info)
    return jaxprs.ClosedJaxpr(jaxpr, [getattr(c, "canonical", c) for c in consts.values()])


def _open_traces(error: BaseException, staging: type) -> list[Any]:
    traces: dict[int, Any] = {}
    # The traces around the failed one are still running, and a tangent trace is not a level.
    others = set(map(id, hooks.active_traces()))
    for value in _locals(error):
        trace = value._trace if isinstance(value, jax.core.Tracer) else value
        while type(trace).__module__.startswith("jax.") and type(trace).__name__.endswith("Trace"):
            if isinstance(trace, staging):
                traces.setdefault(id(trace), trace)
                break
            others.add(id(getattr(trace, "tangent_trace", None)))
            trace = getattr(trace, "parent_trace", None)
    return [trace for key, trace in traces.items() if key not in others]


def _locals(error: BaseException | None) -> Iterator[Any]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        for frame, _ in traceback.walk_tb(error.__traceback__):
            yield from list(frame.f_locals.values())
        error = error.__cause__ or error.__context__
