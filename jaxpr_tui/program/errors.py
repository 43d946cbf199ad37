"""The one exception for a user's mistake, and its text form."""

from __future__ import annotations

import os
from collections.abc import Iterable

from jaxpr_tui.program.model import Failure

OUT_OF_MEMORY = "The machine has run out of memory. Free some, or try a smaller model or batch."


class UserError(Exception):
    """Shown as a message, never as a traceback."""

    def __init__(self, failure: Failure) -> None:
        super().__init__("\n".join(describe(failure)))
        self.failure = failure

    def about(self, failure: Failure) -> UserError:
        """The same error, now that more is known of it."""
        UserError.__init__(self, failure)
        return self


class NeedsConsent(UserError):
    """A run would have effects, and the user has not allowed that."""


def user_error(message: str, hint: str = "") -> UserError:
    return UserError(Failure(message, hint))


def usage_error(message: str, hint: str = "") -> UserError:
    return UserError(Failure(message, hint, usage=True))


def short_path(path: str) -> str:
    """Relative to the working directory, for a file below it."""
    try:
        return path.removeprefix(os.path.join(os.getcwd(), ""))
    except FileNotFoundError:
        return path


def describe(failure: Failure) -> list[str]:
    lines = failure.message.split("\n")
    for frame in failure.frames:
        lines.append(f"  {short_path(frame.path)}:{frame.line} in {frame.function}")
        if frame.code:
            lines.append(f"    {frame.code}")
    return lines + (failure.hint.split("\n") if failure.hint else [])


def crash_report(error: BaseException) -> str:
    """A fault of our own: where it happened, and none of the user's data."""
    import traceback

    if isinstance(error, MemoryError):
        return OUT_OF_MEMORY
    package = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    places = [
        f"  {frame.filename.removeprefix(package + os.sep)}:{frame.lineno} in {frame.name}"
        for frame in traceback.extract_tb(error.__traceback__)[-8:]
    ]
    summary = f"internal error: {type(error).__name__}: {str(error)[:300]}"
    return "\n".join([summary, *places, "This is a bug in jaxpr-tui. Please report these lines."])


def suggestion(word: str, choices: Iterable[str]) -> str:
    import difflib

    near = difflib.get_close_matches(word, list(choices), n=3)
    return f" Did you mean {' or '.join(near)}?" if near else ""
