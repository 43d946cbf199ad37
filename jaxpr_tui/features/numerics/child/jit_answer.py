"""Comparing the compiled program with the stepped one, and finding where they first differ.

To see inside the compiled program, a copy of it hands its values to callbacks. That can change what
XLA does, so the copy counts only if its outputs still differ as the original's do.
"""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from jaxpr_tui.features.numerics.child import errors, places
from jaxpr_tui.features.numerics.child.taps import Taps, sample_of
from jaxpr_tui.features.numerics.record.common import OutputError, Spot
from jaxpr_tui.features.numerics.record.jit import JitDifference
from jaxpr_tui.program.paths import Address, PathTable
from jaxpr_tui.program.text import number_text
from jaxpr_tui.protocol.messages import RunOptions
from jaxpr_tui.tracing.convert.sources import line_of
from jaxpr_tui.tracing.interpreter import fitting
from jaxpr_tui.tracing.interpreter.inputs import Inputs
from jaxpr_tui.tracing.interpreter.numbers import as_numbers, may_hide_numbers, widened
from jaxpr_tui.tracing.interpreter.observers import (
    Application,
    LiveValue,
    LoopObserver,
    Observer,
    Position,
    RunningLoop,
)
from jaxpr_tui.tracing.interpreter.warming import compiling_ahead
from jaxpr_tui.tracing.interpreter.whole_runs import (
    between_runs,
    compiled_outputs,
    observe,
    running_settings,
)
from jaxpr_tui.tracing.jax_compat import jaxprs, ranks
from jaxpr_tui.tracing.kept.kept_trace import KeptTrace

Tell = Callable[[str], None]
DIFFERS, AMPLIFIED, FUSED = "differs", "amplified", "fused"
_NOTE = "difference"
_MOST_STEPPED = 100_000  # Equations, after which a long loop runs compiled.
_SMALL = 300  # Equations, among which even a difference of rounding is traced back.
_LEAST_GAIN = 10
_PATIENCE = 120.0  # Seconds for the compiles of a bisection.


class _Difference(NamedTuple):
    """Of one value, with the two places on its way that are worth naming."""

    error: float
    first: tuple[Position, float, str]
    amplifier: tuple[Position, float, str] | None = None
    gain: float = 0.0


class _Stepping(Observer):
    """Steps through long loops too, and compares each value with the compiled one, if it has it."""

    def __init__(self, taps: Taps | None = None) -> None:
        self.counts: Counter[Address] = Counter()  # In the order of their first application.
        self.sizes: dict[Address, int] = {}
        self.compiled: list[Any] = []
        self.total = 0
        self._taps = taps

    def applied(self, application: Application) -> None:
        address, results = application.position.address, application.results
        time_number, self.total = self.counts[address], self.total + 1
        self.counts[address] += 1
        self.sizes[address] = sum(getattr(result.aval, "size", 0) for result in results)
        if self._taps is None:
            return
        known = [it for operand in application.operands if (it := operand.notes.get(_NOTE))]
        worst: _Difference | None = max(known, key=lambda it: it.error, default=None)
        samples = None if self.compiled else self._taps.seen(address, time_number)
        for number, result in enumerate(results):
            if samples is None or number >= len(samples) or samples[number] is None:
                result.notes[_NOTE] = worst
                continue
            numbers = as_numbers(result.array, result.aval)
            own = sample_of(np, numbers, self._taps.most_elements)
            if error := errors.gap(samples[number], own).error:
                result.notes[_NOTE] = self._grown(application, worst, error, samples[number])

    def _grown(
        self, application: Application, worst: _Difference | None, error: float, compiled: Any
    ) -> _Difference:
        name, position = application.equation.primitive.name, application.position
        if worst is None:
            return _Difference(error, (position, error, self._why(application, compiled)))
        if (gain := error / worst.error) < max(worst.gain, _LEAST_GAIN):
            return worst._replace(error=error)
        before, after = number_text(worst.error, 2), number_text(error, 2)
        why = f"{name} turns a difference of {before} into one of {after}."
        return _Difference(error, worst.first, (position, error, why), gain)

    def _why(self, application: Application, compiled: Any) -> str:
        assert self._taps is not None
        name, operands = application.equation.primitive.name, application.operands
        if name == "div":
            left, right = (as_numbers(it.array, it.aval) for it in operands)
            with np.errstate(all="ignore"):
                product = sample_of(
                    np, left * (1 / right).astype(right.dtype), self._taps.most_elements
                )
            if np.array_equal(product, compiled):
                is_one = (right == right.flat[0]).all()
                divisor = number_text(widened(right).flat[0].item(), 6) if is_one else "the divisor"
                return f"XLA multiplies by the reciprocal of {divisor}, which rounds otherwise."
        return f"Compiled, {name} gives another result, though its operands are the same."

    def branched(self, position: Position, index: LiveValue, results: Sequence[LiveValue]) -> None:
        for result in results if index.notes.get(_NOTE) else ():
            result.notes[_NOTE] = index.notes[_NOTE]

    def follow(self, loop: RunningLoop) -> LoopObserver | None:
        return _SteppedLoop(self, loop)


