"""What the commands do that need the program's values. Each runs the program if it must."""

from __future__ import annotations

from functools import partial

from jaxpr_tui.analysis.values import computed
from jaxpr_tui.program import attachments
from jaxpr_tui.program.array_view import KIND as ARRAY
from jaxpr_tui.program.errors import user_error
from jaxpr_tui.program.text import counted
from jaxpr_tui.program.values import KIND as VALUES
from jaxpr_tui.view import origins
from jaxpr_tui.view.pages.array import ArrayPage
from jaxpr_tui.view.running import Then
from jaxpr_tui.view.session import Session


def toggle(session: Session) -> None:
    if VALUES not in session.explorer.lens.attachments:
        session.answers.agree(VALUES)
        session.running.want()
        return
    session.running.drop()
    if (page := session.workspace.page) and (page.needs == VALUES or page.consults):
        session.workspace.open_page(None)
    session.explore(lambda explorer: explorer.detach(VALUES), "Hiding the values")


def _with_values(session: Session, then: Then) -> None:
    if VALUES in session.explorer.lens.attachments:
        then()
    else:
        session.running.want(then)


def _is_snapshot(session: Session) -> bool:
    return session.loaded.job is not None and session.loaded.job.is_snapshot


def origin(session: Session) -> None:
    _with_values(session, partial(origins.go_to_next, session))


def trip(session: Session, step: int) -> None:
    count = session.workspace.count

    def turn() -> None:
        explorer, row = session.explorer, session.explorer.tree.row
        found = computed(explorer.lens)
        item = None if row is None else explorer.outline.items[row]
        loops = [] if item is None else found.loops_around(item)
        own = None if explorer.item is None else explorer.flat.equation_at(explorer.item)
        if (loop := own if own in found.loops else next(reversed(loops), None)) is None:
            raise user_error("This row is in no loop.")
        if loop not in found.loops:
            raise user_error("This loop was not stepped through.")
        if _is_snapshot(session):
            raise user_error("A snapshot holds one trip of each loop, and cannot be run for more.")
        trips = found.loops[loop].trips
        wanted = session.running.trip_of(explorer.lens, loop) + step if count is None else count
        if not 0 <= wanted < trips:
            numbers = f", from 0 to {trips - 1:,}" if trips > 1 else ""
            raise user_error(f"This loop made {counted(trips, 'trip')}{numbers}.")
        session.running.turn(explorer.lens, {loop: wanted})

    _with_values(session, turn)


def look_inside(session: Session) -> None:
    def open_page() -> None:
        explorer = session.explorer
        if (value := explorer.variable) is None:
            raise user_error("This row has no variable.")
        reading = computed(explorer.lens).reading(value)
        if reading is None or not reading.size:
            raise user_error(f"The run has no numbers for {explorer.flat.name(value)}.")
        session.answers.forget_failure(ARRAY)
        session.offer(ArrayPage(explorer.lens, value))

    if _is_snapshot(session):
        raise user_error(attachments.missing_from_snapshot(ARRAY).error)
    _with_values(session, open_page)
