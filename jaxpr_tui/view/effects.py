"""What a session asks of the world outside it."""

from __future__ import annotations

from typing import NamedTuple

from jaxpr_tui.program.model import Failure
from jaxpr_tui.protocol.job import Job
from jaxpr_tui.protocol.messages import Cancel, Question


class Load(NamedTuple):
    job: Job
    fresh: bool  # In a new process, which reads the user's files again.


class OpenEditor(NamedTuple):
    path: str
    line: int


class CopyToClipboard(NamedTuple):
    text: str


class TurnSlide(NamedTuple):
    by: int


class ListSlides(NamedTuple):
    """Open the list of the talk's slides."""


class Interrupt(NamedTuple):
    """Raise `KeyboardInterrupt` in the running script."""


class Suspend(NamedTuple):
    """Hand the terminal back to the shell, until its `fg`."""


class Quit(NamedTuple):
    code: int
    failure: Failure | None = None  # To print once the terminal is restored.


Effect = (
    Load
    | Question
    | Cancel
    | OpenEditor
    | CopyToClipboard
    | TurnSlide
    | ListSlides
    | Interrupt
    | Suspend
    | Quit
)
