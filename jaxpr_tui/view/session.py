"""One screen: it connects the loaded programs, the open tree and the workspace around it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from jaxpr_tui.analysis.checks import checking
from jaxpr_tui.analysis.program_names import (
    choose_program,
    find_program,
    leading_program,
    stopped_program,
)
from jaxpr_tui.analysis.reports import (
    REPORTS,
    check_held,
    comparing_report,
    lacking_for,
    nan_report,
    opening_report,
)
from jaxpr_tui.extension.installed import QUESTIONS
from jaxpr_tui.program import attachments
from jaxpr_tui.program.captions import Caption
from jaxpr_tui.program.errors import UserError, user_error
from jaxpr_tui.protocol.answers import Answers
from jaxpr_tui.protocol.job import Job
from jaxpr_tui.protocol.messages import Answer, AnswerProgress, Event, Finished
from jaxpr_tui.view.arrival import Arrival
from jaxpr_tui.view.effects import Effect, Interrupt, Load, Quit
from jaxpr_tui.view.input.prompt import Prompt
from jaxpr_tui.view.loaded import LoadedPrograms
from jaxpr_tui.view.pages.diff import DiffPage
from jaxpr_tui.view.pages.picker import Picker
from jaxpr_tui.view.pages.report import ReportPage
from jaxpr_tui.view.shown_answers import ShownAnswers
from jaxpr_tui.view.startup import StartupOptions
from jaxpr_tui.view.surface import Act, Surface
from jaxpr_tui.view.surface_needs import SurfaceNeeds
from jaxpr_tui.view.tasks import Tasks, Work
from jaxpr_tui.view.tree.explorer import Explorer
from jaxpr_tui.view.tree.steps import TreeChange, TreeChanges
from jaxpr_tui.view.workspace import Workspace

_NEEDS_TWO = (
    "Only the numbers of two targets can be compared: those of diff, or one before and after r. "
    "A file has no inputs, and a script is never run again."
)


class Session:
    """It does no input or output but to read source files: it gets events, and asks for effects.

    `cannot_retrace` says why not, where the caller does the tracing.
    """

    def __init__(
        self,
        loaded: LoadedPrograms,
        startup: StartupOptions,
        caption: Caption | None = None,
        cannot_retrace: str = "",
    ) -> None:
        self.loaded, self.startup = loaded, startup
        self.caption, self.cannot_retrace = caption, cannot_retrace
        self.slide: tuple[int, int] | None = None  # Its number, and how many there are.
        self.effects: list[Effect] = []
        self.answers, self.tasks = Answers(loaded, startup.run, _how_to_consent), Tasks()
        self.shown_answers = ShownAnswers(self.answers)
        self.notes: dict[str, Any] = {}  # What a feature's keys remember of the open program.
        self._steps = TreeChanges(self.tasks)
        self._arrival = Arrival(loaded, startup, self.tasks, self._steps)
        self._supplies = SurfaceNeeds(self.answers, self.tasks, self._steps)
        self._asker: Prompt | None = None  # Gets the error if the retrace that it began fails.
        self._farewell: Quit | None = None  # Waits for the script to clean up.
        self._start_over()

    def _start_over(self) -> None:
        self.workspace = Workspace()
        self._pending_keys: list[str] = []  # Those of --keys that are yet to be pressed.
        self._has_opened = self._asks_all_checks = False
        self._begin_showing(())
        if script := self.loaded.job and self.loaded.job.script:
            is_aimed = script.stop_at and not script.stops_at_a_call
            if not (is_aimed or self.startup.program):
                self.show_picker(is_first=True)

    def _begin_showing(self, kinds: Sequence[str]) -> None:
        """For another program."""
        self.shown_answers.start_over(kinds)
        self.notes.clear()

    # What a command or a surface may ask

    @property
    def explorer(self) -> Explorer:
        if (explorer := self.loaded.explorer) is None:
            is_coming = self.loaded.loading or self.loaded.programs
            raise user_error("No program is open yet." if is_coming else "No program is open.")
        return explorer

    @property
    def times(self) -> int:
        return self.workspace.count or 1

    @property
    def surface(self) -> Surface | None:
        """What has the keys. None for the tree."""
        return self.workspace.page or self.workspace.pane(self.workspace.focus)

    def explore(
        self,
        act: Act,
        label: str = "",
        then: Callable[[Any], object] | None = None,
        *,
        tag: str = "",
    ) -> None:
        self._steps.add(TreeChange(act, label, then, tag), self.explorer)

    def jump(self, act: Act, label: str = "") -> None:
        workspace, page = self.workspace, self.workspace.page

        def recorded(explorer: Explorer) -> None:
            with explorer.jumping(page):
                act(explorer)

        def arrive(_: None) -> None:
            if workspace.page is page:  # Or the user has opened another meanwhile.
                workspace.back_to_tree()

        self.explore(recorded, label, arrive)

    def status(self, kind: str) -> str:
        """Why there is no answer to show, or not yet."""
        if answer := self.answers.current(kind):
            return answer.error
        if self.loaded.loading and self.loaded.job and self.loaded.job.script:
            return "It is worked out once the script has stopped."
        return (
            "Waiting…" if self.loaded.loading else f"{self.answers.progress(kind) or 'Asking JAX'}…"
        )

    def progress(self, kind: str) -> str:
        """Empty unless an answer is on its way, and will take longer than a blink."""
        text = self.answers.progress(kind)
        return self.status(kind) if text is not None and (text or self.loaded.loading) else ""

    def ask_again(self, kind: str) -> None:
        self.answers.consent(kind)
        self.answers.forget_failure(kind)

    def compute(self, tag: str, work: Work[Any]) -> None:
        self.tasks.start(tag, work)

    def drop(self, tag: str) -> None:
        """Call off the step or the work that has this tag."""
        self._steps.drop(tag)
        self.tasks.drop(tag)

    def offer(self, page: Any) -> None:
        self.workspace.open_page(page)

    def ask_for(self, effect: Effect) -> None:
        self.effects.append(effect)

    def take_effects(self) -> list[Effect]:
        effects, self.effects = self.effects, []
        return effects

    def set_slide(self, number: int, count: int) -> None:
        self.slide = number, count

    # Keeping the parts in step

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """A refusal becomes a message, and everything else then follows what has changed."""
        pane = self.workspace.pane(self.workspace.focus)
        position = pane.position if pane else None
        with self._refusable():
            yield
        if pane and pane is self.workspace.pane(self.workspace.focus) and pane.position != position:
            pane.lead(self)
        self.advance()

    @contextmanager
    def _refusable(self) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            self.workspace.say(error.failure)

    def advance(self) -> None:
        """Begin the work that is due, and take in what has been finished or soon will be."""
        has_finished = True
        while has_finished:
            self._arrival.advance(self._after_retrace, self.show_picker, self._may_swap)
            if not self._has_opened:
                self._open()
            self._arrival.advance(self._after_retrace, self.show_picker, self._may_swap)
            self._ask_for_checks()
            self.effects += self._supplies.provide(
                self.workspace,
                self.loaded.explorer,
                self.shown_answers.kinds,
                may_ask=not self.loaded.is_retracing,
            )
            self._steps.advance(lambda: self.loaded.explorer)
            with self._refusable():
                has_finished = self.tasks.finish_one() or self._resume()

    @property
    def _may_swap(self) -> bool:
        """A trace that the user has not asked for does not close what they are typing in."""
        page, prompt = self.workspace.page, self.workspace.prompt
        is_in_use = prompt or (page and not page.outlives_retrace)
        return not (self.loaded.is_remembered and self.loaded.explorer and is_in_use)

    def _ask_for_checks(self) -> None:
        """A run that the user has asked for brings the other runs, with the same consent."""
        explorer, program, job = self.loaded.explorer, self.loaded.program, self.loaded.job
        runs = [kind for kind in self.shown_answers.asked if QUESTIONS[kind].runs]
        if explorer is None or program is None or not (runs or self._asks_all_checks):
            return
        kinds = [it.kind for it in program.attachments if it.kind in checking.needed_kinds()]
        if job and not job.file and not self.loaded.loading:
            may_make_up = self.startup.run.seed is not None
            kinds += checking.runs(program, may_make_up)
            kinds += checking.compiles(explorer.lens) if self._asks_all_checks else []
            self._asks_all_checks = False
        elif job and job.file:
            self._asks_all_checks = False
        self.shown_answers.add_for_checks(kinds)
        for kind in kinds if any(map(self.answers.allows_effects, runs)) else ():
            if not self.answers.allows_effects(kind):
                self.answers.allow_effects(kind)

    def _resume(self) -> bool:
        """Do what has waited for an answer. Says whether there was anything."""
        explorer = self.loaded.explorer
        then = self.shown_answers.due(explorer) if explorer and not self._steps.is_busy else None
        if then:
            then()
        return then is not None

    @property
    def is_working(self) -> bool:
        """Whether there is something that Esc would cancel."""
        is_asking = self.answers.is_waiting and not self.loaded.loading
        return self.tasks.is_busy or is_asking

    def give_up(self) -> None:
        self._steps.give_up()
        self.tasks.give_up()
        self.effects += self.answers.cancel()
        self.shown_answers.start_over()
        self._asks_all_checks = False
        self._supplies.close_unready(self.workspace, self.loaded.explorer)
        self.workspace.say("Cancelled.")

    def next_pending_key(self) -> str | None:
        """None while it would act on a screen that is about to change."""
        is_changing = self.loaded.is_retracing or self.answers.is_waiting or self.tasks.is_busy
        return self._pending_keys.pop(0) if self._pending_keys and not is_changing else None

    # Loading

    def receive(self, event: Event) -> None:
        with self.transaction():
            if isinstance(event, (AnswerProgress, Answer)):
                self.answers.receive(event)
                return
            was_retracing = self.loaded.is_retracing and not self.loaded.is_remembered
            self.loaded.receive(event)
            if isinstance(event, Finished):
                self._after_finish(event, was_retracing)

    def _after_finish(self, event: Finished, was_retracing: bool) -> None:
        asker, self._asker = self._asker, None
        if self._farewell:
            self.ask_for(self._farewell)
        elif not was_retracing:
            if event.failure and event.failure.usage and not self.slide:
                self.ask_for(Quit(2, event.failure))
        elif event.failure and not self.loaded.loading and asker and not self.workspace.prompt:
            asker.reopen(event.failure)
            self.workspace.open_prompt(asker)
            self.loaded.forget_failed_retrace()

    def _after_retrace(self) -> None:
        """No page or prompt may go on speaking of the old program."""
        page = self.workspace.page
        self.answers.forget()
        self._begin_showing(self.shown_answers.asked)
        self.workspace.open_prompt(None)
        self.workspace.open_page(page if page and page.outlives_retrace else None)
        if isinstance(page, ReportPage):
            self._prepare_for(page.kind)
        if isinstance(page, DiffPage) and self.loaded.counterpart:
            self.show_diff()

    def retrace(self, job: Job, fresh: bool, asker: Prompt | None = None) -> None:
        self._asker = asker
        self.effects += [*self.answers.cancel(), Load(job, fresh)]
        if self.loaded.loading and self.loaded.loading.has_arrived:
            self._arrival.restart()
        self.loaded.expect(job)

    def reset(self) -> None:
        loaded, job = self.loaded, self.loaded.job
        was_cut_short = loaded.is_retracing
        self._arrival.restart()
        self._steps.give_up()
        loaded.reset()
        if loaded.job != job:
            self.effects += self.answers.cancel()
            self.answers.forget()
        self._start_over()
        job = loaded.job
        can_retrace = job and job.target and not self.cannot_retrace
        if job and can_retrace and (was_cut_short or not (loaded.programs or loaded.loading)):
            self.retrace(job, fresh=not loaded.programs)

    @property
    def is_leaving(self) -> bool:
        return self._farewell is not None

    def leave(self, farewell: Quit) -> None:
        loading = self.loaded.loading
        if loading and loading.job.script and not (loading.has_arrived or self.is_leaving):
            self._farewell = farewell
            self.ask_for(Interrupt())
        else:
            self.ask_for(self._farewell or farewell)

    # Programs and pages

    def _open(self) -> None:
        """Apply the startup options, once the program that they are meant for has arrived."""
        loaded, startup = self.loaded, self.startup
        script = loaded.job.script if loaded.job else None
        wanted = startup.program or (script.stop_at if script else None)
        report = startup.report or self._opening_report()
        leading = leading_program(loaded.programs, REPORTS[report].needs if report else "")
        index = find_program(loaded.programs, wanted) if wanted else leading or 0
        is_streaming = script is not None and index is not None
        if leading is not None and not (wanted or startup.report or startup.keys):
            # A dump or a profile has many small modules, for which its first need not wait.
            is_streaming = not loaded.old_target and bool(report or loaded.programs[1:])
        if script and script.stops_at_a_call:
            is_streaming, wanted = False, startup.program
        if not loaded.programs or (loaded.loading and not (is_streaming or loaded.is_remembered)):
            return
        self._has_opened = True
        stopped = None if startup.program else stopped_program(loaded.programs)
        if stopped is not None:
            index, wanted = stopped, loaded.programs[stopped].name
            self._begin_showing(())
        elif script and script.stops_at_a_call and not startup.program:
            return
        if index is None and startup.program:
            self._refuse_program(startup.program)
        is_alone = len(loaded.programs) == 1 and self.workspace.page is None
        if is_alone or report or startup.keys or (wanted and index is not None):
            self.show_program(index or 0)
        elif len(loaded.programs) > 1 and self.workspace.page is None:
            self.show_picker()
        for kind in startup.asked:
            self.shown_answers.want(kind)
        if stopped is not None and loaded.programs[stopped].returned_nan:
            self._explain_nan()
        if report:
            with self._refusable():
                self.show_report(report)
            self._asks_all_checks = REPORTS[report].is_of_checks
        self._pending_keys = list(startup.keys)

    def _opening_report(self) -> str | None:
        loaded, startup = self.loaded, self.startup
        if not loaded.programs or loaded.old_target or startup.filter or startup.asked:
            return None
        return opening_report(
            loaded.programs[find_program(loaded.programs, startup.program or "") or 0]
        )

    def _explain_nan(self) -> None:
        if (kind := nan_report()) and (explain := REPORTS[kind].explain_nan):
            then = None if self.startup.report else partial(explain, self)
            self.shown_answers.want(REPORTS[kind].needs, then)

    def _refuse_program(self, name: str) -> None:
        try:
            choose_program(self.loaded.programs, name)
        except UserError as error:
            self.loaded.fail(error.failure)
        if (failure := self.loaded.failure) and not self.slide:
            self.ask_for(Quit(failure.exit_code, failure))

    def _switch_to(self, index: int) -> None:
        if index != self.loaded.index or self.loaded.explorer is None:
            self._arrival.restart()
            self._steps.give_up()
            self.loaded.show(index)
            self._begin_showing(self.startup.asked)

    def show_program(self, index: int) -> None:
        self._switch_to(index)
        self.workspace.open_page(None)
        if self.loaded.old_target and self.loaded.counterpart:
            self.show_diff()

    def show_picker(self, is_first: bool = False) -> None:
        self.workspace.open_page(Picker(self.loaded, self.show_program, is_first))

    def show_diff(self) -> None:
        earlier, index, title = self.loaded.comparison()
        self._switch_to(index)
        self.workspace.open_page(DiffPage(title, earlier, can_run=self.loaded.sides is not None))

    def can_show(self, kind: str) -> bool:
        """A report on two programs needs both, unless a snapshot has its answer."""
        program, needs = self.loaded.program, REPORTS[kind].needs
        is_saved = program is not None and attachments.find(program, needs)
        if program and program.read_from:
            return bool(is_saved) if needs else not lacking_for(kind, program)
        return kind != comparing_report() or bool(self.loaded.sides or is_saved)

    def show_report(self, kind: str) -> None:
        if program := self.loaded.program:
            check_held(kind, program)
        if kind == comparing_report() and not self.can_show(kind):
            raise user_error(_NEEDS_TWO)
        self.workspace.open_page(ReportPage(kind, self.startup.by))
        self._prepare_for(kind)

    def _prepare_for(self, kind: str) -> None:
        self.answers.prepare_for(REPORTS[kind])
        if kind == comparing_report() and (sides := self.loaded.sides):
            self.answers.compare(REPORTS[kind].needs, *sides, **dict(self.startup.asks))


def _how_to_consent(kind: str) -> str:
    return f" Press {QUESTIONS[kind].key or 'Enter'} to allow that."
