"""The programs that have arrived, and how their loading goes."""

from __future__ import annotations

import shlex
import time

from jaxpr_tui.analysis.choosing import pair_programs
from jaxpr_tui.program.messages import Caught, Event, Finished, Job, Lowered, Output, Skipped, Stage
from jaxpr_tui.program.model import Failure, Lowering, Program, column
from jaxpr_tui.program.source_text import traced_text
from jaxpr_tui.view.carry_over import carry_over
from jaxpr_tui.view.explorer import Explorer
from jaxpr_tui.view.log import Log


class Shelf:
    def __init__(self, job: Job | None) -> None:
        self.job = job  # The one that the programs came from.
        self.pending = job
        self.programs: list[Program] = []
        self.baselines: dict[int, Program] = {}  # What each is compared with.
        self.lowerings: dict[int, Lowering | None] = {}  # None while it is awaited.
        self.hidden = self.omitted = 0
        self.failure: Failure | None = None
        self.is_stale = False  # A retrace has failed, and the programs are the last good ones.
        self.has_lost_process = False
        self.stage, self.started = "Starting", time.monotonic()
        self.log = Log()
        self.title_prefix = ""
        self.index = 0
        self._explorers: dict[int, Explorer] = {}
        self._incoming: list[Program] | None = None

    @property
    def explorer(self) -> Explorer | None:
        if self.index >= len(self.programs):
            return None
        if self.index not in self._explorers:
            self._explorers[self.index] = Explorer(self.programs[self.index])
        return self._explorers[self.index]

    @property
    def title(self) -> str:
        """The command line that shows these programs."""
        return f"{self.title_prefix} {shlex.join(self.job.words() if self.job else [])}".strip()

    @property
    def is_retracing(self) -> bool:
        return self._incoming is not None

    def expect(self, job: Job) -> None:
        self.pending, self._incoming = job, []
        self.stage, self.started = "Starting", time.monotonic()
        self.lowerings = {index: known for index, known in self.lowerings.items() if known}

    def receive(self, event: Event) -> None:
        if isinstance(event, Stage):
            self.stage = event.text
        elif isinstance(event, Output):
            self.log.add(event.text)
        elif isinstance(event, Skipped):
            self.hidden, self.omitted = event
        elif isinstance(event, Caught):
            (self.programs if self._incoming is None else self._incoming).append(event.program)
        elif isinstance(event, Lowered):
            self.lowerings[event.program] = event.lowering
        elif isinstance(event, Finished) and self.pending:
            self._finish(self.pending, event.failure)

    def _finish(self, job: Job, failure: Failure | None) -> None:
        incoming, self._incoming, self.pending = self._incoming, None, None
        self.failure = failure
        if incoming is None:
            return
        has_good_view = bool(self.programs) and not self.programs[self.index].failure
        is_worse = has_good_view if incoming else bool(self.programs)
        self.is_stale = self.has_lost_process = failure is not None and is_worse
        if not self.is_stale:
            self._replace(job, incoming)

    def _replace(self, job: Job, programs: list[Program]) -> None:
        previous, before = self.explorer, self.programs
        pairs = {new: old for old, new in pair_programs(before, programs) if new is not None}
        index = next((new for new, old in pairs.items() if old == self.index), 0)
        self.restore(job, programs)
        self.index = index
        self.baselines = {new: before[old] for new, old in pairs.items() if old is not None}
        if previous and self.explorer and not (previous.program.failure or self.failure):
            carry_over(previous, self.explorer)

    def restore(self, job: Job | None, programs: list[Program]) -> None:
        """Show these programs, as they first open."""
        if programs is not self.programs:
            self.job, self.programs, self.lowerings, self.baselines = job, programs, {}, {}
        self._explorers, self.index = {}, 0

    def known_lowering(self) -> Lowering | None:
        """None if the tracing process must be asked, or has not yet answered."""
        program, job = self.programs[self.index], self.job
        if known := program.lowering or self.lowerings.get(self.index):
            return known
        if job is None or job.is_snapshot:
            reason = "This snapshot holds no StableHLO. Save it with --stablehlo -o FILE."
        elif self.has_lost_process and (
            job.is_script or any(traced_text(file)[1] for file in program.files if not file.library)
        ):
            reason = "The process that traced this program has ended. r traces it again."
        else:
            return None
        return Lowering("", column(), column(), reason)
