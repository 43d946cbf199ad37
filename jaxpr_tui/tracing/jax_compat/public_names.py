"""Public names of JAX that have moved between the versions that we support."""

from __future__ import annotations

from typing import Any

import jax
from jax.extend import core
from jax.interpreters import ad


def _of_core(name: str) -> Any:
    return getattr(core, name, None) or getattr(jax.core, name)


new_jaxpr_eqn = _of_core("new_jaxpr_eqn")
take_current_trace = _of_core("take_current_trace")
AbstractToken = _of_core("AbstractToken")
Ref: Any = getattr(jax, "Ref", None)
Zero = ad.Zero
JVP_TRACER = ad.JVPTracer.__name__


def current_trace() -> Any:
    with take_current_trace() as trace:
        return trace


def active_traces() -> list[Any]:
    """The transforms and staging traces around the running code, innermost first."""
    traces, trace = [], current_trace()
    while trace is not None:
        traces.append(trace)
        trace = getattr(trace, "parent_trace", None)
    return traces
