"""What the commands do that need the program's values. Each runs the program if it must."""

from __future__ import annotations

from functools import partial

from jaxpr_tui.features.values.analysis.computed import computed
from jaxpr_tui.features.values.record.array_view import KIND as ARRAY
from jaxpr_tui.features.values.record.values import KIND as VALUES
from jaxpr_tui.features.values.view import iterations, origins
from jaxpr_tui.features.values.view.array_page import ArrayPage
from jaxpr_tui.program import attachments
from jaxpr_tui.program.errors import user_error
from jaxpr_tui.program.text import counted
from jaxpr_tui.view import next_finding
from jaxpr_tui.view.session import Session
from jaxpr_tui.view.shown_answers import Then
from jaxpr_tui.view.tree.explorer import Explorer


def toggle(session: Session) -> None:
    if VALUES not in session.explorer.lens.attachments:
        session.answers.consent(VALUES)
        session.shown_answers.want(VALUES)
        return
    session.shown_answers.drop(VALUES)
    if (page := session.workspace.page) and (page.needs == VALUES or page.consults):
        session.workspace.open_page(None)
    session.explore(lambda explorer: explorer.detach(VALUES), "Hiding the values")


def _with_values(session: Session, then: Then) -> None:
    if VALUES in session.explorer.lens.attachments:
        then()
    else:
        session.shown_answers.want(VALUES, then)


def _is_file(session: Session) -> bool:
    return session.loaded.job is not None and session.loaded.job.file is not None


def has_harmful_nan(explorer: Explorer) -> bool:
    return 1 in computed(explorer.lens).harmful


def has_only_findings(explorer: Explorer) -> bool:
    has_nan = VALUES in explorer.lens.attachments and has_harmful_nan(explorer)
    return not has_nan and any(finding.kind == "wrong" for finding in next_finding.known(explorer))


def is_in_loop(explorer: Explorer) -> bool:
    if explorer.item is None:
        return False
    found = computed(explorer.lens)
    return any(item in found.loops for item in (explorer.item, *found.loops_around(explorer.item)))


def go_to_origin(session: Session) -> None:
    explorer, failed = session.explorer, session.answers.current(VALUES)
    cannot_run = failed is not None and failed.error and not failed.needs_consent
    is_unrun = VALUES not in explorer.lens.attachments
    if is_unrun and (has_only_findings(explorer) or (cannot_run and next_finding.known(explorer))):
        next_finding.go(session)
    else:
        _with_values(session, partial(origins.go_to_next, session))


def next_iteration(session: Session) -> None:
    _move_along_loop(session, 1)


def previous_iteration(session: Session) -> None:
    _move_along_loop(session, -1)


def _move_along_loop(session: Session, step: int) -> None:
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
        if _is_file(session):
            raise user_error(
                "A snapshot holds one iteration of each loop, and cannot be run for more."
            )
        trips = found.loops[loop].trips
        wanted = iterations.chosen(session, loop) + step if count is None else count
        if not 0 <= wanted < trips:
            numbers = f", from 0 to {trips - 1:,}" if trips > 1 else ""
            raise user_error(f"This loop made {counted(trips, 'iteration')}{numbers}.")
        iterations.choose(session, {loop: wanted})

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

    if _is_file(session):
        raise user_error(attachments.missing_from_file(session.explorer.program, ARRAY).error)
    _with_values(session, open_page)
