"""Keeping one tracing process ready, with the libraries of the last trace imported."""

from __future__ import annotations

import threading
from collections.abc import Hashable

from jaxpr_tui.loading.child import Child, Deliver, Ended
from jaxpr_tui.program.errors import UserError
from jaxpr_tui.protocol.job import Job
from jaxpr_tui.protocol.messages import Event, Imported, LibraryImport, Preload, Unfit

Imports = tuple[LibraryImport, ...]
_MOST_HELD = 50  # Chunks of output.


class _Spare:
    """What it prints or reports is held back until it has been taken."""

    def __init__(self, job: Job, imports: Imports) -> None:
        self.process, self.imports = _process_of(job), imports
        self._events: list[Event | Ended] = []
        self._deliver: Deliver = self._events.append
        self._lock = threading.Lock()
        self.child = Child(job, self._pass_on)
        self.child.send(Preload(imports))

    def _pass_on(self, event: Event | Ended) -> None:
        with self._lock:
            self._deliver(event)

    @property
    def unfit(self) -> Unfit | None:
        """Why it has ended before it was taken, if it has."""
        events = list(self._events)
        lost = Unfit(0, is_lasting=True) if any(isinstance(it, Ended) for it in events) else None
        return next((it for it in events if isinstance(it, Unfit)), lost)

    def hand_over(self, deliver: Deliver) -> None:
        with self._lock:
            self._deliver = deliver
            # A library may have printed more than the loader has room for, which would wait.
            for event in self._events[:_MOST_HELD]:
                deliver(event)


class Spares:
    """A script never gets one, since a spare that proves unfit has run a part of the target."""

    def __init__(self) -> None:
        self._spare: _Spare | None = None
        self._imports: dict[Hashable, Imports] = {}  # By the kind of process.
        self._limits: dict[Hashable, int] = {}  # How many of those can be made ahead.
        self._last_unfit: dict[Hashable, Imports] = {}  # Up to the one at which it was.
        self._was_unfit = False  # Whether the trace under way is the second attempt.

    def learn(self, job: Job, event: Imported | Unfit) -> None:
        """An edit makes a spare unfit once. If it is so again, that is how the target works."""
        process = _process_of(job)
        if isinstance(event, Imported):
            self._imports[process] = event.imports
            if not self._was_unfit:
                self._last_unfit.pop(process, None)
        else:
            tried = self._imports.get(process, ())[: event.position + 1]
            if event.is_lasting or self._last_unfit.get(process) == tried:
                self._limits[process] = event.position
            self._last_unfit[process] = tried
        self._was_unfit = isinstance(event, Unfit) and not event.is_lasting

    def prepare(self, job: Job) -> None:
        process, spare = _process_of(job), self._spare
        if spare and spare.process == process and (unfit := spare.unfit):
            self.learn(job, unfit)
        imports = self._imports.get(process, ())[: self._limits.get(process)]
        if not job.target or (spare and (spare.process, spare.imports) == (process, imports)):
            return
        self.close()
        try:
            self._spare = _Spare(job, imports) if imports else None
        except UserError:  # The next trace will say so.
            self._limits[process] = 0

    def take(self, job: Job, deliver: Deliver) -> Child | None:
        spare = self._spare
        if not (spare and job.target and spare.process == _process_of(job)) or spare.unfit:
            return None
        self._spare = None
        spare.hand_over(deliver)
        return spare.child

    def close(self) -> None:
        spare, self._spare = self._spare, None
        if spare:
            spare.child.close(is_awaited=False, patience=0)


def _process_of(job: Job) -> Hashable:
    """All that decides how its process is started."""
    return job.python, job.directory, job.x64, job.devices, job.gpu
