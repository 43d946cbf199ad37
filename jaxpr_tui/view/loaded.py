"""The programs that have arrived, and how their loading goes."""

from __future__ import annotations

import shlex
import time

from jaxpr_tui.analysis.program_names import labels, pair_programs
from jaxpr_tui.program.errors import user_error
from jaxpr_tui.program.model import Failure, Lowering, Program, Recording, column
from jaxpr_tui.program.source_text import traced_text
from jaxpr_tui.protocol.messages import (
    Caught,
    Event,
    Finished,
    Job,
    Lowered,
    Notice,
    Output,
    Skipped,
    Stage,
)
from jaxpr_tui.view.log import Log
from jaxpr_tui.view.tree.carry_over import carry_over
from jaxpr_tui.view.tree.explorer import Explorer


class LoadedPrograms:
    def __init__(self, job: Job | None) -> None:
        self.job = job  # The one that the programs came from.
        self.pending = job
        self.programs: list[Program] = []
        self.olds: list[Program] = []  # What they are compared with: the last trace, or OLD.
        self.old_target = ""  # Under `jaxpr-tui diff`.
        self.lowerings: dict[int, Lowering | None] = {}  # None while it is awaited.
        self.hidden = self.omitted = 0
        self.notices: list[str] = []
        self.failure: Failure | None = None
        self.is_stale = False  # A retrace has failed, and the programs are the last good ones.
        self.has_lost_process = False
        self.stage, self.started = "Starting", time.monotonic()
        self.log = Log()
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
        if self.job is None:
            return ""
        words = shlex.join(["diff", self.old_target] * bool(self.old_target) + self.job.words())
        is_saved = self.job.is_snapshot and self.programs and not self.old_target
        saved = self.programs[self.index].title if is_saved else ""
        return f"{words} · saved from {saved}" if saved else words

    @property
    def is_retracing(self) -> bool:
        return self._incoming is not None

    def recording(self) -> Recording:
        programs, notices = tuple(self.programs), tuple(self.notices)
        return Recording(programs, self.hidden, self.omitted, self.failure, notices)

    def expect(self, job: Job) -> None:
        self.pending, self._incoming, self.notices = job, [], []
        self.stage, self.started = "Starting", time.monotonic()
        self.lowerings = {index: known for index, known in self.lowerings.items() if known}

    def receive(self, event: Event) -> None:
        if isinstance(event, Stage):
            self.stage = event.text
        elif isinstance(event, Output):
            self.log.add(event.text)
        elif isinstance(event, Skipped):
            self.hidden, self.omitted = event
        elif isinstance(event, Notice):
            self.notices.append(event.text)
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
        pairs = dict(pair_programs(before, programs))
        index, olds = pairs.get(self.index) or 0, self.olds if self.old_target else before
        self.restore(job, programs)
        self.index, self.olds = index, olds
        if previous and self.explorer and not (previous.program.failure or self.failure):
            carry_over(previous, self.explorer)

    def restore(self, job: Job | None, programs: list[Program]) -> None:
        """Show these programs, as they first open."""
        if programs is not self.programs:
            self.job, self.programs, self.lowerings = job, programs, {}
            self.olds = self.olds if self.old_target else []
        self._explorers, self.index = {}, 0

    @property
    def counterpart(self) -> Program | None:
        pairs = pair_programs(self.olds, self.programs) if self.olds else []
        return next(
            (self.olds[old] for old, new in pairs if new == self.index and old is not None), None
        )

    def unpaired(self) -> list[str]:
        """A note for each program that only one side of a diff has."""
        notes = []
        for old, new in (
            pair_programs(self.olds, self.programs) if self.old_target and self.olds else ()
        ):
            if new is None and old is not None:
                notes.append(f"{labels(self.olds)[old]} is only in OLD.")
            elif old is None and new is not None and not self.pending:
                notes.append(f"{labels(self.programs)[new]} is only in NEW.")
        return notes

    def comparison(self) -> tuple[Program, int, str]:
        """An earlier program, the index of the one to compare it with, and a title."""
        programs, names = self.programs, labels(self.programs)
        if counterpart := self.counterpart:
            return counterpart, self.index, f"diff of {names[self.index]}"
        first = programs[self.index].first_trace
        first = self.index if first is None else first
        traces = [i for i, program in enumerate(programs) if first in (i, program.first_trace)]
        if len(traces) < 2:
            raise user_error("There is no other trace to compare with. Edit the code, and press r.")
        position = max(1, traces.index(self.index))
        earlier, later = traces[position - 1 : position + 1]
        return programs[earlier], later, f"{names[earlier]} → {names[later]}"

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
