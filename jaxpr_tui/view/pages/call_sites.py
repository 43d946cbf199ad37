"""Menus of places in the tree: the origins of a value, and the calls that share an operation."""

from __future__ import annotations

from collections.abc import Sequence

from jaxpr_tui.analysis.flow import ValueSource
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Equation, as_value
from jaxpr_tui.render.notation import Notation
from jaxpr_tui.render.places import place
from jaxpr_tui.render.spans import Line, Span
from jaxpr_tui.view.pages.base import Menu
from jaxpr_tui.view.surface import SurfaceContext
from jaxpr_tui.view.tree.explorer import Explorer

_ROOM = 60


def go_to_origin(explorer: Explorer, origin: ValueSource) -> None:
    explorer.go_to(origin.item)
    explorer.select(as_value(origin.atom))


def origins(notation: Notation, name: str, found: Sequence[ValueSource]) -> Menu:
    flat = notation.flat

    def line(index: int) -> Line:
        item, atom = found[index]
        call, equation = flat.site_of_item(item).call, flat.equation_at(item)
        inside = f"in {call.label}" if call else "at the top level"
        where = "" if equation is None else place(flat, flat.stacks[equation])
        spans = [Span(f"{flat.name(atom)} in ", "literal")] if as_value(atom) is None else []
        spans += [*notation.item(item, _ROOM), Span(f"  {inside}  {where}", "dim")]
        return [span._replace(click=None) for span in spans]

    def choose(context: SurfaceContext, index: int) -> None:
        context.offer(None)  # Going back skips the menu.
        context.jump(lambda explorer: go_to_origin(explorer, found[index]), "Going there")

    return Menu(f"{name} has {len(found)} origins", len(found), line, choose)


def call_sites(lens: Lens, equations: Sequence[Equation]) -> Menu:
    flat = lens.flat

    def line(index: int) -> Line:
        holders = [site.holder for site in flat.enclosing(flat.site_of(equations[index]))]
        calls = (f"{flat.operation(holder).primitive} {holder}" for holder in reversed(holders))
        where = place(flat, flat.stacks[holders[0]]) if holders else ""
        number = Span(f"equation {equations[index]}", "heading")
        return [number, Span(f"  in {' › '.join(calls)}"), Span(f"  {where}", "dim")]

    def choose(context: SurfaceContext, index: int) -> None:
        context.offer(None)
        context.jump(lambda explorer: explorer.go_to(equations[index]), "Going there")

    return Menu(f"{len(equations):,} calls share this operation", len(equations), line, choose)
