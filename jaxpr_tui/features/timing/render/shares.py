"""Each row's share of the measured time, and its kernels in the detail pane."""

from __future__ import annotations

from jaxpr_tui.analysis.devices import backend_caveat
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Item
from jaxpr_tui.features.timing.analysis.timed import timed
from jaxpr_tui.program.text import counted, duration_text
from jaxpr_tui.render.outline import Fold
from jaxpr_tui.render.overlays import Overlay
from jaxpr_tui.render.spans import SPACE, Line, Span, wrap

_MOST_KERNELS = 3
_LEAST_SHARE = 0.005


def _title(lens: Lens) -> str:
    return f"time on {timed(lens).record.backend}"


def _share(lens: Lens, start: int, end: int) -> Line:
    """A kernel that reaches beyond these equations is not split, and only widens the range."""
    least, most = timed(lens).share(start, end)
    if most < _LEAST_SHARE:
        return []
    if round(100 * least) == round(100 * most):
        return [Span(f"{most:.0%}", "match" if most >= 0.1 else "value")]
    text = f"≤{most:.0%}" if least < _LEAST_SHARE else f"{100 * least:.0f}–{most:.0%}"
    return [Span(text, "match" if most >= 0.1 else "value")]


def _note(lens: Lens, item: Item) -> Line:
    equation = lens.flat.equation_at(item)
    return [] if equation is None else _share(lens, equation, lens.flat.end(equation))


def _fold_note(lens: Lens, fold: Fold, _is_closed: bool) -> Line:
    return _share(lens, *fold.equations) if fold.kind in ("group", "body") else []


def _header(lens: Lens, _cursor: Item | None) -> Line:
    return [Span(f"% of time on {timed(lens).record.backend}", "dim")]


def _section(lens: Lens, item: Item, width: int) -> list[Line]:
    found, equation = timed(lens), lens.flat.equation_at(item)
    kernels = [] if equation is None else found.kernels_of.get(equation, [])
    lines = []
    for kernel in sorted(kernels, key=lambda each: -each.nanoseconds)[:_MOST_KERNELS]:
        others = len(kernel.equations) - 1
        shared = f", shared with {counted(others, 'equation')}" if others else ""
        where = f"{kernel.nanoseconds / found.total:.0%}, in %{kernel.kernel.name}{shared}"
        lines.append([Span(duration_text(kernel.nanoseconds), "value"), SPACE, Span(where, "dim")])
    if lines and (caveat := backend_caveat(found.record.backend)):
        lines.append([Span(caveat, "dim")])
    return [piece for line in lines for piece in wrap(line, width, 2)]


OVERLAY = Overlay(_title, _section, _note, _fold_note, _header, prepare=timed)
