"""Getting the open page and panes what they need: answers of the child, and work in threads."""

from __future__ import annotations

import weakref
from functools import partial
from operator import methodcaller

from jaxpr_tui.analysis.checks import checking
from jaxpr_tui.extension.installed import CHECKS
from jaxpr_tui.protocol.answers import Answers
from jaxpr_tui.protocol.messages import Question
from jaxpr_tui.view.pages.base import Page
from jaxpr_tui.view.panes import PANES
from jaxpr_tui.view.surface import Surface
from jaxpr_tui.view.tasks import Tasks, Work
from jaxpr_tui.view.tree.explorer import Explorer
from jaxpr_tui.view.tree.steps import TreeChange, TreeChanges
from jaxpr_tui.view.workspace import Workspace

_CHECKING = "checking"


class SurfaceNeeds:
    """Asks for what the open page and panes lack. The work of each ends when it is hidden."""

    def __init__(self, answers: Answers, tasks: Tasks, steps: TreeChanges) -> None:
        self._answers, self._tasks, self._steps = answers, tasks, steps
        self._explorer: weakref.ref[Explorer] | None = None

    def provide(
        self, workspace: Workspace, explorer: Explorer | None, shown: list[str], may_ask: bool
    ) -> list[Question]:
        """The tree wants the answers that are `shown`. Returns the questions to be sent."""
        if explorer is not (self._explorer and self._explorer()):
            self._explorer = weakref.ref(explorer) if explorer else None
            workspace.forget_panes()
            self._keep_only([])
            self._tasks.drop(_CHECKING)
        if explorer is None:
            return []
        kinds = list(dict.fromkeys([*_needs(workspace), *shown]))
        for kind in kinds:
            known = self._answers.known(kind)
            is_new = known is not None and known is not explorer.sources.get(kind)
            if known and is_new and not (known.error or self._steps.is_busy):
                attach = methodcaller("attach", known)
                self._steps.add(TreeChange(attach, "Reading the answer"), explorer)
        if workspace.page and workspace.page.consults:
            self._consult(workspace.page)
            kinds.insert(0, workspace.page.consults)
        surfaces = _ready(workspace, explorer)
        self._keep_only(surfaces)
        for surface in surfaces:
            # A step that is under way may be about to change the lens.
            is_free = not (surface in self._tasks or self._steps.is_busy)
            if is_free and (work := surface.missing(explorer)):
                self._tasks.start(surface, work)
        if not any(surface in self._tasks for surface in surfaces):  # That may be the same work.
            self._check(explorer)
        for pane in filter(None, map(workspace.pane, workspace.pane_names)):
            pane.follow(explorer)
        return list(filter(None, map(self._answers.ask, kinds))) if may_ask else []

    def _check(self, explorer: Explorer) -> None:
        """For the marks in the tree, which show once the findings are known."""
        is_due = CHECKS and not (_CHECKING in self._tasks or self._steps.is_busy)
        if is_due and checking.already_checked(explorer.lens) is None:
            work = Work("", partial(checking.checked, explorer.lens), lambda _: None, is_quiet=True)
            self._tasks.start(_CHECKING, work)

    def _consult(self, page: Page) -> None:
        kind, answers = page.consults, self._answers
        answers.change_request(kind, **page.request())
        if answer := answers.current(kind):
            page.take(answer)
            answers.change_request(kind, **page.request())

    def _keep_only(self, surfaces: list[Surface]) -> None:
        for tag in self._tasks.tags:
            if isinstance(tag, Surface) and tag not in surfaces:
                self._tasks.drop(tag)

    def close_unready(self, workspace: Workspace, explorer: Explorer | None) -> None:
        """After a cancel, they would only ask for the same again."""
        if explorer is None:
            return
        lacking = [kind for kind in _lacking(workspace, explorer) if not self._has_failed(kind)]
        works = ((surface, surface.missing(explorer)) for surface in _ready(workspace, explorer))
        unready = [surface for surface, work in works if work and not work.is_quiet]
        if (page := workspace.page) and (page.needs in lacking or page in unready or page.consults):
            workspace.open_page(None)
        for name in workspace.pane_names:
            if PANES[name].needs in lacking or workspace.pane(name) in unready:
                workspace.show_pane(name, False)

    def _has_failed(self, kind: str) -> bool:
        known = self._answers.known(kind)
        return known is not None and known.error != ""


def _needs(workspace: Workspace) -> list[str]:
    needs = [PANES[name].needs for name in workspace.pane_names]
    if workspace.page:
        needs.append(workspace.page.needs)
    return list(filter(None, needs))


def _lacking(workspace: Workspace, explorer: Explorer) -> list[str]:
    return [kind for kind in _needs(workspace) if kind not in explorer.lens.attachments]


def _ready(workspace: Workspace, explorer: Explorer) -> list[Surface]:
    lacking = _lacking(workspace, explorer)
    names = [name for name in workspace.pane_names if PANES[name].needs not in lacking]
    surfaces: list[Surface] = [workspace.make_pane(name, explorer) for name in names]
    if workspace.page and workspace.page.needs not in lacking:
        surfaces.append(workspace.page)
    return surfaces
