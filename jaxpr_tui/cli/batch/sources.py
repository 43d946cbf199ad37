"""Where the commands without a UI get their programs: from the child, or from pressed keys."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache

from jaxpr_tui.analysis import query
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.matching import filtered
from jaxpr_tui.analysis.program_names import labels
from jaxpr_tui.control.controller import Controller
from jaxpr_tui.control.options import Options
from jaxpr_tui.loading.loader import Loader
from jaxpr_tui.output.streams import complain, relay, remark, status_line
from jaxpr_tui.output.writers import Shown
from jaxpr_tui.program import attachments
from jaxpr_tui.program.errors import UserError
from jaxpr_tui.program.model import Attachment, Failure, Program, Recording
from jaxpr_tui.protocol.answers import Answers, OneProgram
from jaxpr_tui.protocol.job import Job
from jaxpr_tui.protocol.messages import AnswerProgress, Event, Output, Question, with_event
from jaxpr_tui.render import runs
from jaxpr_tui.render.listing import Listing
from jaxpr_tui.view.pages.report import ReportPage
from jaxpr_tui.view.startup import StartupOptions


def arranged(name: str, program: Program, startup: StartupOptions) -> Shown:
    lens = Lens.of(program, startup.dce, attachments.records(program))
    query.check_measures(query.parse(startup.filter), lens.attachments)
    lens, text = filtered(lens, startup.filter), startup.filter.strip()
    listing = cache(lambda: Listing.of(lens, text, startup.without_ui().view))
    return Shown(name, lens, program, listing, text, startup.by)


class Source:
    """The programs of one job, as the command line's options arrange them. It has no session."""

    def __init__(self, job: Job, startup: StartupOptions, loader: Loader | None = None) -> None:
        self.loader = loader or Loader()
        self.recording = Recording()
        self.report = startup.report
        self._job, self._startup = job, startup
        self._refusals: list[str] = []
        self._answers: dict[int, Answers] = {}

    def start(self) -> None:
        self.loader.load(self._job)

    def choose_report(self, kind: str | None) -> None:
        self.report = kind

    def finish(self, on_event: Callable[[Event], None] = lambda _: None) -> None:
        for event in self._events():
            self.recording = with_event(self.recording, event)
            on_event(event)

    def tell(self) -> None:
        """Wait for it, and say on stderr all there is to say. It raises if there is no program."""
        self.finish()
        recording = self.recording
        unlisted = runs.left_out(recording)
        for notice in recording.notices:
            complain(Failure(notice))
        if not recording.programs:
            cause, advice = runs.NOTHING_CAUGHT
            raise UserError(recording.failure or Failure(" ".join([cause, *unlisted]), advice))
        notices = [notice for program in recording.programs for notice in program.notices]
        cut = (it.failure.message for it in recording.programs if it.failure and it.read_from)
        notices += [f"{message} What is there is opened as partial." for message in cut]
        if assumed := ", ".join(recording.programs[0].assumed):
            notices.append(f"f32[3] is assumed for {assumed}. Give ARGs for the real shapes.")
        for notice in dict.fromkeys([*notices, *unlisted, *self._refusals]):
            remark(f"jaxpr-tui: {notice}")

    def raise_its_failure(self) -> None:
        if self.recording.failure:
            raise UserError(self.recording.failure)

    def shown(self, index: int, program: Program) -> Shown:
        """`program` is the one at `index`, with whatever has been attached to it since."""
        return arranged(labels(self.recording.programs)[index], program, self._startup)

    def answers(self, index: int) -> Answers:
        if index not in self._answers:
            subject = OneProgram(self._job, self.recording.programs[index], index)
            self._answers[index] = Answers(subject, self._startup.run, _how_to_consent)
        return self._answers[index]

    def answer(self, index: int, kind: str) -> Attachment:
        return self.answers(index).fetch(kind, self._exchange)

    def _exchange(self, question: Question) -> Iterator[Event]:
        self.loader.ask(question)
        return self._events()

    def _events(self) -> Iterator[Event]:
        with status_line() as show:
            for event in self.loader.events(wait=True):
                show(event.text if isinstance(event, AnswerProgress) else "")
                if isinstance(event, Output):
                    relay(event.text)
                yield event

    def close(self) -> None:
        self.loader.close(patience=None)
        self.finish()  # What the process has printed on its way out.


def _how_to_consent(_kind: str) -> str:
    return "\nAdd --allow-effects to allow that."


class PlayedSource(Source):
    """With --keys, the programs are those that a session shows once the keys are pressed."""

    def __init__(self, job: Job, startup: StartupOptions) -> None:
        self._controller = Controller(Options(job, startup=startup.without_ui()))
        self._controller.send_output_to(relay)
        super().__init__(job, startup, self._controller.loader)

    def start(self) -> None:
        self._controller.start()

    def finish(self, on_event: Callable[[Event], None] = lambda _: None) -> None:
        self._controller.finish()
        loaded, page = self._controller.session.loaded, self._controller.session.workspace.page
        self.recording = loaded.recording._replace(failure=loaded.failure)
        self._refusals, self._job = self._controller.refusals, loaded.job or self._job
        if isinstance(page, ReportPage):
            self.report, self._startup = page.kind, self._startup._replace(by=page.charge)

    def shown(self, index: int, program: Program) -> Shown:
        session = self._controller.session
        with session.transaction():
            session.show_program(index)
        for attachment in program.attachments:
            if not attachment.error and attachment.kind not in session.explorer.sources:
                session.explorer.attach(attachment)
        name, listing = labels(self.recording.programs)[index], session.explorer.listing
        text = self._startup.filter.strip()
        return Shown(name, listing.lens, program, lambda: listing, text, self._startup.by)

    def answer(self, index: int, kind: str) -> Attachment:
        """The keys may have changed its request."""
        session = self._controller.session
        known = session.answers.known(kind) if index == session.loaded.index else None
        return known if known and not known.error else super().answer(index, kind)


def source_of(job: Job | None, startup: StartupOptions) -> Source:
    assert job is not None
    if job.script:
        job = job._replace(source=job.script._replace(reads_stdin=True))
    return PlayedSource(job, startup) if startup.keys else Source(job, startup)
