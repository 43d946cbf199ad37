"""How far each output is from a run in 64 bits, and which lines are to blame.

The first run measures the errors. Only if one is of note does a second split each value's error
among its sources. That split is a guess where errors cancel, so each line that it names for making
the error is then tried by a run in which it alone rounds.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from jaxpr_tui.features.numerics.child import errors, places, wide
from jaxpr_tui.features.numerics.child.precision import causes
from jaxpr_tui.features.numerics.child.precision.causes import Suspect
from jaxpr_tui.features.numerics.child.precision.flow import Flow
from jaxpr_tui.features.numerics.child.precision.notes import shadow_of, wide_of
from jaxpr_tui.features.numerics.child.precision.shadows import Shadows, WideFunctions
from jaxpr_tui.features.numerics.record.common import OutputError, Run, Spot
from jaxpr_tui.features.numerics.record.precision import EXACT, MADE, RUINED, Cause, Precision
from jaxpr_tui.program import paths
from jaxpr_tui.program.errors import user_error
from jaxpr_tui.program.model import column
from jaxpr_tui.program.number_types import significant_bits
from jaxpr_tui.program.paths import PathTable
from jaxpr_tui.program.text import counted
from jaxpr_tui.protocol.messages import RunOptions
from jaxpr_tui.tracing.convert.sources import line_of
from jaxpr_tui.tracing.interpreter import fitting
from jaxpr_tui.tracing.interpreter.inputs import Inputs
from jaxpr_tui.tracing.interpreter.numbers import may_hide_numbers
from jaxpr_tui.tracing.interpreter.observers import LiveValue
from jaxpr_tui.tracing.interpreter.warming import compiling_ahead
from jaxpr_tui.tracing.interpreter.whole_runs import between_runs, observe, running_settings
from jaxpr_tui.tracing.kept.kept_trace import KeptTrace

Tell = Callable[[str], None]
_MOST_OUTPUTS, _MOST_TRIED, _MOST_CAUSES = 4, 4, 8
_LEAST_SHARE = 0.05
_NOISE = 1e-4  # What is this much smaller in 64 bits than its error is zero there.


def for_report(kept: KeptTrace, _request: None, options: RunOptions, report: Tell) -> Precision:
    return _Runs(kept, options, report).record(lambda output: output.is_notable, has_digits=True)


def for_check(kept: KeptTrace, _request: None, options: RunOptions, report: Tell) -> Precision:
    if not _narrowest_bits(kept):
        return Precision(PathTable(kept.program).paths, (), (), column(), column(), Run())
    runs = _Runs(kept, options, report)
    if runs.inputs.made_up and options.seed is None:
        raise user_error("Some of its inputs have no data, so nothing was run.")
    return runs.record(lambda it: it.is_notable and it.error >= RUINED, has_digits=False)


def _narrowest_bits(kept: KeptTrace) -> int:
    """0 if nothing can be widened."""
    dtypes = ("f32" if aval.dtype == "c64" else aval.dtype for aval in kept.program.avals)
    return min((bits for it in dtypes if (bits := significant_bits(it)) and bits < 53), default=0)


class _Runs:
    def __init__(self, kept: KeptTrace, options: RunOptions, report: Tell) -> None:
        fitting.check_runnable(kept)
        self._kept, self._options, self._report = kept, options, report
        self.inputs, self._functions = Inputs(kept, options), WideFunctions()
        self._shared = between_runs(kept, self.inputs, options)
        twins = 2 if _narrowest_bits(kept) == 24 else 4  # The bytes of each, for one of its own.
        fitting.check_memory(kept.program, self.inputs, twins)

    def _run(self, shadows: Shadows, doing: str = "") -> list[LiveValue]:
        def report(text: str) -> None:
            self._report(f"{doing} {text}".strip())

        return observe(self._kept, self._options, [shadows], report, self.inputs, self._shared)

    def record(self, is_to_explain: Callable[[OutputError], bool], has_digits: bool) -> Precision:
        kept, shadows, table = self._kept, Shadows(self._functions), PathTable(self._kept.program)
        settings = partial(running_settings, kept)
        with compiling_ahead(kept.program, kept.bodies(), self._shared.space, settings, self._wide):
            values = self._run(shadows)
        outputs = tuple(map(_output, places.output_names(kept), values))
        run = self._described(shadows, values)
        wanted = [number for number, it in enumerate(outputs) if is_to_explain(it)]
        if not has_digits and sum(_is_float(value) for value in values) > 1:
            wanted = [number for number in wanted if not _is_tiny(values[number])]
        values.clear()
        wanted = sorted(wanted, key=lambda number: -outputs[number].error)[:_MOST_OUTPUTS]
        found = self._suspects(wanted, can_try=not shadows.compiled) if wanted else []
        measured, digits = _digits(kept, table, shadows) if has_digits else (column(), column())
        found_causes = tuple(_cause(table, suspect) for suspect in found)
        return Precision(table.paths, outputs, found_causes, measured, digits, run)

    def _wide(self, equation: Any, types: list[Any]) -> None:
        """Compiles its twin ahead."""
        dtypes = [wide.wide_dtype(it.dtype) for it in types]
        if dtypes != [it.dtype for it in types] and (copy := self._functions.copy_of(equation)):
            with wide.in_x64():
                wider = [
                    it.update(dtype=d, weak_type=False) for it, d in zip(types, dtypes, strict=True)
                ]
                self._shared.space.function(copy).lower(wider).compile()

    def _described(self, shadows: Shadows, values: Sequence[LiveValue]) -> Run:
        run = places.run_of(self.inputs, self._shared.space.runnable, self._options)
        remarks, gaps = list(run.remarks), []
        if flipped := shadows.flipped:
            remarks.append(
                f"{_named(flipped)} came out otherwise in 64 bits. "
                "Branches and loops followed the program as it is."
            )
        if unwidened := list(self._functions.unwidened.values()):
            gaps.append(f"{_named(unwidened)} cannot run in 64 bits, so not all error is counted.")
        if not _narrowest_bits(self._kept) and any(map(_is_float, values)):
            gaps.append("It computes in 64 bits already, so there is nothing to compare it with.")
        if any(may_hide_numbers(value.aval) for value in values):
            gaps.append("An output is of a type that cannot be looked into.")
        return run._replace(remarks=tuple(remarks), gaps=tuple(gaps))

    def _suspects(self, wanted: list[int], can_try: bool) -> list[Suspect]:
        flow, program = Flow(), self._kept.program
        values = self._run(Shadows(self._functions, flow), "Following the error.")
        found = [
            suspect
            for number in wanted
            if (shadow := shadow_of(values[number])) and shadow.link >= 0
            for suspect in causes.suspects(program, flow, number, shadow.link)
        ]
        twins = {number: _twins(values[number]) for number in wanted}
        values.clear()
        if can_try:
            self._try([it for it in found if it.role == MADE], twins)
        best: dict[object, Suspect] = {}
        for suspect in sorted(found, key=lambda it: (not it.is_decisive, -it.share)):
            if suspect.share >= _LEAST_SHARE:
                best.setdefault((suspect.role, suspect.line), suspect)
        return causes.most_telling_first(list(best.values()))[:_MOST_CAUSES]

    def _try(self, makers: list[Suspect], twins: dict[int, tuple[Any, Any]]) -> None:
        """Replace the guessed shares by what a run gives in which one line alone rounds."""
        makers = sorted(makers, key=lambda it: -it.share)
        unexplained = dict.fromkeys(twins, 1.0)
        lines = list(dict.fromkeys(it.line for it in makers))
        tried = set()
        for line in lines[:_MOST_TRIED]:
            if max(unexplained.values()) < 2 * _LEAST_SHARE:
                break
            own = [it for it in makers if it.line == line]
            addresses = {address for it in own for address in it.addresses}
            values = self._run(
                Shadows(self._functions, None, addresses.__contains__), "Trying a line."
            )
            for suspect in own:
                narrow, exact = twins[suspect.output]
                with np.errstate(all="ignore"):
                    whole = narrow - exact
                if np.isfinite(whole).all():
                    _weigh(suspect, whole, _twins(values[suspect.output])[1] - exact)
                else:
                    suspect.is_alone = suspect.share > 0.9
                unexplained[suspect.output] -= suspect.share
            tried.add(line)
        for suspect in makers:
            if suspect.line not in tried:
                suspect.share = min(suspect.share, max(unexplained[suspect.output], 0.0))


def _weigh(suspect: Suspect, whole: Any, part: Any) -> None:
    part, size = np.nan_to_num(part, nan=0, posinf=0, neginf=0), errors.norm(whole)
    with np.errstate(all="ignore"):
        share = float(np.vdot(whole / size, part / size).real)
    suspect.share = min(max(share, 0.0), 1.0) if math.isfinite(share) else 0.0
    suspect.is_alone = errors.norm(whole - part) < size / 4


def _twins(value: LiveValue) -> tuple[Any, Any]:
    with wide.in_x64():
        exact = wide_of(value)
    return errors.in_64_bits(value.array), errors.in_64_bits(exact)


def _is_float(value: LiveValue) -> bool:
    return errors.is_float(getattr(value.aval, "dtype", None))


def _is_tiny(value: LiveValue) -> bool:
    """Like the residual that a solver gives beside its result, which is meant to be about zero."""
    shadow = shadow_of(value)
    assert shadow is not None
    largest = (shadow.gap.scale + shadow.gap.distance) / math.sqrt(max(np.size(shadow.array), 1))
    return largest < errors.tolerance(shadow.unit) and not shadow.gap.has_stray


def _output(name: str, value: LiveValue) -> OutputError:
    if (shadow := shadow_of(value)) is None:
        return OutputError(name, 0.0, 0.0)
    gap = shadow.gap
    is_noise = _is_float(value) and gap.scale < _NOISE * gap.distance and _is_tiny(value)
    return OutputError(name, gap.error, errors.tolerance(shadow.unit) / 2, is_noise)


def _named(equations: Sequence[Any]) -> str:
    names = list(dict.fromkeys(f"{it.primitive.name}{line_of(it)}" for it in equations[:100]))
    more = f" and {counted(len(names) - 1, 'other')}" if names[1:] else ""
    return f"The {names[0]}{more}"


def _cause(table: PathTable, suspect: Suspect) -> Cause:
    link = suspect.link
    iterations = suspect.first if suspect.role == MADE else link.position.iterations
    spot = Spot(
        table.of(link.position.address), suspect.role, link.error, suspect.why(), iterations
    )
    return Cause(spot, suspect.output, suspect.share, len(suspect.addresses), suspect.is_decisive)


def _digits(kept: KeptTrace, table: PathTable, shadows: Shadows) -> tuple[Any, Any]:
    measured, digits = column(), column()
    for (holder, call), by_value in shadows.worst.items():
        body = kept.program.bodies[paths.calls_at(kept.program, holder)[call].body]
        parent = table.of(holder)
        for position in range(len(body.operations)):
            found = [by_value[it] for it in body.results_of(position) if it in by_value]
            if found:
                measured.append(table.child(parent, call, position))
                tenths = round(-10 * math.log10(max(found))) if max(found) else EXACT
                digits.append(min(max(tenths, 0), EXACT))
    return measured, digits
