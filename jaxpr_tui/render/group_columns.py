"""The figures beside a group, under a line of labels or each with its own."""

from __future__ import annotations

from collections.abc import Callable

from jaxpr_tui.analysis.devices import devices
from jaxpr_tui.analysis.group_figures import Sums, group_figures, last_result, result_of
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.program.text import amount_text, size_text
from jaxpr_tui.render import overlays, shardings
from jaxpr_tui.render.outline import Fold
from jaxpr_tui.render.overlays import GroupColumn
from jaxpr_tui.render.spans import Line, Span

_ROOM_FOR_LABELS = 32  # With the margin.
_WIDEST_RESULT = 18
GIVES = "gives "


def _of_sums(sums: Sums, text: Callable[[int | None], str]) -> Callable[[Fold], str]:
    return lambda fold: "" if (amount := sums.between(*fold.equations)) == 0 else text(amount)


def columns(lens: Lens) -> list[GroupColumn]:
    """The most useful first, without those that the whole program leaves empty."""

    def result(fold: Fold) -> str:
        value = (last_result if fold.frame else result_of)(lens, *fold.equations)
        return "" if value is None else shardings.aval_text(lens.flat.aval(value))

    def count(fold: Fold) -> str:
        shown, present = lens.count(*fold.equations), lens.present.count(1, *fold.equations)
        return f"{shown:,}" if shown == present else f"{shown:,}/{present:,}"

    figures, digits = group_figures(lens), len(f"{lens.flat.equation_count:,}")
    width = max(4, 2 * digits + 1 if lens.is_narrowed else digits)
    equations = GroupColumn("eqns", width, count, "", gives_way=not lens.is_narrowed)
    kept_label, kept_sentence = "for bwd", "{} kept for the backward pass"
    if summed := devices(lens).words:
        kept_label, kept_sentence = "Σ for bwd", f"{kept_sentence}, {summed}"
    sums = [
        ("params", 6, figures.parameters, amount_text, "{} params"),
        ("FLOPs", 6, figures.flops, amount_text, "{} FLOPs"),
        (kept_label, 10, figures.kept, size_text, kept_sentence),
    ]
    found = [column for overlay in overlays.active(lens) for column in overlay.columns(lens)]
    found += [
        GroupColumn(name, width, _of_sums(it, text), words, gives_way=True)
        for name, width, it, text, words in sums
        if it
    ]
    shape = GroupColumn("result", lens.derived(_widest_aval), result, GIVES + "{}", True, "aval")
    return [equations, shape, *found] if lens.is_narrowed else [shape, *found, equations]


def _widest_aval(lens: Lens) -> int:
    """A rare one that is wider moves its row's figures aside."""
    widest = max((len(shardings.aval_text(it)) for it in lens.flat.program.avals), default=0)
    return min(max(widest, len("result")), _WIDEST_RESULT) + 1


def fitting(lens: Lens, width: int) -> list[GroupColumn]:
    kept, room = [], width - _ROOM_FOR_LABELS
    for column in columns(lens):
        if column.width + 1 <= room:
            kept.append(column)
            room -= column.width + 1
    # Those that give way lie next to the code, and the result is at the edge.
    return sorted(kept, key=lambda column: (not column.gives_way, column.label == "result"))


def _aligned(column: GroupColumn, text: str, role: str) -> Line:
    if column.is_text:
        return [Span(f"  {text:<{column.width - 1}}", role)]
    return [Span(f" {text:>{column.width}}", role)]


def labels(shown: list[GroupColumn]) -> Line:
    return [span for column in shown for span in _aligned(column, column.label, "dim")]


def cell(column: GroupColumn, fold: Fold) -> Line:
    return _aligned(column, column.cell(fold), column.role)


def sentences(lens: Lens, fold: Fold) -> list[str]:
    found = ((it.sentence, (it.at_length or it.cell)(fold)) for it in columns(lens) if it.sentence)
    return [sentence.format(cell) for sentence, cell in found if cell]
