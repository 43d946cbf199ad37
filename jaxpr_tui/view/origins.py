"""Leading from a NaN to the equation that made it, and on to the infinity that took part."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

from jaxpr_tui.analysis.reports import nans
from jaxpr_tui.analysis.values import computed
from jaxpr_tui.program.errors import user_error
from jaxpr_tui.view.answers import Answers
from jaxpr_tui.view.running import Running
from jaxpr_tui.view.surface import Act
from jaxpr_tui.view.tree.explorer import Explorer
from jaxpr_tui.view.workspace import Workspace


class Guide(Protocol):
    """The part of a session that this needs."""

    answers: Answers
    running: Running
    workspace: Workspace

    @property
    def explorer(self) -> Explorer: ...

    def explore(self, act: Act, label: str, then: Callable[[Any], object]) -> None: ...


def go_to_next(session: Guide) -> None:
    """For when the values are there."""
    last = session.running.last_origin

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


def _arrive(session: Guide, trail: list[int]) -> None:
    lens = session.explorer.lens
    found = computed(lens)
    if not trail:
        _explain_absence(session)
        return
    origin, item = found.record.origins[trail[0]], found.item_of(found.record.origins[trail[0]])
    assert item is not None
    session.workspace.back_to_tree()
    session.running.visit(trail[0])
    session.running.turn_to(lens, item, origin.trips)
    kind = (
        nans.NAMES[origin.kind]
        if found.is_harmful(trail[0])
        else f"A harmless {nans.NAMES[origin.kind]}"
    )
    onward = ""
    if trail[1:]:
        onward = " ! goes to the infinity." if trail[1] in origin.causes else " ! goes to the next."
    session.workspace.say(f"{kind}: {nans.explanation(lens, origin)}.{onward}")


def _explain_absence(session: Guide) -> None:
    lens = session.explorer.lens
    found = computed(lens)
    if found.record.compiled_nans is None and session.running.check_compiled():
        session.running.want(partial(go_to_next, session))
        return
    session.workspace.say(nans.without_origin(lens))
