"""Where the commands without a UI get their programs: from the child, or from pressed keys."""

from __future__ import annotations

from itertools import count

from jaxpr_tui.analysis import query
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.matching import filtered
from jaxpr_tui.control.controller import Controller
from jaxpr_tui.control.options import Options
from jaxpr_tui.loading.loader import Loader
from jaxpr_tui.output.streams import relay
from jaxpr_tui.program import attachments
from jaxpr_tui.program.model import Attachment, Failure, Program, Recording
from jaxpr_tui.program.values import KIND as VALUES
from jaxpr_tui.protocol.job import Job
from jaxpr_tui.protocol.messages import Answer, Output, Question, Wishes, with_event
from jaxpr_tui.render import overlays
from jaxpr_tui.render.listing import Listing
from jaxpr_tui.view.pages.report import ReportPage
from jaxpr_tui.view.startup import StartupOptions


def lens_of(program: Program, startup: StartupOptions) -> Lens:
    lens = Lens.of(program, startup.dce, attachments.records(program))
    if VALUES not in lens.attachments:
        query.check_without_values(query.parse(startup.filter))
    return filtered(lens, startup.filter, overlays.vocabulary(lens))


def shareable(lens: Lens, options: Options) -> Lens:
    """For what is written to be passed on. A filter has seen the source before it goes."""
    is_passed_on = options.form in ("html", "markdown")
    return lens.shareable(has_source=not options.no_source) if is_passed_on else lens


class Source:
    """The programs of one job, as the command line's options arrange them. It has no session."""

    def __init__(self, job: Job, startup: StartupOptions, loader: Loader | None = None) -> None:
        self.loader = loader or Loader()
        self.recording = Recording()
        self.report, self.by = startup.report, startup.by
        self.refusals: list[str] = []
        self.failure: Failure | None = None  # Of an answer, to be told once the rest is saved.
        self._job, self._startup = job, startup
        self._lenses: dict[int, Lens] = {}
        self._answers: dict[tuple[int, str], Attachment] = {}
        self._numbers = count(-1, -1)  # Apart from those of a session.

    def start(self) -> None:
        self.loader.load(self._job)

    def finish(self) -> None:
        for event in self.loader.events(wait=True):
            if isinstance(event, Output):
                relay(event.text)
            self.recording = with_event(self.recording, event)

    def lens(self, index: int, program: Program) -> Lens:
        """`program` is the one at `index`, with whatever has been attached to it since."""
        if index not in self._lenses:
            self._lenses[index] = lens_of(program, self._startup)
        return self._lenses[index]

    def listing(self, index: int, program: Program) -> Listing:
        return Listing.of(self.lens(index, program), self._startup.filter.strip())

    def answer(self, index: int, kind: str) -> Attachment:
        if known := attachments.find(self.recording.programs[index], kind):
            return known
        if self._job.is_snapshot:
            return attachments.missing_from_snapshot(kind)
        if (index, kind) not in self._answers:
            self._answers[index, kind] = self._ask(index, kind)
        return self._answers[index, kind]

    def _ask(self, index: int, kind: str) -> Attachment:
        is_sought = self.recording.programs[index].returned_nan or self.report == "nans"
        wishes = Wishes(
            self._startup.seed,
            checks_compiled=is_sought,
            allows_effects=self._startup.allows_effects,
        )
        self.loader.ask(Question(next(self._numbers), kind, self._job, index, wishes))
        events = list(self.loader.events(wait=True))
        relay("".join(event.text for event in events if isinstance(event, Output)))
        answer = next(event.attachment for event in events if isinstance(event, Answer))
        if answer.needs_consent:
            return answer._replace(error=f"{answer.error}\nAdd --allow-effects to allow that.")
        return answer

    def fail(self, failure: Failure) -> None:
        self.failure = self.failure or failure

    def close(self) -> None:
        self.loader.close(patience=None)
        self.finish()  # What the process has printed on its way out.


class PlayedSource(Source):
    """With --keys, the programs are those that a session shows once the keys are pressed."""

    def __init__(self, job: Job, startup: StartupOptions) -> None:
        self._controller = Controller(Options("", job, startup=startup))
        self._controller.send_output_to(relay)
        super().__init__(job, startup, self._controller.loader)

    def start(self) -> None:
        self._controller.start()

    def finish(self) -> None:
        self._controller.finish()
        loaded, page = self._controller.session.loaded, self._controller.session.workspace.page
        self.recording = loaded.recording._replace(failure=loaded.failure)
        self.refusals, self._job = self._controller.refusals, loaded.job or self._job
        if isinstance(page, ReportPage):
            self.report, self.by = page.kind, page.charge

    def lens(self, index: int, program: Program) -> Lens:
        return self.listing(index, program).lens

    def listing(self, index: int, program: Program) -> Listing:
        session = self._controller.session
        with session.transaction():
            session.show_program(index)
        for attachment in program.attachments:
            if not attachment.error and attachment.kind not in session.explorer.sources:
                session.explorer.attach(attachment)
        return session.explorer.listing

    def answer(self, index: int, kind: str) -> Attachment:
        """The keys may have turned a loop to another trip."""
        session = self._controller.session
        known = session.answers.known(kind) if index == session.loaded.index else None
        return known if known and not known.error else super().answer(index, kind)


def source_of(job: Job, startup: StartupOptions) -> Source:
    job = job._replace(reads_stdin=job.is_script)
    return PlayedSource(job, startup) if startup.keys else Source(job, startup)
