"""The values of a program, with each loop on one trip."""

from __future__ import annotations

from collections.abc import Callable

import jax

from jaxpr_tui.features.values.child.ledger import first_of
from jaxpr_tui.features.values.child.measuring import ArraySummary
from jaxpr_tui.features.values.child.run import ValuesRun
from jaxpr_tui.features.values.record.values import (
    NONE,
    READING,
    RMS,
    Loop,
    Origin,
    Values,
    ValuesRequest,
)
from jaxpr_tui.program.model import column
from jaxpr_tui.program.paths import Address, PathTable
from jaxpr_tui.protocol.messages import RunOptions
from jaxpr_tui.tracing.interpreter.numbers import may_hide_numbers
from jaxpr_tui.tracing.interpreter.observers import Iterations, Position, Visit
from jaxpr_tui.tracing.jax_compat import jaxprs
from jaxpr_tui.tracing.jax_compat.avals import aval_text
from jaxpr_tui.tracing.kept.kept_trace import KeptTrace


def answer(
    kept: KeptTrace, request: ValuesRequest, options: RunOptions, report: Callable[[str], None]
) -> Values:
    run = ValuesRun.of(kept, options, report)
    if request.checks_compiled:
        run.check_compiled(kept, report)
    iterations = {**run.default_iterations(kept), **dict(request.iterations)}
    return _RecordBuilder(kept, run, iterations, report).record()


class _RecordBuilder:
    """Walks down from the top level, through the iterations that are wanted."""

    def __init__(
        self,
        kept: KeptTrace,
        run: ValuesRun,
        iterations: dict[Address, int],
        report: Callable[[str], None],
    ) -> None:
        self._kept, self._run, self._iterations, self._report = kept, run, iterations, report
        self._table = PathTable(kept.program)
        self._loops: list[Loop] = []
        self._numbers: dict[tuple[int, int], int] = {}  # Many values share one summary.
        self._readings: list[tuple[ArraySummary, int]] = []  # Each with its mark.

    def record(self) -> Values:
        program, run = self._kept.program, self._run
        holders, calls, value_readings = column(), column(), column()
        pending = [(Visit((), 0, ()), len(program.bodies) - 1)]
        while pending:
            visit, number = pending.pop()
            if (summaries := run.statistics.visits.get(visit)) is None:
                continue
            holders.append(self._table.of(visit.holder))
            calls.append(visit.call)
            marks = run.blame.visits.get(visit, {})
            value_readings.extend(
                self._number(it, marks.get(n, 0)) for n, it in enumerate(summaries)
            )
            for position, operation in enumerate(program.bodies[number].operations):
                if held := program.operations[operation].calls:
                    place = (*visit.holder, visit.call, position)
                    inside = self._iterations_inside(place, visit.iterations, len(held) - 1)
                    pending += [(Visit(place, k, inside), it.body) for k, it in enumerate(held)]
        readings = [summary for summary, _ in self._readings]
        packed, starts = column(), column([0])
        packed.frombytes(b"".join(READING.pack(*summary.reading) for summary in readings))
        for summary in readings:
            starts.append(starts[-1] + len(summary.preview))
        origins, rms = self._origins(), column()
        rms.frombytes(b"".join(RMS.pack(summary.rms) for summary in readings))
        return Values(
            paths=self._table.paths,
            holders=holders,
            calls=calls,
            value_readings=value_readings,
            packed=packed,
            flags=column(summary.reading.flags for summary in readings),
            blamed=column(self._blamed(mark) for _, mark in self._readings),
            preview_starts=starts,
            previews="".join(summary.preview for summary in readings),
            origins=origins,
            loops=tuple(self._loops),
            backend=jax.default_backend(),
            seed=run.seed or 0,
            was_seeded=run.seed is not None,
            made_up=run.inputs.made_up,
            compiled_nans=run.compiled_nans,
            rms=rms,
            remarks=run.runnable.remarks(),
            unread=self._unread_outputs(),
            call=run.inputs.call.number if run.inputs.call else None,
            call_gave_nan=bool(run.inputs.call and run.inputs.call.gave_nan),
        )

    def _unread_outputs(self) -> tuple[str, ...]:
        avals = (atom.aval for atom in jaxprs.opened(self._kept.bodies()[-1]).outvars)
        return tuple(dict.fromkeys(map(aval_text, filter(may_hide_numbers, avals))))

    def _iterations_inside(self, place: Address, outer: Iterations, body: int) -> Iterations:
        if (sizes := self._run.statistics.loops.get(Position(place, outer))) is None:
            return outer
        shown = max(0, min(self._iterations.get(place, 0), sizes.iterations - 1))
        if sizes.iterations:
            self._run.reach(self._kept, Visit(place, body, (*outer, shown)), self._report)
        path = self._table.of(place)
        self._loops.append(Loop(path, sizes.iterations, shown, sizes.stride, sizes.by_carry()))
        return (*outer, shown)

    def _number(self, summary: ArraySummary | None, mark: int) -> int:
        if summary is None:
            return NONE
        key = id(summary), mark
        if key not in self._numbers:
            self._numbers[key] = len(self._readings)
            self._readings.append((summary, mark))
        return self._numbers[key]

    def _blamed(self, mark: int) -> int:
        origins = self._run.blame.ledger.origins([mark])
        return first_of(origins & self._run.harmful or origins) if origins else NONE

    def _origins(self) -> tuple[Origin, ...]:
        ledger = self._run.blame.ledger
        return tuple(
            Origin(
                facts.kind,
                self._table.of(facts.position.address),
                facts.position.iterations,
                facts.why,
                reaches_output=bool(self._run.harmful >> number & 1),
                causes=tuple(sorted(facts.causes)),
                binder=facts.position.binder,
                is_constant=facts.is_constant,
                is_unmasked=bool(ledger.unmasked >> number & 1),
                is_presumed=bool(ledger.presumed >> number & 1),
                wrapped_at=self._table.of(facts.wrapped_at.address) if facts.wrapped_at else NONE,
                wrap=facts.wrap,
            )
            for number, facts in enumerate(ledger.facts)
        )