class _SteppedLoop(LoopObserver):
    def __init__(self, stepping: _Stepping, loop: RunningLoop) -> None:
        self._stepping, self._loop = stepping, loop
        self._carry: list[_Difference | None] = [it.notes.get(_NOTE) for it in loop.carry]
        self._rows: dict[int, _Difference] = {}

    def wants_step(self) -> bool:
        return self._stepping.total < _MOST_STEPPED

    def took_row(self, whole: LiveValue, row: LiveValue, index: int) -> None:
        row.notes[_NOTE] = whole.notes.get(_NOTE)

    def selected(self, goes_on: Any, new: LiveValue, old: LiveValue, kept: LiveValue) -> None:
        kept.notes[_NOTE] = new.notes.get(_NOTE) or old.notes.get(_NOTE)

    def stepped(self, outputs: Sequence[LiveValue]) -> None:
        found = [value.notes.get(_NOTE) for value in outputs]
        self._carry = found[: len(self._carry)]
        for number, it in enumerate(found[len(self._carry) :]):
            if it and (number not in self._rows or it.error > self._rows[number].error):
                self._rows[number] = it

    def ran_compiled(self, count: int, state: Any, has_stopped_it: bool) -> None:
        if count and not self._stepping.compiled:
            self._stepping.compiled.append(self._loop.equation)
        for value, known in zip(self._loop.carry, self._carry, strict=True):
            value.notes[_NOTE] = known

    def ended(self, stacked: Sequence[LiveValue]) -> None:
        for number, value in enumerate(stacked):
            value.notes[_NOTE] = self._rows.get(number)


def answer(kept: KeptTrace, _request: None, options: RunOptions, report: Tell) -> JitDifference:
    return _Runs(kept, options, report).record()


