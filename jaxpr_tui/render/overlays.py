"""What an answer adds to the rows, the detail pane and the header."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Equation, Item
from jaxpr_tui.extension.installed import QUESTIONS
from jaxpr_tui.render.outline import Fold
from jaxpr_tui.render.spans import Line, Span

PEER = Span("≡", "keyword")


class GroupColumn(NamedTuple):
    label: str
    width: int
    cell: Callable[[Fold], str]  # Empty for none.
    sentence: str  # With a place for the cell, where there is no line of labels.
    is_text: bool = False
    role: str = "dim"
    gives_way: bool = False  # To a long line of code.
    at_length: Callable[[Fold], str] | None = None  # For the sentence, in place of the cell.


class Overlay(NamedTuple):
    """Each part finds its record in `lens.attachments`, and is used only once that is there."""

    title: Callable[[Lens], str]
    section: Callable[[Lens, Item, int], list[Line]]  # For a detail pane of that width.
    note: Callable[[Lens, Item], Line] | None = None  # Beside the row. It may be empty.
    # Beside a row that has rows inside it, and is folded or not.
    fold_note: Callable[[Lens, Fold, bool], Line] = lambda lens, fold, is_closed: []
    header: Callable[[Lens, Item | None], Line] = lambda lens, cursor: []
    # The equations to mark while the cursor is on an item, in order.
    peers: Callable[[Lens, Item], Sequence[Equation]] = lambda lens, cursor: ()
    columns: Callable[[Lens], list[GroupColumn]] = lambda lens: []  # Beside groups, before others.
    prepare: Callable[[Lens], object] = lambda lens: None  # Slow work, which is done in a thread.
    replaces_overview: bool = False  # Whether the pane leaves the overview to show its section.


def active(lens: Lens) -> Iterator[Overlay]:
    for kind in QUESTIONS if lens.attachments else ():
        if kind in lens.attachments and (overlay := QUESTIONS[kind].overlay):
            yield overlay.load()
