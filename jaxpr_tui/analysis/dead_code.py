"""JAX's verdict on dead code, laid over every call site."""

from __future__ import annotations

from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.analysis.numbers import Equation, Slot, span


class DeadCode:
    """Which items survive DCE, and how it changes the equations that it keeps."""

    def __init__(self, flat: Flat) -> None:
        self.known = flat.program.pruning is not None
        self.live = bytearray(b"\1") * flat.item_count
        self.dropped_slots: set[Slot] = set()  # Operands that surviving equations lose.
        self.operations: dict[Equation, int] = {}  # Of the surviving equations whose params change.
        live, size = self.live, flat.equation_count
        pending = [(flat.top, flat.program.pruning)]
        while pending:
            site, number = pending.pop()
            if number is None:
                continue
            pruning = flat.program.prunings[number]
            for local in pruning.dead:
                self._remove(flat, site.equations[local])
            for binder in pruning.dropped_binders if site.call else ():
                live[size + site.first_value + binder] = 0
            for output in pruning.dropped_outputs:
                live[flat.first_output_item + site.first_output + output] = 0
            for edit in pruning.edits:
                equation = site.equations[edit.equation]
                self.operations[equation] = edit.operation
                slots, results = flat.slots(equation), flat.results_of(equation)
                self.dropped_slots.update(slots[position] for position in edit.dropped_operands)
                for position in edit.dropped_results:
                    live[size + results[position]] = 0
                pending += zip(flat.bodies_of.get(equation, ()), edit.prunings, strict=True)
        self.count = live.count(0, 0, size)

    def _remove(self, flat: Flat, holder: Equation) -> None:
        live = self.live
        for equation in span(holder, flat.end(holder)):
            live[equation] = 0
            for value in flat.results_of(equation):
                live[flat.equation_count + value] = 0
            for site in flat.bodies_of.get(equation, ()):
                for value in site.binders:
                    live[flat.equation_count + value] = 0
                for output in site.outputs:
                    live[flat.first_output_item + output] = 0
