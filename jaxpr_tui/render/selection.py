"""A selected variable: its definition, its uses, and what it becomes inside bodies."""

from __future__ import annotations

from itertools import groupby

from jaxpr_tui.analysis import flow
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Value
from jaxpr_tui.render.outline import Outline

ECHO, USE, DEFINITION = 1, 2, 3


class Selection:
    """An *echo* is the variable under another name, as the input of a body that it is passed to."""

    def __init__(self, lens: Lens, outline: Outline, value: Value) -> None:
        flat, uses = lens.flat, lens.uses(value)
        self.value = value
        self.is_present = bool(lens.present[flat.item_of_value(value)])
        self.definition = flat.definition(value)
        self.use_count = len(uses)
        # Each equation or output that reads it, with the positions at which it does.
        self.uses = [
            (item, tuple(use.position for use in run))
            for item, run in groupby(uses, lambda use: use.item)
        ]
        self.echoes = set(flow.inner_forms(lens, value))
        self.marks = bytearray(outline.size)  # By row.
        for echo in self.echoes:
            for item in (flat.item_of_value(echo), *(use.item for use in lens.uses(echo))):
                self.marks[outline.row_of(item)] = ECHO
        for item, _ in self.uses:
            self.marks[outline.row_of(item)] = USE
        if self.definition is not None and self.is_present:
            self.marks[outline.row_of(self.definition)] = DEFINITION
