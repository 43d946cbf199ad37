"""The notation and the marks, for someone who has never read a jaxpr."""

from __future__ import annotations

import re
from collections.abc import Iterator

from jaxpr_tui.extension.installed import features
from jaxpr_tui.render.spans import Line, Span, fit, wrap

INTRODUCTION = (
    "A jaxpr is the list of array operations that JAX recorded while it ran your function on "
    "stand-ins, called tracers. Each row is one equation: it applies a primitive to operands, and "
    "binds each result to a new variable. No variable is ever bound twice. The keys follow below."
)
_ABOUT_KEYS = re.compile(r"^After v: |\. R lists .*|\. A folded row counts .*")
_EXAMPLE = [
    Span("  c", "variable"),
    Span(":f32[2,3]", "aval"),
    Span(" = ", "dim"),
    Span("dot_general", "primitive"),
    Span("[sum=1·0]", "param"),
    Span(" a b", "variable"),
]
_MARKS = [
    (Span("f32[2,3]", "aval"), "An aval: dtype and shape, and no data. ~ marks a weak type"),
    (Span("[sum=1·0]", "param"), "The main params: here axis 1 of a is summed with axis 0 of b"),
    (
        Span("in const out", "keyword"),
        "A body's arguments, its captured arrays, and what it returns",
    ),
    (
        Span("# y from x", "path"),
        "The letters are JAX's. After # is what your code calls the result, and the inputs",
    ),
    (Span("▸ ▾", "keyword"), "A loop, a call or a line of your code: folded, unfolded"),
    (
        Span("● ○ ·", "uses"),
        "The selected variable's definition, a use, and its form inside a body",
    ),
    (Span("← →", "dim"), "The operand that feeds an argument; what an output becomes"),
    (Span("φ(a, b)", "dim"), "A loop carry: a in the first iteration, b in the later ones"),
    (Span("•", "match"), "A match. A folded row counts its marks, and the scrollbar shows them"),
    (Span("dead", "warning"), "Nothing needs it, so dead code elimination (DCE) removes it"),
    (Span("▲ broadcast", "error"), "A check has found something here. R lists the findings"),
    (Span("✗", "error"), "It has a part in the error that ended the trace"),
]
_LAST_MARKS = [
    (Span("bwd", "backward"), "Part of the backward pass of the source line shown"),
    (Span("…3", "dim"), "Three more results or operands, which the detail pane lists"),
    (Span("_", "variable"), "A result that nothing reads"),
]


def marks(is_for_a_page: bool = False) -> list[tuple[Span, str]]:
    added = (mark for feature in features() for mark in feature.marks)
    found = [*_MARKS, *((Span(it.text, it.role), it.meaning) for it in added), *_LAST_MARKS]
    if is_for_a_page:  # It has none of the keys that these name.
        return [(mark, _ABOUT_KEYS.sub("", meaning)) for mark, meaning in found if mark.text != "≡"]
    return found


def lines(width: int) -> Iterator[Line]:
    yield from wrap([Span(INTRODUCTION)], width)
    yield from ([], _EXAMPLE, [])
    for mark, meaning in marks():
        yield from wrap([*fit([Span("  "), mark], 16), Span(meaning)], width, 16)
    yield []
