"""The programs that have arrived, and how their loading goes."""

from __future__ import annotations

import shlex
import time
from typing import NamedTuple

from jaxpr_tui.analysis.program_names import labels, pair_programs
from jaxpr_tui.program.errors import user_error
from jaxpr_tui.program.model import Failure, Program, Recording
from jaxpr_tui.program.source_text import traced_text
from jaxpr_tui.protocol.job import Job
from jaxpr_tui.protocol.messages import (
    Event,
    Finished,
    Output,
    Pinned,
    Remembered,
    Stage,
    TraceProgress,
    with_event,
)
from jaxpr_tui.view.log import Log
from jaxpr_tui.view.tree.explorer import Explorer


class Loading(NamedTuple):
    """A job that is under way."""

    job: Job
    started: float
    stage: str = "Starting"
    progress: TraceProgress = TraceProgress()
    # What a retrace has yielded, which is held back until it is whole. None for the first trace.
    incoming: Recording | None = None
    pinned: Job | None = None  # What traces the incoming program again.
    has_arrived: bool = False  # The retrace is whole, and the view is being carried over to it.


class LoadedPrograms:
    """The programs of one job, with the explorer of each that has been opened."""

    def __init__(self, job: Job | None, old_target: str = "", failure: Failure | None = None):
        self.job = job  # The one that the programs came from.
        self.old_target = old_target  # Under `jaxpr-tui diff`.
        self.loading = job and Loading(job, time.monotonic())
        self.recording = Recording(failure=failure)
        self.olds: tuple[Program, ...] = ()  # What they are compared with: the last trace, or OLD.
        # What traces the program again as it is, and likewise the one that it is compared with.
        self._pinned: Job | None = None
        self._pinned_old: Job | None = None
        self.failed_retrace: Failure | None = None  # The programs are then the last good ones.
        self.has_lost_process = False
        self.is_remembered = False  # Whether the program is only that of the last time.
        self.log = Log()
        self.index = 0
        self._explorers: dict[int, Explorer] = {}
        self._first: tuple[Job | None, Recording] | None = None  # Set once another job replaces it.

    @property
    def programs(self) -> tuple[Program, ...]:
        return self.recording.programs

    @property
    def program(self) -> Program | None:
        return self.programs[self.index] if self.programs else None

    @property
    def explorer(self) -> Explorer | None:
        """None until the open program has been indexed."""
        return self._explorers.get(self.index)

    @property
    def position(self) -> int:
        return self.index

    @property
    def why_gone(self) -> str:
        """Another process could trace the program again, unless that would give another one."""
        if not (self.has_lost_process and self.job and self.program):
            return ""
        own_files = (file for file in self.program.files if not file.library)
        if self.job.script or any(traced_text(file)[1] for file in own_files):
            return "The process that traced this program has ended. r traces it again."
        return ""

    @property
    def can_be_asked(self) -> bool:
        """Whether the open program is whole, and has a process behind it."""
        return bool(self.job and self.program and not (self.job.file or self.program.failure))

    @property
    def failure(self) -> Failure | None:
        return self.failed_retrace or self.recording.failure

    @property
    def is_retracing(self) -> bool:
        return self.loading is not None and self.loading.incoming is not None

    @property
    def title(self) -> str:
        """The command line that shows these programs."""
        if self.job is None:
            return ""
        if self.old_target:
            return shlex.join(["diff", self.old_target, *self.job.words()])
        saved = self.program.title if self.job.file and self.program else ""
        return f"{self.job.title} · saved from {saved}" if saved else self.job.title

    # Changes

    def restart_clock(self) -> None:
        self.loading = self.loading and self.loading._replace(started=time.monotonic())

    def expect(self, job: Job) -> None:
        self.loading = Loading(job, time.monotonic(), incoming=Recording())

    def receive(self, event: Event) -> None:
        loading = self.loading
        if isinstance(event, Output):
            self.log.add(event.text)
        elif loading is None:
            return
        elif isinstance(event, Remembered):
            if loading.incoming is None and not self.programs:
                self.recording, self.is_remembered = Recording((event.program,)), True
                self.loading = loading._replace(incoming=Recording())
        elif isinstance(event, Stage):
            self.loading = loading._replace(stage=event.text)
        elif isinstance(event, TraceProgress):
            self.loading = loading._replace(progress=event)
        elif isinstance(event, Pinned) and loading.incoming is None:
            self._pinned = event.job
        elif isinstance(event, Pinned):
            self.loading = loading._replace(pinned=event.job)
        elif loading.incoming is None:
            self.recording = with_event(self.recording, event)
            self.loading = None if isinstance(event, Finished) else loading
        else:
            self.loading = loading._replace(incoming=with_event(loading.incoming, event))
            if isinstance(event, Finished):
                self._judge_retrace(self.loading, event.failure)

    def _judge_retrace(self, loading: Loading, failure: Failure | None) -> None:
        """A failed retrace replaces only a view that is no better."""
        assert loading.incoming is not None
        is_good = self.program is not None and not self.program.failure
        is_worse = is_good if loading.incoming.programs else bool(self.programs)
        if failure and is_worse and not self.is_remembered:
            self.abandon_retrace(failure)
        else:
            self.loading = loading._replace(has_arrived=True, progress=TraceProgress())

    def abandon_retrace(self, failure: Failure | None) -> None:
        self.loading, self.failed_retrace, self.has_lost_process = None, failure, True

    def forget_failed_retrace(self) -> None:
        self.failed_retrace = None

    def arrival(self) -> tuple[int, Program] | None:
        """The program of the retrace that takes the place of the open one, and its index."""
        assert self.loading is not None and self.loading.incoming is not None
        programs = self.loading.incoming.programs
        index = dict(pair_programs(self.programs, programs)).get(self.index) or 0
        return (index, programs[index]) if programs else None

    def take_retrace(self, index: int, explorer: Explorer | None) -> None:
        assert self.loading is not None and self.loading.incoming is not None
        first_job = self._first[0] if self._first else self.job
        if self.loading.job == first_job or self.is_remembered:
            self._first = None
        else:
            self._first = self._first or (self.job, self.recording)
        if not (self.old_target or self.is_remembered):
            self.olds, self._pinned_old = self.programs, self._pinned
        self.is_remembered = False
        self._pinned = self.loading.pinned
        self.job, self.recording, self.loading = self.loading.job, self.loading.incoming, None
        self.failed_retrace, self.has_lost_process = None, False
        self.index, self._explorers = index, {index: explorer} if explorer else {}

    def reset(self) -> None:
        """Go back to the programs of the first job, as they first open."""
        if self._first:
            (self.job, self.recording), self._first = self._first, None
            self.olds, self._pinned = self.olds if self.old_target else (), None
        self.failed_retrace, self._explorers, self.index = None, {}, 0

    def show(self, index: int) -> None:
        self.index = index

    def keep_explorer(self, index: int, explorer: Explorer) -> None:
        self._explorers[index] = explorer

    def set_olds(self, olds: tuple[Program, ...]) -> None:
        self.olds = olds

    def pin_old(self, job: Job) -> None:
        self._pinned_old = job

    def fail(self, failure: Failure) -> None:
        self.recording = self.recording._replace(failure=self.failure or failure)

    def lose_process(self) -> None:
        self.has_lost_process = True

    # Comparing

    @property
    def counterpart(self) -> Program | None:
        pairs = pair_programs(self.olds, self.programs) if self.olds else []
        olds = (old for old, new in pairs if new == self.index and old is not None)
        return next((self.olds[old] for old in olds), None)

    @property
    def sides(self) -> tuple[Job, Job] | None:
        """The jobs that give the counterpart and the open program again, if both can be run."""
        new = self._pinned or (self.job if self.job and self.job.target else None)
        return (self._pinned_old, new) if self._pinned_old and new and self.counterpart else None

    def unpaired(self) -> list[str]:
        """A note for each program that only one side of a diff has."""
        notes: list[str] = []
        if not (self.old_target and self.olds):
            return notes
        for old, new in pair_programs(self.olds, self.programs):
            if new is None and old is not None:
                notes.append(f"{labels(self.olds)[old]} is only in OLD.")
            elif old is None and new is not None and not self.loading:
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
