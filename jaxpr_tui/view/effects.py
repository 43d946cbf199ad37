"""What a session asks of the world outside it."""

from __future__ import annotations

from typing import NamedTuple

from jaxpr_tui.program.model import Failure
from jaxpr_tui.protocol.messages import Job, Lower


class Load(NamedTuple):
    job: Job
    fresh: bool  # In a new process, which reads the user's files again.


class Edit(NamedTuple):
    path: str
    line: int


class Copy(NamedTuple):
    text: str


class TurnSlide(NamedTuple):
    by: int


class ListSlides(NamedTuple):
    pass


class Interrupt(NamedTuple):
    """Raise `KeyboardInterrupt` in the running script."""


class Suspend(NamedTuple):
    pass


class Quit(NamedTuple):
    code: int
    failure: Failure | None = None  # To print once the terminal is restored.


Effect = Load | Lower | Edit | Copy | TurnSlide | ListSlides | Interrupt | Suspend | Quit
