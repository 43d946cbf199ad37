"""What an attachment adds to the rows, the detail pane and the queries."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.masks import Mask
from jaxpr_tui.analysis.matching import Vocabulary
from jaxpr_tui.analysis.numbers import Equation
from jaxpr_tui.program.source_text import traced_line
from jaxpr_tui.render.spans import Line


class Overlay(NamedTuple):
    """Each part finds its record in `lens.attachments`, and is used only once that is there."""

    title: str
    note: Callable[[Lens, Equation], Line]  # Beside the row. It may be empty.
    section: Callable[[Lens, Equation], list[Line]]  # In the detail pane, unless it is empty.
    words: Mapping[str, Callable[[Lens], Mask]]  # Terms of a query, each a mask of equations.


OVERLAYS: dict[str, Overlay] = {}  # By the kind of attachment.


def active(lens: Lens) -> Iterator[Overlay]:
    return (overlay for kind, overlay in OVERLAYS.items() if kind in lens.attachments)


def vocabulary(lens: Lens) -> Vocabulary:
    words = {word: find for overlay in active(lens) for word, find in overlay.words.items()}
    return Vocabulary(traced_line, words)
