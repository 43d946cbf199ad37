"""What the commands do to the open program and its panes."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial

from jaxpr_tui.analysis import query
from jaxpr_tui.analysis.flow import ValueSource
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.matching import typos
from jaxpr_tui.analysis.numbers import Equation, Item
from jaxpr_tui.analysis.reports import REPORTS
from jaxpr_tui.program.errors import user_error
from jaxpr_tui.program.model import Frame
from jaxpr_tui.program.text import counted
from jaxpr_tui.render.spans import plain
from jaxpr_tui.view.effects import CopyToClipboard, OpenEditor
from jaxpr_tui.view.input.prompt import Prompt
from jaxpr_tui.view.pages import call_sites
from jaxpr_tui.view.pages.base import Page
from jaxpr_tui.view.pages.report_menu import ReportMenu
from jaxpr_tui.view.panes import DETAIL, PANES, TREE
from jaxpr_tui.view.scroller import Scroller
from jaxpr_tui.view.session import Session
from jaxpr_tui.view.tasks import Work
from jaxpr_tui.view.tree.explorer import Explorer, find
from jaxpr_tui.view.tree.state import Tree

_QUICK_REPEATS = 100
_PREVIEW = "preview"

# Moving


def _scroll(session: Session, move: Callable[[Scroller], object]) -> None:
    if surface := session.surface:
        move(surface)
    else:
        session.explore(lambda explorer: move(explorer.tree))


def move(session: Session, step: int) -> None:
    by = step * session.times
    _scroll(session, lambda scroller: scroller.move(by))


def turn(session: Session, pages: float) -> None:
    times = session.times
    _scroll(session, lambda scroller: scroller.turn(pages, times))


def to_end(session: Session, last: bool) -> None:
    surface, count = session.surface, session.workspace.count
    if surface:
        end = surface.size if last else 0
        surface.jump_to(count - 1 if count else end)
    elif count is not None and (equations := session.explorer.flat.equation_count):
        equation = Equation(Item(min(count, equations - 1)))
        session.jump(lambda explorer: explorer.go_to(equation), "Going there")
    else:
        session.jump(lambda explorer: explorer.tree.jump_to(explorer.tree.size if last else 0))


def repeat(session: Session, step: Callable[[Tree], object], label: str = "") -> None:
    """As often as the count says, or until a step changes nothing."""
    times = session.times

    def act(explorer: Explorer) -> None:
        tree = explorer.tree
        for _ in range(times):
            before = tree.cursor, tree.size
            step(tree)
            if (tree.cursor, tree.size) == before:
                break

    session.explore(act, label or ("Moving" if times > _QUICK_REPEATS else ""))


def zoom_in(session: Session) -> None:
    """Or consent, while a pane in view says that Enter does."""
    for kind in filter(None, (PANES[name].needs for name in session.workspace.pane_names)):
        if (answer := session.answers.known(kind)) and answer.needs_consent:
            session.ask_again(kind)
            return
    session.jump(Explorer.zoom_in, "Zooming in")


def zoom_out(session: Session) -> None:
    def act(explorer: Explorer) -> bool:
        if not explorer.tree.zooms:
            return False
        with explorer.jumping():
            explorer.tree.zoom_out()
        return True

    def arrive(has_moved: bool) -> None:
        if has_moved:
            session.workspace.give_keys(TREE)

    if session.workspace.page:
        session.workspace.open_page(None)
    else:
        session.explore(act, "Zooming out", arrive)


def travel(session: Session, forward: bool) -> None:
    workspace, page = session.workspace, session.workspace.page

    def arrive(page_there: Page | None) -> None:
        workspace.back_to_tree()
        workspace.open_page(page_there)

    session.explore(lambda explorer: explorer.travel(forward, page), "Going there", arrive)


def cancel(session: Session) -> None:
    """Undo one thing, beginning with whatever hides the most."""
    workspace, loaded = session.workspace, session.loaded
    pane = workspace.pane(workspace.focus)

    def dismiss_error(has_undone: bool) -> None:
        is_partial = loaded.program and loaded.program.failure
        if loaded.failure and not (has_undone or is_partial):
            workspace.dismiss(loaded.failure)

    if workspace.count is not None:
        return
    if session.is_working:
        session.give_up()
    elif workspace.page:
        workspace.open_page(None)
    elif workspace.focus != TREE:
        if not (pane and pane.cancel()):
            workspace.give_keys(TREE)
    elif loaded.explorer:
        session.explore(Explorer.undo_one, "Showing everything again", dismiss_error)


# Variables


def select(session: Session, step: int) -> None:
    steps = step * session.times
    session.explore(lambda explorer: explorer.step_selection(steps), "Finding its uses")


def use(session: Session, step: int) -> None:
    steps = step * session.times
    session.jump(lambda explorer: explorer.go_to_use(steps), "Finding its uses")


def origin(session: Session) -> None:
    def find_origins(explorer: Explorer) -> list[ValueSource]:
        found = explorer.origins()
        if not found:
            raise user_error("DCE has removed where it comes from. D brings it back.")
        if len(found) == 1:
            with explorer.jumping():
                call_sites.go_to_origin(explorer, found[0])
        return found

    def offer(found: list[ValueSource]) -> None:
        explorer = session.explorer
        if len(found) > 1 and explorer.selection:
            name = explorer.flat.name(explorer.selection.value)
            session.offer(call_sites.origins(explorer.notation, name, found))

    session.explore(find_origins, "Finding its origins", offer)


def slice_from(session: Session, forward: bool) -> None:
    session.jump(lambda explorer: explorer.slice_from(forward), "Slicing")


def unwrap(session: Session, step: int) -> None:
    steps = step * session.times
    session.workspace.show_pane(DETAIL, True)
    session.explore(lambda explorer: explorer.unwrap(steps), "Unwrapping")


# Finding


def _query_hint(session: Session) -> str:
    answered = session.explorer.lens.attachments
    examples = [terms.example for kind, terms in query.added_terms().items() if kind in answered]
    return "  ".join([*examples, query.TERMS, query.MORE_TERMS, "-negated"])


def _check(session: Session, text: str) -> None:
    query.check_measures(query.parse(text), session.explorer.lens.attachments)


def search(session: Session) -> None:
    def restore() -> None:
        session.explore(Explorer.cancel_search, "Going back", tag=_PREVIEW)

    def remark(has_no_match: bool) -> None:
        causes = " ".join(typos(session.explorer.flat, prompt.text))
        prompt.set_remark(causes or ("no match" if has_no_match else ""))

    def preview(text: str) -> None:
        restore()  # It stands if the query is malformed, and gives way otherwise.
        _check(session, text)
        session.explore(lambda it: it.preview_search(text), "Searching", remark, tag=_PREVIEW)

    def submit(text: str) -> None:
        _check(session, text)
        session.drop(_PREVIEW)
        session.explore(lambda explorer: explorer.end_search(text), "Searching")

    prompt = Prompt("/", _query_hint(session), submit, preview=preview, cancel=restore)
    session.workspace.open_prompt(prompt)


def next_match(session: Session, step: int) -> None:
    steps = step * session.times
    session.jump(lambda explorer: explorer.go_to_match(steps), "Going to the match")


def narrow(session: Session) -> None:
    def count(lens: Lens, text: str) -> str:
        if causes := typos(lens.flat, text):
            return " ".join(causes)
        matches = find(lens, text)
        found = matches and matches.items.count(1, 0, lens.flat.equation_count)
        return "" if found is None else counted(found, "equation")

    def preview(text: str) -> None:
        session.drop(_PREVIEW)
        _check(session, text)
        compute = partial(count, session.explorer.lens, text)
        session.compute(_PREVIEW, Work("Counting the matches", compute, prompt.set_remark))

    def submit(text: str) -> None:
        _check(session, text)
        session.drop(_PREVIEW)
        session.explore(lambda explorer: explorer.set_filter(text), "Filtering")

    known = session.explorer.filter or session.explorer.matches
    text, cancel = known.query if known else "", partial(session.drop, _PREVIEW)
    prompt = Prompt("filter", _query_hint(session), submit, text, preview, cancel)
    session.workspace.open_prompt(prompt)


# Panes and pages


def toggle_pane(session: Session, name: str) -> None:
    session.workspace.show_pane(name, name not in session.workspace.pane_names)


def reports(session: Session) -> None:
    listed = (name for name, kind in REPORTS.items() if kind.is_in_menu)
    kinds = filter(session.can_show, listed)
    session.offer(ReportMenu(kinds, session.show_report, session.loaded.can_be_asked))


# The world outside


def edit(session: Session) -> None:
    def frame_at_cursor(explorer: Explorer) -> Frame | None:
        equation, flat = explorer.equation, explorer.flat
        innermost = None if equation is None else flat.provenance.frame(flat.stacks[equation])
        return explorer.line or innermost

    def open_editor(frame: Frame | None) -> None:
        workspace = session.workspace
        places = (pane.place for pane in map(workspace.pane, workspace.pane_names) if pane)
        if (frame := next(filter(None, places), frame)) is None:
            raise user_error("JAX recorded no source line for this row.")
        path = os.path.abspath(session.explorer.program.files[frame.file].path)
        if not os.path.isfile(path):
            raise user_error(f"{path} is not on this machine.")
        session.ask_for(OpenEditor(path, frame.line))

    session.explore(frame_at_cursor, "Finding the line", open_editor)


def copy(session: Session) -> None:
    def text_at_cursor(explorer: Explorer) -> str:
        if (item := explorer.item) is None:
            raise user_error("This row is only a heading.")
        return plain(explorer.notation.item(item))

    def send(text: str) -> None:
        session.ask_for(CopyToClipboard(text))
        session.workspace.say("Copied to the terminal's clipboard.")

    session.explore(text_at_cursor, "Copying", send)
