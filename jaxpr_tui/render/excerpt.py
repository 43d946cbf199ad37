"""The function that made an equation, for the empty space below a small tree."""

from __future__ import annotations

import re

from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.program.model import Frame
from jaxpr_tui.program.source_text import lines_of, traced_text
from jaxpr_tui.render.code import code_line
from jaxpr_tui.render.spans import SPACE, Highlighter, Line, Span, fit, rule

_FARTHEST_DEF = 40  # Lines above the first that made an equation.


def function_lines(flat: Flat, frame: Frame) -> range:
    """From its `def` to the last line that made an equation. Empty without the source."""
    texts = lines_of(traced_text(flat.program.files[frame.file])[0] or "")
    if frame.end_line > len(texts) or texts == [""]:
        return range(0)
    own = [it for it in flat.program.frames if it[:2] == frame[:2] and frame.function[0] != "<"]
    first = min((it.line for it in own), default=frame.line)
    last = max((it.end_line for it in own), default=frame.end_line)
    start = re.compile(rf"\s*(async )?def {re.escape(frame.function.rpartition('.')[2])}\b")
    above = range(first, max(first - _FARTHEST_DEF, 0), -1)
    return range(next((it for it in above if start.match(texts[it - 1])), first), last + 1)


def lines(flat: Flat, frame: Frame, highlight: Highlighter, width: int, height: int) -> list[Line]:
    if not (numbers := function_lines(flat, frame)):
        return []
    texts, room = lines_of(traced_text(flat.program.files[frame.file])[0] or ""), height - 1
    top = max(0, min(frame.line - numbers.start - room // 2, len(numbers) - room))
    title = [Span(flat.provenance.file_names.names[frame.file], "heading")]
    found = [[SPACE, *rule(title, width - 2)]]
    for number in numbers[top : top + room]:
        text = texts[number - 1][:400]
        code = code_line(highlight(text, "python")[0], text, number, frame)
        found.append(fit([Span(f"{number:>{len(str(numbers.stop)) + 1}}  ", "dim"), *code], width))
    return found
