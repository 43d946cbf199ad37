"""An exception from the user's program as a short message with the user's own frames."""

from __future__ import annotations

import linecache
import os
import re
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import FrameType

from jaxpr_tui.program.errors import OUT_OF_MEMORY, UserError, suggestion
from jaxpr_tui.program.model import Failure, FailureFrame
from jaxpr_tui.tracing.jax_compat import errors
from jaxpr_tui.tracing.libraries import adapters, ipython
from jaxpr_tui.tracing.python import code_owners, private_strings, used_files

LEAK_HINT = "Return the value from the transformed function, and do not store it outside."
_MAX_FRAMES = 8
_MAX_CAUSES = 3
_MAX_MESSAGE_LINES = 14
# The code of ours that runs in the midst of the user's.
_HOOKS = tuple(
    os.path.join(os.path.dirname(os.path.dirname(__file__)), room)
    for room in ("jax_compat", "libraries", "recording")
)


@contextmanager
def running_user_code(activity: str) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except BaseException as error:
        raise UserError(failure_of(error, activity)) from None


def frame_at(path: str, line: int, function: str) -> FailureFrame:
    return FailureFrame(path, line, function, linecache.getline(path, line).strip())


def failure_of(
    error: BaseException, activity: str, further: Sequence[FailureFrame] = ()
) -> Failure:
    """`further` are lines that have a part in it, though they are in no traceback."""
    if isinstance(error, UserError):
        return error.failure
    stack = traceback.extract_tb(error.__traceback__)
    # What fails in a frame of ours is our fault, unless it only ran out of stack or of memory.
    is_ours = stack and stack[-1].filename.startswith(_HOOKS)
    if is_ours and not isinstance(error, (RecursionError, MemoryError, KeyboardInterrupt)):
        raise error
    text, frames = _text(error), _user_frames(error)
    if isinstance(error, ImportError):
        used_files.note_failed_import(error)
    if leak := errors.birthplace_in(text):
        further = [*further, frame_at(*leak)]
    for frame in further:
        frames = [*(known for known in frames if known[:2] != frame[:2]), frame]
    if isinstance(error, SyntaxError) and error.filename:
        code, text = (error.text or "").strip(), error.msg
        frames.append(FailureFrame(error.filename, error.lineno or 0, "<module>", code))
    if isinstance(error, KeyboardInterrupt):
        message = f"{activity} was ended by a KeyboardInterrupt."
    elif isinstance(error, SystemExit):
        message = f"{activity} was ended by sys.exit({error.code!r})."
    else:
        message = f"{activity} failed: {type(error).__name__}: {_shorten(text)}".rstrip(": ")
    causes = (f"\nCaused by {type(c).__name__}: {_shorten(_text(c))}" for c in _causes(error))
    hint = _hint(error, frames[-1].code if frames else "")
    message += "".join(causes)
    private = _private_in(f"{message}\n{hint}", error)
    modules = private_strings.modules(ipython.cells())
    return Failure(message, hint, tuple(frames[-_MAX_FRAMES:]), private=private, modules=modules)


def _private_in(message: str, error: BaseException) -> tuple[str, ...]:
    """The strings that an error quotes from the user's variables, innermost frame first."""
    frames = [frame for it in (error, *_causes(error)) for frame, _ in _walk(it)]
    own = [it for it in frames if code_owners.owner(it.f_code.co_filename) == "user"]
    variables = [
        value
        for names in (*(it.f_locals for it in own), *(it.f_globals for it in own))
        for name, value in list(names.items())
        if not name.startswith("__")
    ]
    near = private_strings.near(variables)
    # A plain word may as well be the library's that has raised the error.
    constants = (it for frame in frames if frame not in own for it in frame.f_code.co_consts)
    wording = "\n".join(it for it in constants if isinstance(it, str))
    echoes = private_strings.echoes(near, message) - private_strings.echoes(near, wording)
    return tuple(sorted({*private_strings.occurring(near, message), *echoes}))


