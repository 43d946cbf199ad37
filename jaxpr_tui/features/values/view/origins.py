"""Leading from a NaN to the equation that made it, and on to the infinity that took part."""

from __future__ import annotations

from functools import partial

from jaxpr_tui.features.values.analysis import nans
from jaxpr_tui.features.values.analysis.computed import computed
from jaxpr_tui.features.values.record.values import KIND as VALUES
from jaxpr_tui.features.values.view import iterations
from jaxpr_tui.program.errors import user_error
from jaxpr_tui.view import next_finding
from jaxpr_tui.view.session import Session
from jaxpr_tui.view.tree.explorer import Explorer

_LAST = "the origin that ! has last led to"


def go_to_next(session: Session) -> None:
    """For when the values are there."""
    last = session.notes.get(_LAST)

    def go(explorer: Explorer) -> list[int]:
        trail = _ahead(explorer, last)
        if trail:
            found = computed(explorer.lens)
            item = found.item_of(found.record.origins[trail[0]])
            assert item is not None
            if not explorer.lens.present[item]:
                raise user_error("DCE has removed where it comes from. D brings it back.")
            with explorer.jumping():
                explorer.go_to(item)
        return trail

    session.explore(go, "Finding the origin", partial(_arrive, session))


def _ahead(explorer: Explorer, last: int | None) -> list[int]:
    """The origins that are still to be visited: those of the selected value, or of the outputs."""
    found, selection = computed(explorer.lens), explorer.selection
    origins, here = found.record.origins, explorer.item
    trail = found.trail(found.blamed(selection.value) if selection else None)
    # On another trip of its loop, the same equation has another origin.
    visited = [n for n in trail if found.item_of(origins[n]) == here]
    if last is not None and found.item_of(origins[last]) == here:
        visited = [n for n in visited if origins[n].kind == origins[last].kind]
    else:
        visited = [n for n in visited if origins[n].causes and not selection]
    position = trail.index(visited[0]) + 1 if visited else 0
    return trail[position:] or trail


def _arrive(session: Session, trail: list[int]) -> None:
    lens = session.explorer.lens
    found = computed(lens)
    if not trail:
        _explain_absence(session)
        return
    origin, item = found.record.origins[trail[0]], found.item_of(found.record.origins[trail[0]])
    assert item is not None
    session.workspace.back_to_tree()
    session.notes[_LAST] = trail[0]
    iterations.show(session, item, origin.trips)
    kind = (
        nans.NAMES[origin.kind]
        if found.is_harmful(trail[0])
        else f"A harmless {nans.NAMES[origin.kind]}"
    )
    onward = ""
    if trail[1:]:
        onward = " ! goes to the infinity." if trail[1] in origin.causes else " ! goes to the next."
    session.workspace.say(f"{kind}: {nans.explanation(lens, origin)}.{onward}")


def _explain_absence(session: Session) -> None:
    lens = session.explorer.lens
    found = computed(lens)
    if found.record.compiled_nans is None and not session.answers.request(VALUES).checks_compiled:
        session.answers.change_request(VALUES, checks_compiled=True)
        session.shown_answers.want(VALUES, partial(go_to_next, session))
        return
    if found.record.compiled_nans or lens.flat.program.returned_nan:
        session.workspace.say(nans.without_origin(lens))
    else:
        next_finding.go(session, otherwise=nans.without_origin(lens))
