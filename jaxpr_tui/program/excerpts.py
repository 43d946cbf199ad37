"""Cutting a source file down to the functions that were traced."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from jaxpr_tui.program.model import Frame
from jaxpr_tui.program.source_text import FUNCTIONS, lines_of, parsed


def excerpt(text: str, frames: Iterable[Frame]) -> str:
    """Every other line is blank, so that each keeps its number.

    A frame that is in no function keeps only its own lines.
    """
    functions, lines = _functions(text), lines_of(text)
    kept: set[int] = set()
    spans = set()
    for frame in set(frames):
        name = frame.function.rpartition(".")[2]
        around = (it for it in functions.get(name, ()) if it[0] <= frame.line <= it[1])
        own = frame.line, min(max(frame.end_line, frame.line), len(lines))
        spans.add(max(around, default=own))
    for first, last in spans:
        kept.update(range(first, last + 1))
    cut = (line if number in kept else "" for number, line in enumerate(lines, 1))
    return "\n".join(cut).rstrip("\n") + "\n"


def _functions(text: str) -> dict[str, list[tuple[int, int]]]:
    """By name, the first and the last line of each, with its decorators."""
    if (tree := parsed(text)) is None:
        return {}
    found: dict[str, list[tuple[int, int]]] = {}
    for node in ast.walk(tree):
        if isinstance(node, FUNCTIONS):
            first = min(it.lineno for it in (node, *getattr(node, "decorator_list", ())))
            span = first, node.end_lineno or first
            found.setdefault(getattr(node, "name", "<lambda>"), []).append(span)
    return found
