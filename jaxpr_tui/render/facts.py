"""The facts at the head of a report."""

from __future__ import annotations

from collections.abc import Sequence

from jaxpr_tui.analysis.reports.table import Fact
from jaxpr_tui.render.spans import DOT, Line, Span, cut, fit, joined, wrap

_LABEL = 11


def as_table(facts: Sequence[Fact], width: int) -> list[Line]:
    lines: list[Line] = []
    for label, text, kind, *_ in facts:
        if kind == "heading":
            lines += [[], [Span(f"{label:<{_LABEL}}{text}", "dim")]]
        elif kind == "row":
            name = fit([Span(label)], _LABEL - 1)
            lines.append(cut([*name, Span(f" {text}")], width))
        else:
            pieces = wrap([Span(text)], width - _LABEL)
            margins = [f"{label:<{_LABEL}}"]
            lines += [
                [Span(margins.pop() if margins else " " * _LABEL, "dim"), *it] for it in pieces
            ]
    return lines


def as_paragraph(facts: Sequence[Fact], width: int) -> list[Line]:
    """For a low pane, without the tables."""
    parts = ([Span(f"{it.label} ", "dim"), Span(it.text)] for it in facts if it.kind == "figure")
    return list(wrap(joined(parts, DOT), width))
