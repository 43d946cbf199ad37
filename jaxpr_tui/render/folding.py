"""Which rows are unfolded before the user has said anything."""

from __future__ import annotations

from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Item, Row
from jaxpr_tui.program.limits import SMALL_PROGRAM
from jaxpr_tui.render.outline import Outline

_FEW_ROWS = 30
_FEW_MEMBERS = 6


def starts_open(outline: Outline, lens: Lens, row: Row, shown_count: int) -> bool:
    """`shown_count` is that of the lens, which takes time to count."""
    fold, equation_count = outline.folds[row], lens.flat.equation_count
    if fold.kind == "list":
        members = lens.count(Item(fold.contents.start), Item(fold.contents.stop))
        return outline.size <= _FEW_ROWS or (lens.is_narrowed and members <= _FEW_MEMBERS)
    is_few = lens.is_narrowed and shown_count <= SMALL_PROGRAM
    if fold.noun == "repeat" or (fold.frame and equation_count <= SMALL_PROGRAM):
        return is_few or (fold.frame is not None and fold.has_groups)
    is_branch = fold.kind == "body" and outline.grouping == "tree"
    if is_branch or equation_count <= SMALL_PROGRAM or row in outline.first_open:
        return True
    if fold.kind in ("holder", "body"):
        is_most = outline.grouping == "tree" and 2 * len(fold.contents) > equation_count
        return lens.is_narrowed or is_most
    return is_few
