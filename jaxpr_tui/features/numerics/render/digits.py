"""How many digits each row has left, after a run beside a copy in 64 bits."""

from __future__ import annotations

from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.analysis.group_figures import result_of
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Item
from jaxpr_tui.features.numerics.record.precision import EXACT, KIND, Precision
from jaxpr_tui.program.text import number_text
from jaxpr_tui.render.outline import Fold
from jaxpr_tui.render.overlays import Overlay
from jaxpr_tui.render.spans import Line, Span, wrap

_FEW = 10  # Tenths of digits.


def _by_equation(flat: Flat, record: Precision) -> dict[Item, int]:
    equations = flat.equations_at(*record.paths)
    pairs = zip(record.measured, record.digits, strict=True)
    return {it: tenths for path, tenths in pairs if (it := equations[path]) is not None}


def _digits(lens: Lens) -> dict[Item, int]:
    return lens.index(KIND, _by_equation)


def _note(lens: Lens, item: Item) -> Line:
    if (tenths := _digits(lens).get(item)) is None:
        return []
    if tenths >= EXACT:
        return [Span("exact", "dim")]
    return [Span(f"{tenths / 10:.1f} digits", "warning" if tenths < _FEW else "value")]


def _fold_note(lens: Lens, fold: Fold, _is_closed: bool) -> Line:
    value = result_of(lens, *fold.equations) if fold.kind == "group" else None
    return [] if value is None else _note(lens, lens.flat.definers[value])


def _section(lens: Lens, item: Item, width: int) -> list[Line]:
    if (tenths := _digits(lens).get(item)) is None:
        return []
    words = "the same in 64 bits"
    if tenths < EXACT:
        error = number_text(10 ** (-tenths / 10), 1)
        words = f"an error of {'at least' if not tenths else 'about'} {error} against 64 bits"
    return list(wrap([*_note(lens, item), Span(f" {words}", "dim")], width, 2))


OVERLAY = Overlay(
    lambda lens: "precision",
    _section,
    _note,
    _fold_note,
    lambda lens, cursor: [Span("digits against 64 bits", "dim")],
    prepare=_digits,
)
