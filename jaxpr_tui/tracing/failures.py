"""An exception from the user's program as a short message with the user's own frames."""

from __future__ import annotations

import os
import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from jaxpr_tui.program.errors import UserError
from jaxpr_tui.program.model import Failure, FailureFrame
from jaxpr_tui.tracing import places
from jaxpr_tui.tracing.internals import hooks

_MAX_FRAMES = 8
_MAX_CAUSES = 3
_MAX_MESSAGE_LINES = 14
_INTERNALS = os.path.join(os.path.dirname(__file__), "internals")


@contextmanager
def running_user_code(activity: str) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except BaseException as error:
        raise UserError(failure_of(error, activity)) from None


def failure_of(error: BaseException, activity: str) -> Failure:
    if isinstance(error, UserError):
        return error.failure
    stack = traceback.extract_tb(error.__traceback__)
    # A hook that fails in its own frame is our fault, unless it only ran out of the user's stack.
    is_ours = stack and stack[-1].filename.startswith(_INTERNALS)
    if (
        is_ours
        and stack[-1].name not in hooks.PASS_THROUGH
        and not isinstance(error, RecursionError)
    ):
        raise error
    frames = [
        FailureFrame(frame.filename, frame.lineno or 0, frame.name, frame.line or "")
        for frame in stack
        if places.owner(frame.filename) == "user" and frame.filename != places.EXPRESSION_FILE
    ]
    text = _text(error)
    if isinstance(error, SyntaxError) and error.filename:
        code, text = (error.text or "").strip(), error.msg
        frames.append(FailureFrame(error.filename, error.lineno or 0, "<module>", code))
    if isinstance(error, SystemExit):
        message = f"{activity} was ended by sys.exit({error.code!r})."
    else:
        message = f"{activity} failed: {type(error).__name__}: {_shorten(text)}".rstrip(": ")
    causes = (f"\nCaused by {type(c).__name__}: {_shorten(_text(c))}" for c in _causes(error))
    hint = _hint(error, frames[-1].code if frames else "")
    return Failure(message + "".join(causes), hint, tuple(frames[-_MAX_FRAMES:]))


def _text(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:  # This runs the user's `__str__`.
        return ""


def _causes(error: BaseException) -> list[BaseException]:
    """What it was raised from, or holds as a group. JAX chains its own tracebacks in, too."""
    causes: list[BaseException] = []
    for _ in range(_MAX_CAUSES):
        members = getattr(error, "exceptions", None) if "Group" in type(error).__name__ else None
        cause = members[0] if members else error.__cause__
        if cause is None or re.search("StackTrace|Traceback", type(cause).__name__):
            break
        causes += [cause] * (_text(cause) not in _text(error) or not _text(cause))
        error = cause
    return causes


def _shorten(text: str) -> str:
    lines = [line[:600] for line in text.splitlines() if line.strip()]
    rest = len(lines) - _MAX_MESSAGE_LINES
    return "\n".join(lines[:_MAX_MESSAGE_LINES] + [f"… {rest} more lines"] * (rest > 0))


def _hint(error: BaseException, code: str) -> str:
    text = _text(error)
    if isinstance(error, ImportError):
        return environment_hint() or "Install it here, or name a Python that has it with --python."
    if type(error).__name__ == "TraceContextError":
        return "Pass the NNX module as an ARG: 'mymod:nnx.jit(lambda m, x: m(x))' model 'f32[8,4]'"
    if isinstance(error, ValueError) and re.search(
        r"jax\.devices\(|make_mesh\(|device_mesh\(", code
    ):
        return "If the mesh needs more devices than this machine has, fake them: --devices 8"
    if axis := re.search(r"[uU]nbound axis name: (\w+)", text):
        return f"Bind the axis, as in: --axis {axis[1]}=8"
    return ""


def environment_hint() -> str:
    for variable in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        active = os.environ.get(variable)
        if active and os.path.realpath(active) != os.path.realpath(sys.prefix):
            python = os.path.join(active, "bin", "python")
            return f"Another environment is active. To trace with it, add: --python {python}"
    return ""
