"""Lines of the user's source, coloured, with the expression of a frame marked."""

from __future__ import annotations

from jaxpr_tui.program.model import Frame
from jaxpr_tui.view.spans import Line, marked, plain


def expression_range(text: str, number: int, frame: Frame) -> tuple[int, int]:
    """The characters of line `number` that belong to the frame's expression."""
    if not frame.line <= number <= frame.end_line:
        return 0, 0

    def characters(offset: int) -> int:
        return len(text.encode(errors="replace")[:offset].decode(errors="ignore"))

    start = characters(frame.column) if number == frame.line else len(text) - len(text.lstrip())
    return start, characters(frame.end_column) if number == frame.end_line else len(text)


def code_line(coloured: Line, text: str, number: int, frame: Frame | None) -> Line:
    if frame:
        coloured = marked(coloured, *expression_range(text, number, frame), "expression")
    return [span._replace(text=span.text.replace("\t", "    ")) for span in coloured]


def unindented(line: Line) -> Line:
    while line and not plain(line[:1]):
        line = line[1:]
    return line and [line[0]._replace(text=line[0].text.lstrip()), *line[1:]]
