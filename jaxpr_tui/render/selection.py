"""A selected variable: its definition, its uses, and what it becomes inside bodies."""

from __future__ import annotations

from jaxpr_tui.analysis import flow
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.render.outline import Outline

ECHO, USE, DEFINITION = 1, 2, 3


class Selection:
    def __init__(self, lens: Lens, outline: Outline, value: int) -> None:
        flat = lens.flat
        self.value = value
        self.is_present = bool(lens.present[flat.equation_count + value])
        self.definition = flat.definition(value)
        self.uses: dict[int, list[int]] = {}  # Positions, by equation or output.
        for use in lens.uses(value):
            self.uses.setdefault(use.item, []).append(use.position)
        self.use_count = sum(map(len, self.uses.values()))
        self.echoes = set(flow.inner_forms(lens, value))
        self.marks = bytearray(outline.size)  # By row.
        for echo in self.echoes:
            for item in (flat.equation_count + echo, *(use.item for use in lens.uses(echo))):
                self.marks[outline.row_of(item)] = ECHO
        for item in self.uses:
            self.marks[outline.row_of(item)] = USE
        if self.definition is not None and self.is_present:
            self.marks[outline.row_of(self.definition)] = DEFINITION
