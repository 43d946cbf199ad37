"""Which commands the footer offers, most useful first. Their keys and labels are the table's."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from jaxpr_tui.extension.declarations import FooterHint
from jaxpr_tui.extension.installed import features
from jaxpr_tui.view.input import keys
from jaxpr_tui.view.input.commands import bindings
from jaxpr_tui.view.panes import DETAIL, PANES, TREE
from jaxpr_tui.view.panes.overview import OverviewPane
from jaxpr_tui.view.session import Session
from jaxpr_tui.view.surface import Hint
from jaxpr_tui.view.tree.explorer import Explorer


class Offer(NamedTuple):
    """A hint, ready to be drawn."""

    keys: str  # As they are shown.
    label: str
    click: str | None  # The key that a click on it presses.


def _is_on_fold(explorer: Explorer, is_open: bool) -> bool:
    row = explorer.tree.row
    return (
        row is not None and row in explorer.outline.folds and explorer.tree.is_open(row) == is_open
    )


def _has_output(session: Session) -> bool:
    loaded = session.loaded
    return bool(loaded.log.count or loaded.failure or loaded.recording.notices)


def _has_code(session: Session) -> bool:
    return session.loaded.job is not None and session.loaded.job.file is None


def _overview(session: Session) -> OverviewPane | None:
    pane = session.workspace.pane(DETAIL) if session.workspace.pane_names == [DETAIL] else None
    return pane if isinstance(pane, OverviewPane) else None


def _has_findings(session: Session, _explorer: Explorer) -> bool:
    pane = _overview(session)
    return pane is not None and pane.size > 0


def _always(_session: Session, _explorer: Explorer) -> bool:
    return True


_TO_PANE = Hint("tab", "to a pane")
_Rule = tuple[Hint, Callable[[Session, Explorer], object]]
_IN_TREE: list[_Rule] = [
    (Hint("r"), lambda session, _: session.loaded.failure and _has_code(session)),
    (Hint("p"), lambda session, _: len(session.loaded.programs) > 1),
    (
        Hint("escape", "show all"),
        lambda session, it: it.lens.is_narrowed and not session.is_working,
    ),
    (Hint("tab", "findings"), _has_findings),
    (Hint("space", "unfold"), lambda session, it: _overview(session) and _is_on_fold(it, False)),
    (Hint("j k", "move"), lambda session, _: _overview(session)),
    (Hint("R"), lambda session, _: _overview(session)),
    (Hint("n"), lambda _, it: it.matches),
    (Hint("backspace"), lambda _, it: it.tree.zooms),
    (Hint("space"), lambda _, it: _is_on_fold(it, is_open=True)),
    (Hint("space", "unfold"), lambda _, it: _is_on_fold(it, is_open=False)),
    (_TO_PANE, lambda session, _: session.workspace.pane_names[:1] not in ([], [DETAIL])),
    (Hint("t"), lambda _, it: it.is_unwrapping),
    (Hint("T"), lambda _, it: it.is_unwrapping),
    (Hint("w"), _always),
    (Hint("d"), lambda _, it: it.selection),
    (Hint("u"), lambda _, it: it.selection),
    (Hint("D"), lambda _, it: it.dead.known and not it.lens.dce),
    (Hint("D", "undo DCE"), lambda _, it: it.lens.dce),
    (Hint("t", "tracers"), lambda _, it: not (it.is_unwrapping or it.program.read_from)),
    (Hint("o"), lambda _, it: it.selection),
    (Hint("s"), lambda _, it: it.selection),
    (Hint("<"), lambda _, it: it.history.earlier),
    (Hint("="), lambda session, _: session.loaded.olds),
    (Hint("/"), _always),
    (Hint("j k", "move"), _always),
    (Hint("O"), lambda session, _: _has_output(session)),
    *((Hint(key), _always) for key in ("m", "R", "c", "f", "tab")),
    (Hint("x"), lambda session, _: _has_code(session)),
    (Hint(":"), _always),
]
_LAST = [Hint("?"), Hint("q")]


def _applies(hint: FooterHint, session: Session, explorer: Explorer) -> bool:
    answered = explorer.lens.attachments
    if (hint.answer and hint.answer not in answered) or hint.without_answer in answered:
        return False
    if hint.needs_process and not session.loaded.can_be_asked:
        return False
    return hint.applies is None or bool(hint.applies(explorer))


def _in_tree() -> list[_Rule]:
    rules = list(_IN_TREE)
    for added in (hint for feature in features() for hint in feature.hints):
        position = [hint.keys for hint, _ in rules].index(added.before)
        rules.insert(position, (Hint(added.keys, added.label), partial(_applies, added)))
    return rules


def offers(session: Session) -> tuple[list[Offer], list[Offer]]:
    """Those that give way to a narrow window, from the last, and those that never do."""
    hints = [Hint("]", "next slide")] if session.slide else []
    if session.is_working:
        hints.insert(0, Hint("escape"))
    table = bindings()

    def offer(hint: Hint) -> Offer:
        names = hint.keys.split()
        label = hint.label or table[names[0]].label
        shown = " ".join(keys.label(name) for name in names if table[name])
        return Offer(shown, label, names[0] if len(names) == 1 else None)

    return list(map(offer, hints + _hints(session))), list(map(offer, _LAST))


def _hints(session: Session) -> list[Hint]:
    workspace, explorer = session.workspace, session.loaded.explorer
    if surface := session.surface:
        return [hint for hint in surface.hints() if hint.keys != "escape" or not session.is_working]
    if explorer is None:
        return _without_program(session)
    if workspace.focus != TREE:  # The pane waits for what it needs.
        return [Hint("tab")]
    hints = list(dict.fromkeys(hint for hint, applies in _in_tree() if applies(session, explorer)))
    if _TO_PANE in hints:
        title = PANES[workspace.pane_names[0]].title
        hints[hints.index(_TO_PANE)] = Hint("tab", f"to {title}")
    return hints


def _without_program(session: Session) -> list[Hint]:
    job = session.loaded.job
    hints = (
        [Hint("r"), Hint("a"), Hint("x")] if session.loaded.failure and _has_code(session) else []
    )
    if _has_output(session):
        hints.append(Hint("O"))
    if session.slide:
        hints.append(Hint("p", "slides"))
    elif job and job.script:
        hints.append(Hint("p"))
    return hints
