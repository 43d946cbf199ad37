"""What the row of a group says: its name, or a line of source, beside its figures."""

from __future__ import annotations

from collections.abc import Sequence

from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.program.source_text import traced_line
from jaxpr_tui.render import group_columns
from jaxpr_tui.render.outline import Fold
from jaxpr_tui.render.overlays import GroupColumn
from jaxpr_tui.render.spans import SPACE, Highlighter, Line, Span, cut, fit, width_of

_LONGEST_CODE = 200
_LEAST_CODE = 24  # Before the names of the groups that are joined with a line.


def label(flat: Flat, fold: Fold, highlight: Highlighter, room: int) -> Line:
    if fold.frame is None:
        return [Span(_end_of(fold.label, room), "keyword" if fold.noun == "pass" else "heading")]
    names, frame = flat.provenance.file_names, fold.frame
    code = (traced_line(flat.program.files[frame.file], frame.line) or "").strip()
    is_bare = code and names.names[frame.file] == names.main
    place = str(frame.line) if is_bare else flat.provenance.short_place(frame)
    text = highlight(code[:_LONGEST_CODE], "python")[0] if code else [Span(f"in {frame.function}")]
    line = [Span(f"{place}  ", "dim"), *text]
    if not fold.label:
        return line
    joined_with = _end_of(fold.label, room - min(width_of(line), _LEAST_CODE) - 3)
    return [Span(joined_with, "heading"), Span(" › ", "dim"), *line]


def _end_of(label: str, room: int) -> str:
    """Of several joined names, the first and the last say the most. A count always stays."""
    names = label.split(" › ")
    for left_out in range(1, len(names) - 1):
        if len(label) > room:
            label = " › ".join([names[0], "…", *names[1 + left_out :]])
    name, times, count = label.rpartition(" ×")
    kept = room - len(times + count)
    return f"{name[: kept - 1]}…{times}{count}" if len(name) > kept > 1 else label


def beside_figures(
    name: Line, note: Line, columns: Sequence[GroupColumn], fold: Fold, room: int
) -> Line:
    """A long name takes the place of empty cells, and a line of code that of the lesser figures."""
    cells = [group_columns.cell(column, fold) for column in columns]
    note = [SPACE, *note] if note else []
    needed = width_of(name) + width_of(note)
    for index, column in enumerate(columns):
        is_empty = not cells[index][0].text.strip()
        may_go = is_empty or (fold.frame is not None and column.gives_way)
        if needed <= room - sum(map(width_of, cells)):
            break
        cells[index] = [] if may_go else cells[index]
        if not may_go:
            break
    figures = [span for cell in cells for span in cell]
    room -= width_of(figures)
    note = cut(note, max(room - _LEAST_CODE // 2, room // 2))
    return [*fit(name, room - width_of(note)), *note, *figures]
