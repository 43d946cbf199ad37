"""Lines of the user's source, coloured, with the expression of a frame marked."""

from __future__ import annotations

from itertools import islice

from jaxpr_tui.program.model import Frame
from jaxpr_tui.render.spans import Line, Span, cut, fit, marked, plain, width_of, wrap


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


def with_margin(margin: Line, code: Line, width: int, role: str, most_lines: int) -> list[Line]:
    """A long line wraps below its own indentation, and beside the last cell of the margin."""
    text, room = plain(code), width - width_of(margin)
    pieces = list(islice(wrap(code, room, len(text) - len(text.lstrip()) + 2), most_lines + 1))
    if len(pieces) > most_lines:
        pieces[most_lines - 1 :] = [cut([*pieces[most_lines - 1], Span(" " * room)], room)]
    blank = [Span(" " * (width_of(margin) - 1)), margin[-1]]
    return [
        fit((blank if y else margin) + piece, width, role) for y, piece in enumerate(pieces or [[]])
    ]


def unindented(line: Line) -> Line:
    while line and not plain(line[:1]):
        line = line[1:]
    return line and [line[0]._replace(text=line[0].text.lstrip()), *line[1:]]
