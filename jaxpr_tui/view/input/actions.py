"""What the commands do to the open program and its panes."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial

from jaxpr_tui.analysis import flow, query
from jaxpr_tui.analysis.reports import REPORTS
from jaxpr_tui.program.errors import UserError, user_error
from jaxpr_tui.program.text import counted
from jaxpr_tui.render.spans import Span, plain
from jaxpr_tui.view.effects import Copy, Edit
from jaxpr_tui.view.input.prompt import Prompt
from jaxpr_tui.view.pages.base import Menu, choice
from jaxpr_tui.view.panes.source import SourcePane
from jaxpr_tui.view.panes.stablehlo import StableHloPane
from jaxpr_tui.view.session import PaneName, Session
from jaxpr_tui.view.tree.rows import place

_QUERY_HINT = f"{query.TERMS}  -negated"
_MOST_REPEATS = 10_000


def repeated(session: Session, act: Callable[[], object]) -> None:
    for _ in range(min(session.count or 1, _MOST_REPEATS)):
        act()


# Moving


def move(session: Session, step: int) -> None:
    session.focused.move(step * (session.count or 1))


def turn(session: Session, pages: float) -> None:
    pane = session.focused
    pane.turn(int(pages * max(pane.height, 2)) * (session.count or 1))


def to_end(session: Session, last: bool) -> None:
    pane, count = session.focused, session.count
    if session.page or session.focus != "tree":
        pane.jump_to(count - 1 if count else pane.size * last)
        return
    with session.jumping() as explorer:
        if count is not None and explorer.flat.equation_count:
            explorer.go_to(min(count, explorer.flat.equation_count - 1))
        else:
            pane.jump_to(pane.size * last)


def sideways(session: Session, step: int) -> None:
    pane = session.page or session.focused
    if isinstance(pane, SourcePane):
        pane.show_level(pane.level - step)
    elif isinstance(pane, StableHloPane):
        pane.sideways(step)
    else:
        repeated(session, partial((session.page or session.explorer.tree).sideways, step))


def enter(session: Session) -> None:
    pane = session.focused
    if session.page:
        session.page.enter()
    elif isinstance(pane, SourcePane):
        with session.jumping() as explorer:
            explorer.highlight(pane.line_equations())
            explorer.tree.reveal(explorer.next_match(0))
    elif isinstance(pane, StableHloPane):
        with session.jumping():
            if not pane.lead():
                raise user_error("This line belongs to no equation that is shown.")
    else:
        with session.jumping() as explorer:
            row, shown = explorer.tree.row, explorer.tree.shown
            if row not in explorer.outline.folds or row is None:
                raise user_error("Enter zooms into a body or a group, and this row has none.")
            if shown.find(1, row + 1, explorer.outline.end(row)) < 0:
                raise user_error("Nothing inside it is shown.")
            explorer.tree.zoom_in(row)


def zoom_out(session: Session) -> None:
    if session.page:
        session.page = None
    elif session.explorer.tree.zooms:
        with session.jumping() as explorer:
            explorer.tree.zoom_out()


def cancel(session: Session) -> None:
    """Undo one thing, beginning with whatever hides the most."""
    explorer = session.shelf.explorer
    if session.count is not None:
        return
    if session.page:
        session.page = None
    elif explorer is None:
        return
    elif session.stablehlo and session.stablehlo.chosen and session.focus == "stablehlo":
        session.stablehlo.select(None)
    elif session.focus != "tree":
        session.focus = "tree"
    elif explorer.slice or explorer.filter:
        explorer.filter, explorer.slice = explorer.slice and explorer.filter, None
        explorer.look()
    elif explorer.found:
        explorer.highlight(None)
    elif explorer.selection:
        explorer.select(None)
        explorer.unwrapped.clear()
    elif explorer.tree.zooms:
        zoom_out(session)
    elif session.shelf.failure and not explorer.program.failure:
        session.dismissed = session.shelf.failure


# Variables


def _stablehlo(session: Session) -> StableHloPane | None:
    """The pane, if it has the keys. Otherwise they go back to the tree."""
    if session.focus == "stablehlo" and session.stablehlo and not session.page:
        return session.stablehlo
    session.page, session.focus = None, "tree"
    return None


def select(session: Session, step: int) -> None:
    repeated(session, partial((_stablehlo(session) or session.explorer).step_selection, step))


def definition(session: Session) -> None:
    if pane := _stablehlo(session):
        pane.go_to_definition()
        return
    with session.jumping() as explorer:
        explorer.go_to_definition()


def use(session: Session, step: int) -> None:
    if pane := _stablehlo(session):
        repeated(session, partial(pane.go_to_use, step))
        return
    with session.jumping() as explorer:
        repeated(session, lambda: explorer.tree.reveal(explorer.next_use(step)))


def origin(session: Session) -> None:
    explorer = session.explorer
    origins, flat = explorer.origins(), explorer.flat

    def go(target: flow.Origin) -> None:
        session.page = None
        with session.jumping():
            explorer.go_to(target.item)
            explorer.select(target.atom if target.atom >= 0 else None)

    def describe(target: flow.Origin) -> list[Span]:
        item = target.item
        if item < flat.equation_count:
            site, where = flat.site_of(item), place(flat, flat.stacks[item])
        elif item < flat.first_output_item:
            site, where = flat.site_of_value(item - flat.equation_count), ""
        else:
            site, where = flat.site_of_output(item - flat.first_output_item), ""
        inside = f"in {site.call.label}" if site.call else "at the top level"
        literal = [Span(f"{flat.name(target.atom)} in ", "literal")] * (target.atom < 0)
        line = [*literal, *explorer.notation.item(item, 60), Span(f"  {inside}  {where}", "dim")]
        return [span._replace(click=None) for span in line]

    if len(origins) == 1:
        go(origins[0])
    elif origins:
        title = f"{flat.name(explorer.chosen())} has {len(origins)} origins"
        session.page = Menu(
            title, [choice(describe(found), partial(go, found)) for found in origins]
        )
    else:
        raise user_error("DCE has removed where it comes from. D brings it back.")


def cut(session: Session, forward: bool) -> None:
    with session.jumping() as explorer:
        explorer.cut(forward)


def unwrap(session: Session, step: int) -> None:
    session.panes = session.panes - {"stablehlo"} | {"detail"}
    repeated(session, partial(session.explorer.unwrap, step))


# Finding


def search(session: Session) -> None:
    explorer = session.explorer
    posture, before = explorer.tree.posture(), explorer.found

    def restore() -> None:
        if explorer.tree.posture() != posture:
            explorer.tree.assume(posture)
        explorer.highlight(before)

    def preview(text: str) -> str | None:
        try:
            found = explorer.find(text)
        finally:
            restore()
        if found:
            explorer.highlight(found)
            if 1 not in explorer.found_rows:
                return "no match"
            explorer.tree.reveal(explorer.next_match(0))
        return None

    def submit(text: str) -> None:
        found = explorer.find(text) or before
        restore()
        explorer.highlight(found)
        try:
            with session.jumping():
                explorer.tree.reveal(explorer.next_match(0 if text.strip() else 1))
        except UserError as error:  # The query was fine, so the prompt closes.
            session.message = error.failure

    session.prompt = Prompt("/", _QUERY_HINT, submit, preview=preview, cancel=restore)


def next_match(session: Session, step: int) -> None:
    if session.page:
        repeated(session, partial(session.page.step, step))
        return
    with session.jumping() as explorer:
        repeated(session, lambda: explorer.tree.reveal(explorer.next_match(step)))


def narrow(session: Session) -> None:
    explorer = session.explorer

    def preview(text: str) -> str | None:
        found = explorer.find(text)
        return found and counted(found.items.count(1, 0, explorer.flat.equation_count), "equation")

    def submit(text: str) -> None:
        explorer.set_filter(text)
        if explorer.found and explorer.found.query == text.strip():
            explorer.highlight(None)

    known = explorer.filter or explorer.found
    session.prompt = Prompt("filter", _QUERY_HINT, submit, known.query if known else "", preview)


# Panes and pages


def toggle_pane(session: Session, name: PaneName) -> None:
    is_visible = name in session.visible_panes
    session.panes.discard("stablehlo")
    session.panes = session.panes - {name} if is_visible else session.panes | {name}


def next_pane(session: Session, step: int) -> None:
    panes = session.visible_panes
    session.focus = panes[(panes.index(session.focus) + step) % len(panes)]


def reports(session: Session) -> None:
    choices = [
        choice(
            [Span(f"{kind:<12}", "heading"), Span(report.question)],
            partial(session.show_report, kind),
        )
        for kind, report in REPORTS.items()
    ]
    session.page = Menu("reports", choices)


# The world outside


def edit(session: Session) -> None:
    explorer, pane = session.explorer, session.source if "source" in session.panes else None
    equation = explorer.equation
    frame = (
        None if equation is None else explorer.flat.provenance.frame(explorer.flat.stacks[equation])
    )
    if (frame := (pane and pane.frame) or frame) is None:
        raise user_error("JAX recorded no source line for this row.")
    path = os.path.abspath(explorer.program.files[frame.file].path)
    if not os.path.isfile(path):
        raise user_error(f"{path} is not on this machine.")
    line = pane.cursor + 1 if pane and pane.size else frame.line
    session.effects.append(Edit(path, line))


def copy(session: Session) -> None:
    explorer = session.explorer
    if (item := explorer.item) is None:
        raise user_error("This row is only a heading.")
    session.effects.append(Copy(plain(explorer.notation.item(item))))
    session.message = "Copied to the terminal's clipboard."
