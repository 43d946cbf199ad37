"""Everything on one screen: the programs, the open panes, and what has the keys."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

from jaxpr_tui.analysis.diff import Diff
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.matching import narrowed
from jaxpr_tui.analysis.program_names import choose_program, find_program
from jaxpr_tui.program.captions import Caption
from jaxpr_tui.program.errors import UserError, user_error
from jaxpr_tui.program.model import Failure, Lowering, Program
from jaxpr_tui.protocol.messages import Event, Finished, Job, Lower
from jaxpr_tui.render.outline import Key
from jaxpr_tui.view.effects import Effect, Interrupt, Load, Quit
from jaxpr_tui.view.input.prompt import Prompt
from jaxpr_tui.view.loaded import LoadedPrograms
from jaxpr_tui.view.pages.base import Page, Text
from jaxpr_tui.view.pages.diff import DiffPage
from jaxpr_tui.view.pages.picker import Picker
from jaxpr_tui.view.pages.report import ReportPage
from jaxpr_tui.view.panes.detail import DetailPane
from jaxpr_tui.view.panes.source import SourcePane
from jaxpr_tui.view.panes.stablehlo import StableHloPane
from jaxpr_tui.view.scroller import Scroller
from jaxpr_tui.view.startup import StartupOptions
from jaxpr_tui.view.tree.explorer import Explorer, Matches

PaneName = Literal["tree", "source", "detail", "stablehlo"]


class _Place(NamedTuple):
    cursor: Key | None
    zooms: tuple[Key, ...]
    selected: int | None
    slice: Matches | None
    page: Page | None


class Session:
    def __init__(
        self, job: Job | None, opening: StartupOptions, caption: Caption | None = None
    ) -> None:
        self.shelf = LoadedPrograms(job)
        self.opening, self.caption = opening, caption
        self.slide: tuple[int, int] | None = None  # Its number, and how many there are.
        self.cannot_retrace = ""
        self.effects: list[Effect] = []
        self.echo: tuple[str, str] | None = None  # The last key, and what it did.
        self.dismissed: Failure | None = None  # An error that Esc has taken off the screen.
        self._original: tuple[Job | None, list[Program]] = job, self.shelf.programs
        self._asker: Prompt | None = None  # Gets the error if the retrace that it began fails.
        self._shown: Explorer | None = None
        self._farewell: Quit | None = None  # Waits for the script to clean up.
        self.source: SourcePane | None = None
        self.stablehlo: StableHloPane | None = None
        self._start_over()

    def _start_over(self) -> None:
        self.page: Page | None = None
        self.prompt: Prompt | None = None
        self.panes: set[PaneName] = {"tree", "detail"}
        self.focus: PaneName = "tree"
        self.detail = DetailPane()
        self.message: Failure | str = ""
        self.count: int | None = None
        self.script: list[str] = []  # Keys of the opening that are yet to be pressed, last first.
        self.is_open = False
        self._history: tuple[list[_Place], list[_Place]] = [], []
        job = self.shelf.job
        if job and job.is_script and not (job.stop_at or self.opening.program):
            self.page = Picker(self.shelf, self.show_program)

    def reset(self) -> None:
        if self.shelf.is_stale or self.shelf.job != self._original[0]:
            self.shelf.failure, self.shelf.is_stale = None, False
        job, programs = self._original
        was_cut_short = self.shelf.is_retracing or not (programs or self.shelf.pending)
        self.shelf.restore(job, programs)
        self._start_over()
        if was_cut_short and job and not (job.is_script or job.is_snapshot or self.cannot_retrace):
            self.retrace(job, fresh=not programs)

    @property
    def explorer(self) -> Explorer:
        if (explorer := self.shelf.explorer) is None:
            raise user_error("No program is open" + (" yet." if self.shelf.pending else "."))
        return explorer

    @property
    def visible_panes(self) -> list[PaneName]:
        if "stablehlo" in self.panes:
            return ["tree", "stablehlo"]
        order: list[PaneName] = ["tree", "source", "detail"]
        return [name for name in order if name in self.panes]

    def scroller(self, name: PaneName) -> Scroller:
        panes = {"source": self.source, "detail": self.detail, "stablehlo": self.stablehlo}
        return panes.get(name) or self.explorer.tree

    @property
    def focused(self) -> Scroller:
        return self.page or self.scroller(self.focus)

    @contextmanager
    def acting(self) -> Iterator[None]:
        """A refusal becomes a message, and the panes follow whatever has moved."""
        before = self._leader()
        try:
            yield
        except UserError as error:
            self.message = error.failure
        after = self._leader()
        if after and before and after[0] is before[0] and after != before:
            self._lead(after[0])
        self._follow()

    def _leader(self) -> tuple[Scroller, int, int] | None:
        pane = {"source": self.source, "stablehlo": self.stablehlo}.get(self.focus)
        return (pane, pane.cursor, self.source.level if self.source else 0) if pane else None

    def _lead(self, pane: Scroller) -> None:
        if isinstance(pane, SourcePane):
            self.explorer.highlight(pane.line_equations())
        elif isinstance(pane, StableHloPane):
            pane.lead()

    def _follow(self) -> None:
        if not self.is_open:
            self._open()
        if (explorer := self.shelf.explorer) is not self._shown:
            self._shown, self._history = explorer, ([], [])
            self.source = self.stablehlo = None
        if explorer is None:
            return
        if isinstance(self.page, ReportPage):
            if self.page.explorer is not explorer:
                self.show_report(self.page.kind)
            self.page.follow()
        self.detail.follow(explorer)
        if "source" in self.panes:
            self.source = self.source or SourcePane(explorer)
            self.source.follow()
        if "stablehlo" in self.panes and (lowering := self.lowering()) and not lowering.error:
            self.stablehlo = self.stablehlo or StableHloPane(explorer, lowering)
            self.stablehlo.follow()
        if self.focus not in self.visible_panes:
            self.focus = "tree"

    def lowering(self) -> Lowering | None:
        """The open program's StableHLO. Until it is known, this asks for it once."""
        shelf = self.shelf
        known = shelf.known_lowering()
        if not (known or shelf.index in shelf.lowerings or shelf.is_retracing) and shelf.job:
            shelf.lowerings[shelf.index] = None
            self.effects.append(Lower(shelf.job, shelf.index))
        return known

    # Loading

    def receive(self, event: Event) -> None:
        shelf, was_retracing = self.shelf, self.shelf.is_retracing
        with self.acting():
            shelf.receive(event)
            if not isinstance(event, Finished):
                return
            if self._farewell:
                self.effects.append(self._farewell)
            asker, self._asker = self._asker, None
            if was_retracing and not shelf.is_stale:
                self._renew_page()
                if shelf.job == self._original[0]:
                    self._original = shelf.job, shelf.programs
            elif shelf.is_stale and asker and self.prompt is None:
                self.prompt, asker.failure, asker.is_selected = asker, shelf.failure, True
                shelf.failure, shelf.is_stale = None, False
            elif event.failure and event.failure.usage and not (was_retracing or self.slide):
                self.effects.append(Quit(2, event.failure))

    @property
    def is_leaving(self) -> bool:
        return self._farewell is not None

    def leave(self, farewell: Quit) -> None:
        if self.shelf.pending and self.shelf.pending.is_script and not self.is_leaving:
            self._farewell = farewell
            self.effects.append(Interrupt())
        else:
            self.effects.append(self._farewell or farewell)

    def _renew_page(self) -> None:
        """After a retrace, no page or prompt may go on speaking of the old program."""
        page, self.page, self.prompt = self.page, None, None
        if isinstance(page, DiffPage) and self.shelf.counterpart:
            self.show_diff()
        elif isinstance(page, (ReportPage, Picker, Text)):
            self.page = page

    def retrace(self, job: Job, fresh: bool, asker: Prompt | None = None) -> None:
        self._asker = asker
        self.shelf.expect(job)
        self.effects.append(Load(job, fresh))

    def _open(self) -> None:
        """Apply the opening, once the program that it is meant for has arrived."""
        shelf, opening, job = self.shelf, self.opening, self.shelf.job
        wanted = opening.program or (job.stop_at if job else None)
        index = find_program(shelf.programs, wanted) if wanted else 0
        is_streaming = bool(job and job.is_script) and index is not None
        if not shelf.programs or (shelf.pending and not is_streaming):
            return
        self.is_open = True
        if index is None and opening.program:
            try:
                choose_program(shelf.programs, opening.program)
            except UserError as error:
                shelf.failure = shelf.failure or error.failure
                self.effects += [Quit(shelf.failure.exit_code, shelf.failure)] * (not self.slide)
        is_alone = len(shelf.programs) == 1 and self.page is None
        if is_alone or opening.report or opening.keys or (wanted and index is not None):
            self.show_program(index or 0)
        elif len(shelf.programs) > 1 and self.page is None:
            self.page = Picker(shelf, self.show_program)
        self._apply(self.explorer)
        if opening.report:
            self.show_report(opening.report)
        self.script = list(reversed(opening.keys))

    def _apply(self, explorer: Explorer) -> None:
        if not explorer.is_arranged:
            explorer.is_arranged = True
            explorer.filter = explorer.filter or explorer.find(self.opening.filter)
            if explorer.filter or self.opening.dce:
                explorer.look(self.opening.dce)

    @property
    def is_waiting(self) -> bool:
        """Whether a key of the opening would act on a screen that is about to change."""
        return self.shelf.is_retracing or None in self.shelf.lowerings.values()

    def show_program(self, index: int) -> None:
        self.shelf.index, self.page = index, None
        self._apply(self.explorer)
        if self.shelf.old_target and self.shelf.counterpart:
            self.show_diff()

    def show_diff(self) -> None:
        earlier, self.shelf.index, title = self.shelf.comparison()
        explorer = self.explorer
        self._apply(explorer)

        def go(equation: int) -> None:
            with self.jumping():
                explorer.go_to(equation)

        query, dce = explorer.filter.query if explorer.filter else "", explorer.lens.dce
        sides = Lens.of(earlier, dce), Lens(explorer.flat, explorer.dead, dce)
        self.page = DiffPage(title, Diff(*(narrowed(side, query) for side in sides)), go)

    def show_report(self, kind: str) -> None:
        self.page = ReportPage(kind, self.explorer, self.go_to_found)

    # History

    def _here(self) -> _Place:
        explorer = self.explorer
        posture, selection = explorer.tree.posture(), explorer.selection
        value = selection.value if selection else None
        return _Place(posture.cursor, posture.zooms, value, explorer.slice, self.page)

    @contextmanager
    def jumping(self) -> Iterator[Explorer]:
        """Record the place that is left, unless the jump is refused."""
        place = self._here()
        yield self.explorer
        self.page, self.focus = None, "tree"
        self._history[0].append(place)
        self._history[1].clear()

    def travel(self, forward: bool) -> None:
        source, target = self._history[forward], self._history[not forward]
        if not source:
            raise user_error(f"There is no {'later' if forward else 'earlier'} place.")
        target.append(self._here())
        place, explorer = source.pop(), self.explorer
        if place.slice is not explorer.slice:
            explorer.slice = place.slice
            explorer.look()
        explorer.return_to(place.cursor, place.zooms)
        explorer.select(place.selected)
        self.page, self.focus = place.page, "tree"

    @property
    def can_go_back(self) -> bool:
        return bool(self._history[0])

    def go_to_found(self, found: Matches, first: int) -> None:
        with self.jumping() as explorer:
            explorer.go_to(first)
            explorer.highlight(found)
