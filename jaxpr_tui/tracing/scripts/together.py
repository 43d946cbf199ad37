"""One rank's part in a job of several processes: what it does with the others, and when.

A program that spans processes can only be run by all of them at once. That is known to hold where
they have all been started alike and have all come to the same end, so its questions are answered
there. Afterwards each rank leaves the job, and is on its own.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from jaxpr_tui.program.model import Failure
from jaxpr_tui.protocol.job import Script
from jaxpr_tui.protocol.messages import Event, Notice, Ranked, Stage
from jaxpr_tui.tracing.jax_compat import hooks, ranks
from jaxpr_tui.tracing.scripts import calling_off
from jaxpr_tui.tracing.scripts.calling_off import StopListener

if TYPE_CHECKING:
    from jaxpr_tui.tracing.kept.kept_trace import KeptTrace

_SHORT_PATIENCE = 10.0  # Seconds, where nothing says that the others will come.
_NAN_PATIENCE = 3.0  # The others may be about to find the same NaN in their own shards.
_WINDING_DOWN = ranks.PATIENCE + 30  # For a rank that is called off to write out its files.
_JOINING_PATIENCE = 15.0  # All ranks come out of `initialize` at the same moment.
_UNLIKE = (
    "Not all ranks were started through jaxpr-tui with the same options, so this one looks only at"
    " its own shards, and runs nothing that spans processes."
)
_CANNOT_BE_TOLD = Failure(
    "Some ranks were not started through jaxpr-tui, so a stop here would abort them in the middle"
    " of their work.",
    "Start every rank with jaxpr-tui run, and the same options.",
)
_NOT_MET = "Not all other ranks could be stopped, and they will fail once this one has gone."


class Together:
    def __init__(
        self,
        script: Script,
        send: Callable[[Event], None],
        kept: Sequence[KeptTrace],
        answer: Callable[[int, KeptTrace], None],
        call_off: Callable[[int], None],
        refuse: Callable[[Failure], None],
    ) -> None:
        """`answer` puts the planned questions to one of the programs.

        `call_off` ends the script from another thread, since the rank that it names has stopped.
        `refuse` ends it at once.
        """
        self._call_off, self._refuse = call_off, refuse
        self._listener: StopListener | None = None
        self._script, self._send, self._kept, self._answer = script, send, kept, answer
        self._plans: dict[int, Any] = {}
        self._has_met = self._has_warned = False
        self.has_failed = False  # Whether the script has, so that it waits for nobody.

    @contextmanager
    def watching(self) -> Iterator[None]:
        with hooks.wrapped("joining", self._joining), hooks.wrapped("leaving", self._leaving):
            yield

    def _joining(self, initialize: Any) -> Any:
        def join(*args: Any, **options: Any) -> None:
            try:
                initialize(*args, **options)
            except BaseException as error:
                hooks.drop_own_frames(error)
                raise
            if ranks.is_connected():
                self._plans, self._has_met = {}, False  # The script may have been in another job.
                script = self._script
                stops = script.stop_at, script.call, script.stop_at_nan, script.seeks_nan
                asks = script.asks, script.planned, script.planned_for, script.allows_effects
                output = script.output and os.path.realpath(script.output)
                patience = _JOINING_PATIENCE if script.stop_at or script.stop_at_nan else 0
                plan = {"options": [stops, asks], "output": output}
                told = ranks.exchange("plan", plan, patience)
                self._send(Ranked(ranks.own(), is_output_shared=ranks.own() > 0))
                self._listener = StopListener(self._call_off)
                if patience and len(told) < ranks.count():
                    self._refuse(_CANNOT_BE_TOLD)

        return join

    def _leaving(self, shutdown: Any) -> Any:
        def leave(*args: Any) -> None:
            self.begin_to_end()
            is_awaited = self._script.planned and ranks.is_connected() and self.are_alike()
            self._meet(range(len(self._kept)), ranks.PATIENCE if is_awaited else 0)
            shutdown(*args)

        return leave

    def are_alike(self) -> bool:
        """All have told their plans by the time that JAX knows their devices."""
        if ranks.is_connected() and len(self._plans) < ranks.count():
            self._plans = ranks.heard("plan")
            earlier = [self._plans.get(rank) for rank in range(ranks.own())]
            output = self._plans[ranks.own()]["output"]
            is_shared = any(plan is None or plan["output"] == output for plan in earlier)
            self._send(Ranked(ranks.own(), is_shared))
        options = [plan["options"] for plan in self._plans.values()]
        return len(options) == ranks.count() and all(it == options[0] for it in options)

    def may_act_as_one(self) -> bool:
        """For what spans processes. It says once why not."""
        if not self.are_alike() and not self._has_warned:
            self._has_warned = True
            self._send(Notice(_UNLIKE))
        return self.are_alike()

    def begin_to_end(self) -> None:
        """It never returns if the script is already being ended for another rank."""
        if self._listener:
            self._listener.stand_down()

    def stop_at(self, index: int | None, is_of_nan: bool) -> None:
        """The script is being ended at this program, and its files have been written out."""
        import jax

        if self._has_met or not ranks.is_connected():
            return
        patience = _NAN_PATIENCE if is_of_nan else _SHORT_PATIENCE
        if index is not None and self._kept[index].spans_processes and self.are_alike():
            patience = ranks.PATIENCE
        calling_off.announce(patience)
        if self._meet([] if index is None else [index], patience + _WINDING_DOWN):
            jax.distributed.shutdown()  # Or the first to exit would take the others with it.
        else:
            self._send(Notice(_NOT_MET))

    def _meet(self, indexes: Sequence[int], patience: float) -> bool:
        """Says whether all have come."""
        if self._has_met or not ranks.is_connected():
            return False
        self._has_met = True
        if not self.are_alike():
            indexes = []
        wanted = self._script.planned_for.partition("#")[0]
        offered = {
            _identity(self._kept[index]): index
            for index in indexes
            if wanted in ("", self._kept[index].program.name) and _can_run(self._kept[index])
        }
        if self.has_failed:
            offered, patience = {}, 0
        self._send(Stage("Waiting for the other ranks"))
        theirs = ranks.exchange("end", list(offered), patience, expected=len(self._plans))
        if len(theirs) < ranks.count():
            return False
        for identity in theirs[0]:
            if all(identity in offer for offer in theirs.values()):
                self._answer(offered[identity], self._kept[offered[identity]])
        return True


def _can_run(kept: KeptTrace) -> bool:
    return kept.spans_processes and not (kept.program.failure or (kept.call and kept.call.why_lost))


def _identity(kept: KeptTrace) -> str:
    program = kept.program
    sizes = [len(body.operations) for body in program.bodies]
    return f"{program.name} {program.trace_number} {sizes} {kept.call and kept.call.number}"