def _walk(error: BaseException) -> list[tuple[FrameType, int]]:
    return list(traceback.walk_tb(error.__traceback__))[::-1]


def _user_frames(error: BaseException) -> list[FailureFrame]:
    """In a backward pass, the forward line comes between the call of grad and any rule."""
    outer: list[FailureFrame] = []
    backward: list[FailureFrame] = []
    for frame, line in traceback.walk_tb(error.__traceback__):
        if code_owners.is_users_line(frame.f_code.co_filename):
            found = frame_at(frame.f_code.co_filename, line, frame.f_code.co_name)
            (backward if errors.is_in_backward_pass(frame) else outer).append(found)
    known = {*outer, *backward}
    for path, line, function in errors.forward_stack(error):
        if code_owners.is_users_line(path):
            found = frame_at(path, line, function)
            if found not in known:
                outer.append(found)
    return outer + backward


def brief(error: BaseException) -> str:
    first_line = _text(error).strip().partition("\n")[0][:200]
    return f"{type(error).__name__}: {first_line}".rstrip(": ")


def explained(error: BaseException) -> str:
    """Its first lines, where one would not give the reason."""
    return _shorten(_text(error)) or type(error).__name__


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
        if cause is None or errors.only_carries_a_stack(cause):
            break
        if _text(cause) not in _text(error) or not _text(cause):
            causes.append(cause)
        error = cause
    return causes


def _shorten(text: str) -> str:
    lines = [line[:600] for line in text.splitlines() if line.strip()]
    rest = len(lines) - _MAX_MESSAGE_LINES
    if rest > 0:
        lines[_MAX_MESSAGE_LINES:] = [f"… {rest} more lines"]
    return "\n".join(lines)


def _hint(error: BaseException, code: str) -> str:
    text = _text(error)
    if isinstance(error, ImportError):
        return _import_hint(error, text)
    if isinstance(error, MemoryError) or "RESOURCE_EXHAUSTED" in text:
        return OUT_OF_MEMORY
    if type(error).__name__ == "BdbQuit":
        return (
            "A debugger gets no terminal under jaxpr-tui. Set PYTHONBREAKPOINT=0 to pass over "
            "breakpoint(), or run the code with python and call jaxpr_tui.explore(f, x) there."
        )
    if errors.is_leak(error):
        return LEAK_HINT
    if (adapter := adapters.of_object(error)) and (advice := adapter.advice(error)):
        return advice
    makes_a_mesh = re.search(r"jax\.devices\(|make_mesh\(|device_mesh\(", code)
    if isinstance(error, ValueError) and makes_a_mesh:
        return "If the mesh needs more devices than JAX sees, --devices N fakes N of them."
    if axis := re.search(r"[uU]nbound axis name: (\w+)", text):
        return f"Bind the axis, as in: --axis {axis[1]}=8"
    return ""


def _import_hint(error: ImportError, text: str) -> str:
    name = re.match(r"cannot import name '([^']*)'", text)
    if name is None:
        return environment_hint() or "Install it here, or name a Python that has it with --python."
    if "circular import" in text:
        return "Two modules import each other, or a file of yours has the name of a library."
    module = sys.modules.get(error.name or "")
    near = suggestion(name[1], vars(module) if module else ())
    if error.path and code_owners.owner(error.path) == "user":
        return f"{error.name} defines no {name[1]}.{near or ' Check its spelling.'}"
    return (
        f"The installed {error.name} has no {name[1]}.{near} The code may be written for another "
        "version of it: --python traces in another environment."
    )


def environment_hint() -> str:
    for variable in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        active = os.environ.get(variable)
        if active and os.path.realpath(active) != os.path.realpath(sys.prefix):
            python = os.path.join(active, "bin", "python")
            return f"Another environment is active. To trace with it, add: --python {python}"
    return ""
