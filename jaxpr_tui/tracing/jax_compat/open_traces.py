"""The traces that are open: around the running code, and on the stack of another thread."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from types import FrameType
from typing import Any

from jaxpr_tui.tracing.jax_compat import hooks, private_names, public_names

_NO_COUNT = "a trace that is under way shows no count of equations"
_TRANSFORMS = {
    private_names.JVP_TRACE: "grad or jvp",
    private_names.LINEARIZE_TRACE: "grad",
    private_names.BATCH_TRACE: "vmap",
}


def kinds() -> list[str]:
    """A word for each trace around the running code, innermost first, only good for comparing."""
    return [type(trace).__name__ for trace in public_names.active_traces()]


def is_staging() -> bool:
    """Whether the running code is part of a jaxpr that is being made."""
    return private_names.STAGING_TRACE in kinds()


def transforms() -> list[str]:
    """Those around the running code, outermost first, as a user would call them."""
    return [_TRANSFORMS[kind] for kind in reversed(kinds()) if kind in _TRANSFORMS]


class StagingTraces:
    """Finds a thread's open traces from its stack, since JAX keeps them in a thread-local.

    A trace is open while the call that made it is on the stack. That frame's locals are not read,
    since Python would keep a copy of them, and JAX would take that for a leak.
    """

    def __init__(self) -> None:
        self._by_maker: weakref.WeakValueDictionary[tuple[int, int], Any]
        self._by_maker = weakref.WeakValueDictionary()

    def note(self, trace: Any, constructor: FrameType) -> None:
        """For any new trace, from within its `__init__`."""
        maker = constructor.f_back
        if type(trace).__name__ == private_names.STAGING_TRACE and maker and _stages_a_body(maker):
            self._by_maker[_key(maker)] = trace

    def count_equations(self, frames: Sequence[FrameType]) -> int | None:
        """None if no trace is open in these frames. It may be called from any thread."""
        found = (self._by_maker.get(_key(frame)) for frame in frames if _stages_a_body(frame))
        # A trace has no `frame` until its `__init__` has ended.
        levels = [trace.frame for trace in found if trace is not None and hasattr(trace, "frame")]
        if not levels:
            return None
        total = 0
        for level in levels:
            equations = hooks.read(level, ("tracing_eqns", "eqns"), _NO_COUNT)
            if equations is None:
                return None
            total += len(equations)
        return total


def _stages_a_body(frame: FrameType) -> bool:
    return frame.f_code.co_name in private_names.STAGING_FUNCTIONS


def _key(frame: FrameType) -> tuple[int, int]:
    # Holding the frame would keep its locals alive. A later call that gets the same key replaces
    # the entry when it makes its own trace.
    return id(frame), id(frame.f_code)
