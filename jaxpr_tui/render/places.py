"""Source lines as they are named on the screen."""

from __future__ import annotations

import os

from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.program.model import Frame, Program


def without_directory(source: str | None) -> str:
    return os.path.basename(source or "")


def place(flat: Flat, stack: int) -> str:
    """The file's name and the line that a call stack is shown by."""
    return without_directory(flat.provenance.source(stack))


def frame_place(program: Program, frame: Frame) -> str:
    return f"{without_directory(program.files[frame.file].path)}:{frame.line}"
