"""Beside each group, the sizes of its result and of its gradients, as bars on one log scale."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial

from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Equation
from jaxpr_tui.features.values.analysis.computed import computed
from jaxpr_tui.features.values.analysis.magnitudes import handed_on, magnitudes
from jaxpr_tui.program.text import number_text
from jaxpr_tui.render.outline import Fold
from jaxpr_tui.render.overlays import GroupColumn

Measure = Callable[[Equation, Equation], float | None]
_BAR, _WIDTH, _LONGEST_PLOT = 5, 13, 48
_EIGHTHS, _LEVELS = " ▏▎▍▌▋▊▉", "▁▂▃▄▅▆▇█"


def columns(lens: Lens) -> list[GroupColumn]:
    if not computed(lens).record.rms:
        return []
    sizes = magnitudes(lens)
    kinds: list[tuple[str, str, Measure]] = [("RMS", "RMS {}", partial(handed_on, lens))]
    if sizes.has_gradients:
        kinds.append(("gradients", "RMS of the gradients {}", sizes.of_gradients))
    return [
        GroupColumn(
            label,
            _WIDTH,
            partial(_cell, sizes.height, measure),
            sentence,
            is_text=True,
            role="value",
            gives_way=True,
            at_length=partial(_at_length, sizes.height, measure),
        )
        for label, sentence, measure in kinds
    ]


def _of_parts(measure: Measure, fold: Fold, most: int) -> list[float]:
    """Of the members of a repeat, or of evenly spaced ones among them. Empty if one has none."""
    parts, count = fold.parts, min(len(fold.parts), most)
    chosen = (parts[k * (len(parts) - 1) // max(count - 1, 1)] for k in range(count))
    found = [measure(*part) for part in chosen]
    return [] if None in found else [it for it in found if it is not None]


def _plot(height: Callable[[float], float], series: Sequence[float]) -> str:
    return "".join(
        _LEVELS[round(height(it) * (len(_LEVELS) - 1))] if math.isfinite(it) else "!"
        for it in series
    )


def _cell(height: Callable[[float], float], measure: Measure, fold: Fold) -> str:
    if series := _of_parts(measure, fold, _WIDTH - 1):
        return _plot(height, series)
    if (rms := measure(*fold.equations)) is None:
        return ""
    whole, rest = divmod(math.ceil(8 * _BAR * height(rms)) if math.isfinite(rms) else 0, 8)
    bar = ("█" * whole + _EIGHTHS[rest]).rstrip()
    return f"{bar:<{_BAR}} {number_text(rms, 1 if 0 < rms < 1e-9 else 2)}"


def _at_length(height: Callable[[float], float], measure: Measure, fold: Fold) -> str:
    if series := _of_parts(measure, fold, _LONGEST_PLOT):
        return f"{number_text(series[0], 2)} {_plot(height, series)} {number_text(series[-1], 2)}"
    rms = measure(*fold.equations)
    return "" if rms is None else number_text(rms, 2)
