"""How a body is wired to the equation that holds it, indexed in both directions."""

from __future__ import annotations

from jaxpr_tui.program.model import Call


class Links:
    """Every number here is a position, as in `Call`. The top level has no links."""

    def __init__(self, call: Call | None) -> None:
        self.operands: dict[int, list[int]] = {}  # By binder.
        self.binders: dict[int, list[int]] = {}  # By operand.
        self.carries: dict[int, list[tuple[int, int]]] = {}  # Sibling and output, by binder.
        self.carried_to: dict[int, list[tuple[int, int]]] = {}  # Sibling and binder, by output.
        self.outputs: dict[int, list[int]] = {}  # By result.
        self.results: dict[int, list[int]] = {}  # By output.
        if call is None:
            return
        for operand, binder in call.feeds:
            self.operands.setdefault(binder, []).append(operand)
            self.binders.setdefault(operand, []).append(binder)
        for sibling, output, binder in call.carries:
            self.carries.setdefault(binder, []).append((sibling, output))
            self.carried_to.setdefault(output, []).append((sibling, binder))
        for output, result in call.yields:
            self.outputs.setdefault(result, []).append(output)
            self.results.setdefault(output, []).append(result)
