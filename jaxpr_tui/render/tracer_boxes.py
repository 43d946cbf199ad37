"""A tracer stack as nested boxes, which come off from the outside."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from jaxpr_tui.program.model import Layer
from jaxpr_tui.render.spans import Line, Span, cut, fit, width_of, wrap

_WIDEST = 52
_LINEARIZE = "grad passes a LinearizeTracer in this JAX, a JVPTracer in older ones."


def peeled(layers: Sequence[Layer], width: int) -> Iterator[Line]:
    """The tracers that have come off."""
    for layer in layers:
        yield [Span("╎ ", "rule"), Span(_name(layer), "dim"), Span(f" {layer.aval}", "dim")]
        for line in wrap([Span(_facts(layer), "dim")], min(width, _WIDEST) - 4):
            yield [Span("╎   ", "rule"), *line]


def boxes(layers: Sequence[Layer], width: int) -> list[Line]:
    """The first is open to view, and the rest are closed."""
    width = min(width, _WIDEST)
    layer, inside = layers[0], len(layers) - 1
    title = [Span(_name(layer), "tracer"), Span(f" {layer.aval}", "aval")]
    closed: list[Line] = []
    for level in reversed(range(min(inside, 3))):
        label = [Span(f"{inside} more: t unwraps", "dim")] if level == 0 else []
        closed = _box(label, closed, width - 4 * (level + 1), "rule")
    facts = list(wrap([Span(_facts(layer))], width - 4))
    if width_of(title) > width - 4:
        title, facts = title[:1], [[Span(layer.aval, "aval")], *facts]
    return _box(title, [*facts, *closed], width, "tracer")


def explanation(seen: Sequence[Layer], width: int) -> Iterator[Line]:
    if any(layer.type == "LinearizeTracer" for layer in seen):
        yield from wrap([Span(_LINEARIZE, "dim")], min(width, _WIDEST))


def _name(layer: Layer) -> str:
    return f".{layer.attribute} {layer.type}" if layer.attribute else layer.type


def _facts(layer: Layer) -> str:
    return " · ".join(filter(None, [f"from {layer.transform}", layer.detail]))


def _box(title: Line, contents: list[Line], width: int, role: str) -> list[Line]:
    width = max(width, 6)
    top = [Span("╭ ", role), *cut(title, width - 4), Span(" ")] if title else [Span("╭", role)]
    return [
        [*top, Span("─" * (width - width_of(top) - 1) + "╮", role)],
        *([Span("│ ", role), *fit(line, width - 4), Span(" │", role)] for line in contents),
        [Span("╰" + "─" * (width - 2) + "╯", role)],
    ]
