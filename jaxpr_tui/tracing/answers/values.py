"""The values of a program, with each loop on one trip."""

from __future__ import annotations

from collections.abc import Callable

import jax

from jaxpr_tui.program.model import column
from jaxpr_tui.program.paths import PathTable, Place
from jaxpr_tui.program.values import NONE, READING, Loop, Origin, Values
from jaxpr_tui.protocol.messages import Wishes
from jaxpr_tui.tracing.avals import aval_text
from jaxpr_tui.tracing.internals import jaxprs
from jaxpr_tui.tracing.kept_trace import KeptTrace
from jaxpr_tui.tracing.values.journal import Noted, Visit
from jaxpr_tui.tracing.values.ledger import Trips
from jaxpr_tui.tracing.values.measuring import may_hide_numbers
from jaxpr_tui.tracing.values.run import Run


def answer(kept: KeptTrace, wishes: Wishes, report: Callable[[str], None]) -> Values:
    run = Run.of(kept, wishes, report)
    if wishes.checks_compiled:
        run.check_compiled(kept, report)
    return _Writer(kept, run, {**run.default_trips(kept), **dict(wishes.trips)}, report).record()


class _Writer:
    """Walks down from the top level, through the trips that are wanted."""

    def __init__(
        self, kept: KeptTrace, run: Run, trips: dict[Place, int], report: Callable[[str], None]
    ) -> None:
        self._kept, self._run, self._trips, self._report = kept, run, trips, report
        self._table = PathTable(kept.program)
        self._loops: list[Loop] = []
        self._numbers: dict[tuple[int, int], int] = {}  # Many values share one summary.
        self._readings: list[Noted] = []

    def record(self) -> Values:
        program, run = self._kept.program, self._run
        holders, calls, value_readings = column(), column(), column()
        pending = [(Visit((), 0, ()), len(program.bodies) - 1)]
        while pending:
            visit, number = pending.pop()
            if (noted := run.journal.visits.get(visit)) is None:
                continue
            holders.append(self._table.of(visit.holder))
            calls.append(visit.call)
            value_readings.extend(map(self._number, noted))
            for position, operation in enumerate(program.bodies[number].operations):
                if held := program.operations[operation].calls:
                    place = (*visit.holder, visit.call, position)
                    trips = self._trips_inside(place, visit.trips, len(held) - 1)
                    pending += [(Visit(place, k, trips), call.body) for k, call in enumerate(held)]
        summaries = [noted.summary for noted in self._readings]
        packed, starts = column(), column([0])
        packed.frombytes(b"".join(READING.pack(*summary.reading) for summary in summaries))
        for summary in summaries:
            starts.append(starts[-1] + len(summary.preview))
        origins = self._origins()
        return Values(
            paths=self._table.paths,
            holders=holders,
            calls=calls,
            value_readings=value_readings,
            packed=packed,
            flags=column(summary.reading.flags for summary in summaries),
            blamed=column(self._blamed(noted.mark) for noted in self._readings),
            preview_starts=starts,
            previews="".join(summary.preview for summary in summaries),
            origins=origins,
            loops=tuple(self._loops),
            backend=jax.default_backend(),
            seed=run.seed or 0,
            made_up=run.inputs.made_up,
            compiled_nans=run.compiled_nans,
            remarks=run.runnable.remarks(),
            unread=self._unread_outputs(),
            call=run.inputs.call.number if run.inputs.call else None,
            call_gave_nan=bool(run.inputs.call and run.inputs.call.gave_nan),
        )

    def _unread_outputs(self) -> tuple[str, ...]:
        avals = (atom.aval for atom in jaxprs.opened(self._kept.bodies()[-1]).outvars)
        return tuple(dict.fromkeys(map(aval_text, filter(may_hide_numbers, avals))))

    def _trips_inside(self, place: Place, outer: Trips, body: int) -> Trips:
        if (sizes := self._run.journal.loops.get((place, outer))) is None:
            return outer
        trip = max(0, min(self._trips.get(place, 0), sizes.trips - 1))
        if sizes.trips:
            self._run.reach(self._kept, Visit(place, body, (*outer, trip)), self._report)
        path = self._table.of(place)
        self._loops.append(Loop(path, sizes.trips, trip, sizes.stride, sizes.by_carry()))
        return (*outer, trip)

    def _number(self, noted: Noted | None) -> int:
        if noted is None:
            return NONE
        key = id(noted.summary), noted.mark
        if key not in self._numbers:
            self._numbers[key] = len(self._readings)
            self._readings.append(noted)
        return self._numbers[key]

    def _blamed(self, mark: int) -> int:
        origins = self._run.journal.ledger.origins([mark])
        return min(origins & self._run.harmful or origins, default=NONE)

    def _origins(self) -> tuple[Origin, ...]:
        return tuple(
            Origin(
                entry.kind,
                self._table.of(entry.spot.place),
                entry.spot.trips,
                entry.why,
                number in self._run.harmful,
                tuple(sorted(entry.causes)),
                entry.spot.binder,
                entry.is_constant,
                entry.is_unmasked,
                entry.is_presumed,
            )
            for number, entry in enumerate(self._run.journal.ledger.entries)
        )
