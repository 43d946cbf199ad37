"""The RMS of what a run of equations hands on, and of the gradients of its parameters."""

from __future__ import annotations

import math
from bisect import bisect_left

from jaxpr_tui.analysis import names
from jaxpr_tui.analysis.group_figures import first_user, result_of
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Equation, Value
from jaxpr_tui.features.values.analysis.computed import computed

_LEAST_DECADES = 4
_PRODUCTS = ("dot_general", "conv_general_dilated")


def magnitudes(lens: Lens) -> Magnitudes:
    return lens.derived(Magnitudes)


def handed_on(lens: Lens, start: Equation, end: Equation) -> float | None:
    value = result_of(lens, start, end)
    is_float = value is not None and (lens.flat.aval(value).dtype or "?")[0] in "fbc"
    is_float = is_float and value is not None and lens.flat.aval(value).dtype != "bool"
    return computed(lens).rms(value) if is_float and value is not None else None


class Magnitudes:
    """A gradient counts where its parameter is first put to use, and where it is made."""

    def __init__(self, lens: Lens) -> None:
        flat, found = lens.flat, computed(lens)
        charged: list[tuple[Equation, float, int]] = []
        for site in flat.sites:
            for pair in site.body.gradients:
                parameter, gradient = (flat.all_values[site.first_value + it] for it in pair)
                rms, reading = found.rms(gradient), found.reading(gradient)
                if rms is None or reading is None:
                    continue
                places = _user_of(lens, parameter), flat.definers[gradient]
                charged += [(it, rms, reading.size) for it in places if it is not None and it >= 0]
        charged.sort(key=lambda it: it[0])
        self._equations = [equation for equation, _, _ in charged]
        self._norms = [rms * math.sqrt(size) for _, rms, size in charged]
        self._sizes = [size for _, _, size in charged]
        products = {n for n, it in enumerate(flat.program.operations) if it.primitive in _PRODUCTS}
        made = (e for e, operation in enumerate(flat.operations) if operation in products)
        values = [flat.results_of(flat.all_equations[e])[0] for e in made]
        values += [
            flat.all_values[it] for o in flat.top.outputs[:1] if (it := flat.outputs[o]) >= 0
        ]
        known = [*(rms for _, rms, _ in charged), *map(found.rms, values)]
        logs = [math.log10(it) for it in known if it and math.isfinite(it)] or [0.0]
        self._top = max(logs)
        self._bottom = min(min(logs) - 0.5, self._top - _LEAST_DECADES)

    @property
    def has_gradients(self) -> bool:
        return bool(self._equations)

    def of_gradients(self, start: Equation, end: Equation) -> float | None:
        first, last = bisect_left(self._equations, start), bisect_left(self._equations, end)
        size = sum(self._sizes[first:last])
        return math.hypot(*self._norms[first:last]) / math.sqrt(size) if size else None

    def height(self, rms: float) -> float:
        """From 0 to 1, on the one log scale of the whole program."""
        if not rms or not math.isfinite(rms):
            return float(bool(rms))
        return min(max((math.log10(rms) - self._bottom) / (self._top - self._bottom), 0.0), 1.0)


def _user_of(lens: Lens, parameter: Value) -> Equation | None:
    given = names.input_behind(lens.flat, parameter)
    return first_user(lens, parameter if given is None else given)