class _Runs:
    def __init__(self, kept: KeptTrace, options: RunOptions, report: Tell) -> None:
        fitting.check_runnable(kept)
        self._kept, self._options, self._report = kept, options, report
        self._inputs = Inputs(kept, options)
        self._shared = between_runs(kept, self._inputs, options)
        self._runnable, self._table = self._shared.space.runnable, PathTable(kept.program)
        fitting.check_memory(kept.program, self._inputs)

    def _step(self, stepping: _Stepping) -> list[LiveValue]:
        kept = self._kept
        return observe(kept, self._options, [stepping], self._report, self._inputs, self._shared)

    def _compile(self, taps: Taps | None = None) -> list[Any]:
        """In the order of a stepped run's."""
        top = self._kept.bodies()[-1]
        jaxpr = taps.copy() if taps else self._runnable.body(top)
        found = compiled_outputs(self._kept, self._inputs, self._runnable, self._report, jaxpr)
        count = len(jaxprs.opened(top).outvars)
        return [*found[:count], *(found[count + it] for it in jaxprs.written_binders(top))]

    def record(self) -> JitDifference:
        kept, stepping = self._kept, _Stepping()
        settings = partial(running_settings, kept)
        with compiling_ahead(kept.program, kept.bodies(), self._shared.space, settings):
            values = self._step(stepping)
        stepped = [as_numbers(value.array, value.aval) for value in values]
        compiled, names = self._compile(), places.output_names(kept)
        equations = jaxprs.all_equations(kept.bodies()[-1])
        allowed = errors.tolerance(max(map(errors.own_unit, equations), default=0.0))
        outputs = tuple(
            OutputError(name, 0.0 if own is None else errors.gap(got, own).error, allowed)
            for name, got, own in zip(names, compiled, stepped, strict=True)
        )
        outputs = _with_noise_marked(outputs, stepped, compiled)
        run = places.run_of(self._inputs, self._runnable, self._options)
        gaps = [
            f"The {it.primitive.name}{line_of(it)} is too long to step through, "
            "so its later iterations ran compiled both times."
            for it in stepping.compiled
        ]
        if any(may_hide_numbers(value.aval) for value in values):
            gaps.append("An output is of a type that cannot be looked into.")
        values.clear()
        record = JitDifference(self._table.paths, outputs, (), run._replace(gaps=tuple(gaps)))
        differing = [number for number, it in enumerate(outputs) if it.error and not it.is_noise]
        if not differing:
            return record
        worst = max(differing, key=lambda number: outputs[number].error)
        element = errors.farthest(names[worst], compiled[worst], stepped[worst])
        spots: list[Spot] = []
        remark = ""
        if self._runnable.has_real_effects:
            remark = "Its effects are not repeated to find where."
        elif outputs[worst].is_notable or len(stepping.counts) <= _SMALL:
            spots, remark = self._located(stepping, worst, stepped[worst], compiled[worst])
        return record._replace(
            spots=tuple(spots),
            example="{} is {} compiled, and {} stepped.".format(*element),
            run=record.run._replace(remarks=(*run.remarks, *filter(None, [remark]))),
        )

    def _located(
        self, first_run: _Stepping, output: int, stepped: Any, compiled: Any
    ) -> tuple[list[Spot], str]:
        addresses, apart = list(first_run.counts), errors.gap(compiled, stepped).error

        def tapped(chosen: Collection[Address]) -> tuple[Taps, Any]:
            sizes = [(first_run.sizes[it], first_run.counts[it]) for it in chosen]
            taps = Taps(self._kept, self._runnable, chosen, sizes)
            return taps, self._compile(taps)[output]

        def still_differs(numbers: Any) -> bool:
            return errors.gap(numbers, stepped).error > apart / 10

        taps, observed = tapped(addresses)
        if not still_differs(observed):
            address = self._bisected(addresses, lambda chosen: still_differs(tapped(chosen)[1]))
            remark = "Looking at its values changes what XLA does, and the difference is then gone."
            why = (
                "The difference goes once this value is looked at. So XLA fuses it with what reads "
                "it, and does not round it as a step does."
            )
            spots = [] if address is None else [Spot(self._table.of(address), FUSED, None, why)]
            return spots, remark
        is_faithful = errors.gap(observed, compiled).error <= apart / 10
        remark = "" if is_faithful else "Looking at its values changes a part of what XLA does."
        found = self._step(_Stepping(taps))[output].notes.get(_NOTE)
        if found is None:
            return [], "They part where the compiled program cannot be looked into."
        named = [
            (DIFFERS, found.first),
            *([(AMPLIFIED, found.amplifier)] if found.amplifier else []),
        ]
        return [
            Spot(self._table.of(position.address), role, error, why, position.iterations)
            for role, (position, error, why) in named
        ], remark

    def _bisected(
        self, addresses: list[Address], differs_with: Callable[[list[Address]], bool]
    ) -> Address | None:
        """The first whose tap, with those before it, ends the difference."""
        low, high, deadline = 0, len(addresses), time.monotonic() + _PATIENCE
        while high - low > 1:
            if ranks.first_of_all(time.monotonic() > deadline):
                return None
            middle = (low + high) // 2
            low, high = (middle, high) if differs_with(addresses[:middle]) else (low, middle)
        return addresses[low] if addresses else None


def _with_noise_marked(
    outputs: tuple[OutputError, ...], stepped: list[Any], compiled: list[Any]
) -> tuple[OutputError, ...]:
    """Beside others, an output may be zero but for rounding, as the gradient of a key's bias is."""

    def size(numbers: Any) -> float:
        is_float = numbers is not None and errors.is_float(numbers.dtype) and numbers.size
        return float(np.abs(widened(numbers)).max()) if is_float else np.nan

    sizes = [max(size(left), size(right)) for left, right in zip(stepped, compiled, strict=True)]
    known = [it for it in sizes if it > 0]
    usual = float(np.median(known)) if len(known) > 2 else 0.0
    return tuple(
        it._replace(is_noise=bool(it.is_notable and own < it.tolerance * usual))
        for it, own in zip(outputs, sizes, strict=True)
    )
