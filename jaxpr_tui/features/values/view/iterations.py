"""Choosing the iteration that each loop shows."""

from __future__ import annotations

from collections.abc import Mapping

from jaxpr_tui.analysis.numbers import Equation, Item
from jaxpr_tui.analysis.reports.table import ReportRow
from jaxpr_tui.features.values.analysis.computed import computed
from jaxpr_tui.features.values.record.values import KIND as VALUES
from jaxpr_tui.view.session import Session


def chosen(session: Session, loop: Equation) -> int:
    """The one that it shows, or is about to."""
    lens = session.explorer.lens
    shown = computed(lens).loops[loop].shown
    if not session.answers.is_stale(VALUES):
        return shown
    requested: dict[object, int] = dict(session.answers.request(VALUES).iterations)
    return requested.get(lens.flat.place_of(loop), shown)


def choose(session: Session, iterations: Mapping[Equation, int]) -> None:
    flat, requested = session.explorer.flat, dict(session.answers.request(VALUES).iterations)
    requested |= {flat.place_of(loop): iteration for loop, iteration in iterations.items()}
    session.answers.change_request(VALUES, iterations=tuple(requested.items()))
    session.shown_answers.keep(VALUES)


def show(session: Session, item: Item, iterations: tuple[int, ...]) -> None:
    """Of the loops around an item, outermost first."""
    found = computed(session.explorer.lens)
    if found.shown_trips(item) != iterations or session.answers.is_stale(VALUES):
        choose(session, dict(zip(found.loops_around(item), iterations, strict=False)))


def show_those_of_row(session: Session, row: ReportRow) -> None:
    iterations = row.fields["trips"]
    if iterations and isinstance(iterations, tuple):
        show(session, row.items[0], tuple(map(int, iterations)))
