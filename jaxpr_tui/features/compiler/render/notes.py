"""What XLA made of an equation, for the rows and the detail pane."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Equation, Item
from jaxpr_tui.features.compiler.analysis import targets
from jaxpr_tui.features.compiler.analysis.compiled import compiled
from jaxpr_tui.program.text import counted
from jaxpr_tui.render.overlays import PEER, Overlay
from jaxpr_tui.render.spans import Line, Span, joined, wrap
from jaxpr_tui.xla import linking

_MOST_NAMED = 8
_MOST_KERNELS = 3


def hlo_title(lens: Lens) -> str:
    return f"XLA on {targets.name(lens)}"


def peers(lens: Lens, item: Item) -> Sequence[Equation]:
    equation = lens.flat.equation_at(item)
    return [] if equation is None else compiled(lens).fused_with(equation)


def hlo_section(lens: Lens, item: Item, width: int) -> list[Line]:
    flat, found = lens.flat, compiled(lens)
    equation, value = flat.equation_at(item), flat.value_at(item)
    lines = [] if equation is None else list(_fate(lens, equation))
    definer = equation if value is None else flat.definers[value]
    if definer is not None and (sharding := found.shardings.get(definer)):
        lines.append([Span("XLA's sharding ", "dim"), Span(sharding.text, "aval")])
    return [piece for line in lines for piece in wrap(line, width, 2)]


def _fate(lens: Lens, equation: Equation) -> Iterator[Line]:
    found = compiled(lens)
    kernels, rows = found.kernels_of(equation), found.rows_of.get(equation, ())
    if control := [row for row in rows if found.record.kinds[row] == linking.CONTROL]:
        yield [Span(f"A {found.opcode(control[0])}: "), Span(found.name(control[0]), "variable")]
        if kernels:
            yield [
                Span(
                    f"Its counting, slicing and stacking are in {counted(len(kernels), 'kernel')}."
                )
            ]
        return
    if len(kernels) > 1:
        yield [Span(f"It is in {len(kernels):,} kernels.")]
    for row in kernels[:_MOST_KERNELS]:
        name, is_alone = Span(found.name(row), "variable"), len(found.equations_of(row)) == 1
        if found.record.kinds[row] == linking.LIBRARY:
            library = "" if found.library(row) in name.text else f" ({found.library(row)})"
            yield [Span("A library call: "), name, Span(library, "dim")]
        else:
            yield [Span("Its own kernel: " if is_alone else "Fused into "), name]
    if others := found.fused_with(equation):
        names = (
            [Span(f"{lens.flat.operation(e).primitive} {e}", "primitive", ("go", e))]
            for e in others[:_MOST_NAMED]
        )
        rest = f" and {len(others) - _MOST_NAMED:,} more" if others[_MOST_NAMED:] else ""
        yield [PEER, Span(" with ", "dim"), *joined(names, Span(", ", "dim")), Span(rest, "dim")]
    if kernels:
        return
    if rows:
        text = f"A {found.opcode(rows[0])}, which is no kernel: "
        yield [Span(text), Span(found.name(rows[0]), "variable")]
    elif equation in lens.flat.bodies_of:
        yield [
            Span("No instruction is linked to the call itself. Its equations may have some.", "dim")
        ]
    else:
        yield [Span("No instruction is linked to it.", "dim")]


OVERLAY = Overlay(hlo_title, hlo_section, peers=peers, prepare=compiled)
