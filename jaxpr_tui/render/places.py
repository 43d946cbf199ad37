"""Source lines as they are named on the screen."""

from __future__ import annotations

from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.program.model import Frame
from jaxpr_tui.program.source_text import traced_line

_LONGEST_CODE = 200


def short_source(flat: Flat, source: str | None) -> str:
    return flat.provenance.file_names.short(source)


def place(flat: Flat, stack: int) -> str:
    """The file's name and the line that a call stack is shown by."""
    return short_source(flat, flat.provenance.source(stack))


def code_of(flat: Flat, stack: int | None, frame: Frame | None = None) -> str:
    """The text of that line, or of another `frame`'s. Empty if it cannot be had."""
    frame = frame or (None if stack is None else flat.provenance.frame(stack))
    code = traced_line(flat.program.files[frame.file], frame.line) if frame else None
    return (code or "").strip()[:_LONGEST_CODE]
