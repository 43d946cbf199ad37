"""What JAX's exceptions carry beside their message. This needs no JAX, which may not import."""

from __future__ import annotations

import re
import sys
import traceback
from types import FrameType

from jaxpr_tui.tracing.jax_compat import private_names

StackLine = tuple[str, int, str]  # A file, a line and a function.


def is_in_backward_pass(frame: FrameType | None) -> bool:
    while frame is not None and frame.f_code.co_name not in private_names.BACKWARD_PASSES:
        frame = frame.f_back
    return frame is not None


def forward_stack(error: BaseException) -> list[StackLine]:
    """The stack of the operation that JAX was transforming, which it chains in as a cause."""
    cause, seen = error.__cause__, set()
    while cause is not None and id(cause) not in seen:
        if type(cause).__name__ == private_names.FORWARD_STACK:
            entries = traceback.walk_tb(cause.__traceback__)
            return [(f.f_code.co_filename, line, f.f_code.co_name) for f, line in entries]
        seen.add(id(cause))
        cause = cause.__cause__
    return []


def is_leak(error: BaseException) -> bool:
    public = sys.modules.get("jax.errors")
    return public is not None and isinstance(error, public.UnexpectedTracerError)


def only_carries_a_stack(cause: BaseException) -> bool:
    """Whether JAX has chained it in for its traceback alone."""
    return bool(re.search("StackTrace|Traceback", type(cause).__name__))


def birthplace_in(message: str) -> StackLine | None:
    """Where a leaked tracer was made, which JAX tells only in words."""
    found = re.search(
        r"leaked intermediate value was created on line (.+?):(\d+)\S* \((.*)\)", message
    )
    return (found[1], int(found[2]), found[3].rpartition(".")[2]) if found else None
