"""What any run of equations adds up to: parameters, FLOPs, and bytes kept for the backward pass."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import accumulate, islice

from jaxpr_tui.analysis import names
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Equation, Value, as_value
from jaxpr_tui.analysis.parameters import elements, parameters
from jaxpr_tui.analysis.reports import flops, residuals
from jaxpr_tui.analysis.reports.consts import first_reader

_LOOKED_AT = 40  # Equations at the end of a group, and uses of each.


class Sums:
    """Amounts that are charged to equations. None is one that is not known."""

    def __init__(self, amounts: Iterable[tuple[Equation, int | None]]) -> None:
        ordered = sorted(amounts, key=lambda pair: pair[0])
        self._equations = [equation for equation, _ in ordered]
        self._before = list(accumulate((amount or 0 for _, amount in ordered), initial=0))
        self._unknown = [equation for equation, amount in ordered if amount is None]

    def __bool__(self) -> bool:
        return bool(self._equations)

    def between(self, start: int, end: int) -> int | None:
        if bisect_left(self._unknown, start) != bisect_left(self._unknown, end):
            return None
        first, last = bisect_left(self._equations, start), bisect_left(self._equations, end)
        return self._before[last] - self._before[first]


class GroupFigures:
    """A parameter counts once, where it is first put to use."""

    def __init__(self, lens: Lens) -> None:
        flat = lens.flat
        users = ((first_user(lens, value), value) for value in parameters(flat))
        self.parameters = Sums(
            (user, elements(flat.aval(value))) for user, value in users if user is not None
        )
        self.flops = Sums(flops.costs(lens).items())
        self.kept = Sums((maker, flat.nbytes(v)) for v, maker in residuals.makers(lens).items())


def group_figures(lens: Lens) -> GroupFigures:
    return lens.derived(GroupFigures)


def first_user(lens: Lens, value: Value) -> Equation | None:
    reader = first_reader(lens, value)
    while reader is not None and (results := lens.flat.results_of(reader)):
        later = (
            first_reader(lens, results[0]) if names.only_passes_on(lens.flat, results[0]) else None
        )
        if later is None or later <= reader:
            break
        reader = later
    return reader


def variables_of(lens: Lens, start: Equation, end: Equation) -> list[Value]:
    """Of a run of equations: its result, and then what its first ones read from outside."""
    flat, result = lens.flat, last_result(lens, start, end)
    own = _own(lens, start, end)[:_LOOKED_AT]
    read = (as_value(atom) for it in own if lens.present[it] for atom in lens.operands(it))
    outside = (it for it in read if it is not None and flat.definers[it] < start)
    return list(dict.fromkeys([*(() if result is None else [result]), *outside]))


def last_result(lens: Lens, start: Equation, end: Equation) -> Value | None:
    """What a run of equations hands on, or else computes last, as a loss under `grad` does."""
    if (result := result_of(lens, start, end)) is not None:
        return result
    present = (it for it in reversed(_own(lens, start, end)[-_LOOKED_AT:]) if lens.present[it])
    return next((value for it in present for value in lens.results(it)), None)


def _own(lens: Lens, start: Equation, end: Equation) -> Sequence[Equation]:
    """Without those in their bodies."""
    equations = lens.flat.site_of(start).equations
    return equations[bisect_left(equations, start) : bisect_left(equations, end)]


def result_of(lens: Lens, start: Equation, end: Equation) -> Value | None:
    """The last value that a run of equations hands on within its own pass."""
    flat, is_backward = lens.flat, lens.flat.is_backward(start)
    for equation in reversed(_own(lens, start, end)[-_LOOKED_AT:]):
        for value in lens.results(equation):
            readers = (flat.readers[slot] for slot in islice(flat.reading_slots(value), _LOOKED_AT))
            is_read = any(r >= end and flat.is_backward(r) <= is_backward for r in readers)
            if is_read or value in flat.returned:
                return value
    return None
