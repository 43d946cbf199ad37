"""Going from one finding to the next, in the tree."""

from __future__ import annotations

from jaxpr_tui.analysis.checks import checking
from jaxpr_tui.analysis.checks.records import Finding
from jaxpr_tui.view.session import Session
from jaxpr_tui.view.tree.explorer import Explorer

_LAST = "the finding that was last gone to"


def known(explorer: Explorer) -> list[Finding]:
    """Those that lead to a row, as far as they have been worked out."""
    found = checking.already_checked(explorer.lens)
    return [finding for finding in found.findings if finding.items] if found else []


def go(session: Session, otherwise: str = "There is no finding to go to.") -> None:
    last = session.notes.get(_LAST)

    def move(explorer: Explorer) -> list[Finding]:
        present = explorer.lens.present
        found = [
            finding
            for finding in checking.checked(explorer.lens).findings
            if any(present[item] for item in finding.items)
        ]
        keys = [(finding.check, finding.frame) for finding in found]
        start = keys.index(last) + 1 if last in keys else 0
        ahead = [*found[start:], *found[:start]]
        if ahead:
            with explorer.jumping():
                explorer.go_to(next(item for item in ahead[0].items if present[item]))
        return ahead

    def arrive(ahead: list[Finding]) -> None:
        if not ahead:
            session.workspace.say(otherwise)
            return
        session.notes[_LAST] = ahead[0].check, ahead[0].frame
        session.workspace.back_to_tree()
        session.workspace.say(f"{ahead[0].check}: {ahead[0].message}")

    session.explore(move, "Checking", arrive)
