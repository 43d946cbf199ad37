"""Charging what the devices did to the instructions of a module."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence

from jaxpr_tui.features.timing.record.timing import Kernel
from jaxpr_tui.xla import collectives, linking
from jaxpr_tui.xla.linking import LinkedInstruction, LinkedModule
from jaxpr_tui.xla.profile import Activity, Operation, event_name
from jaxpr_tui.xla.shapes import size_of

_LONGEST_LABEL = 60
_NOT_IN_A_SYMBOL = re.compile(r"\W")


class Charging:
    def __init__(self, linked: LinkedModule, is_of_events: bool = False) -> None:
        """With `is_of_events`, the module stands for all those that a profile does not hold."""
        self._linked, self._is_of_events = linked, is_of_events
        # A kernel in a CUDA graph names no instruction, but its own name is made from one.
        self._by_symbol = {_NOT_IN_A_SYMBOL.sub("_", k): it for k, it in linked.by_name.items()}
        self._rows: dict[Operation, LinkedInstruction | None] = {}

    def _row_of(self, operation: Operation) -> LinkedInstruction | None:
        if operation not in self._rows:
            name = event_name(operation) if self._is_of_events else operation.instruction
            named = self._linked.by_name.get(name)
            if named is None or named.instruction.name.startswith("command_buffer"):
                named = self._by_symbol.get(operation.label)
            is_ours = self._is_of_events or operation.module in ("", self._linked.module.name)
            self._rows[operation] = named if is_ours else None
        return self._rows[operation]

    def counted(self, activities: Sequence[Activity]) -> list[Activity]:
        """A loop counts by the kernels inside it, unless it was compiled into one."""
        holders: set[LinkedInstruction | None] = set()
        for row in filter(None, {self._row_of(it.operation) for it in activities}):
            around = row.parent
            while around is not None and around not in holders:
                holders.add(around)
                around = around.parent
        return [it for it in activities if self._row_of(it.operation) not in holders]

    def collectives(self, activities: Sequence[Activity]) -> list[Activity]:
        kinds = {
            operation: self._kernel(self._row_of(operation) or label_of(operation), ()).collective
            for operation in {it.operation for it in activities}
        }
        return [it for it in activities if kinds[it.operation]]

    def kernels(self, calls: Sequence[Sequence[Activity]], devices: int) -> tuple[Kernel, ...]:
        """With the time of each in each call, as a mean over the devices."""
        times: dict[LinkedInstruction | str, list[int]] = defaultdict(lambda: [0] * len(calls))
        for number, activities in enumerate(calls):
            for start, end, _, operation in activities:
                times[self._row_of(operation) or label_of(operation)][number] += end - start
        return tuple(
            self._kernel(key, tuple(total // devices for total in totals))
            for key, totals in times.items()
        )

    def _kernel(self, row: LinkedInstruction | str, nanoseconds: tuple[int, ...]) -> Kernel:
        if isinstance(row, str):
            kind = "collective" if re.match("[nr]ccl", row) else ""
            return Kernel(row, (), nanoseconds, collective=kind, is_unmatched=True)
        linked, name = self._linked, row.instruction.name
        row = self._at_work(row)
        inside = self._inside(row)
        paths, copied = linked.owners_or_near(row), 0
        if row.kind == linking.CONTROL:
            paths = list(
                dict.fromkeys([*row.owners, *(p for it in inside for p in it.owners)] or paths)
            )
            copied = sum(size_of(it.instruction.shape) for it in inside if _is_copy_in_loop(it))
            inside = []
        target = row.instruction.attribute(r'custom_call_target="([^"]*)"') or ""
        kinds = (collectives.kind_of(it.instruction) for it in (row, *inside))
        is_borrowed = not row.owners and row.kind != linking.CONTROL
        collective = next(filter(None, kinds), "")
        return Kernel(
            name, tuple(paths), nanoseconds, "callback" in target, is_borrowed, collective, copied
        )

    def _at_work(self, row: LinkedInstruction) -> LinkedInstruction:
        """For either end of an asynchronous wrapper, the instruction inside it."""
        for _ in ("done", "update"):
            if row.instruction.is_sequel and (earlier := self._linked.operands_of(row)):
                row = earlier[0] if earlier[0].instruction.phase else row
        is_wrapper = row.instruction.base == "async" and row.instruction.held
        return self._linked.root_of(row) if is_wrapper else row

    def _inside(self, row: LinkedInstruction) -> list[LinkedInstruction]:
        rows, known, end = self._linked.rows, {row}, row.number + 1
        while end < len(rows) and rows[end].parent in known:
            known.add(rows[end])
            end += 1
        return rows[row.number + 1 : end]


def label_of(operation: Operation) -> str:
    """A library's kernel has the arguments of its template in its name."""
    name = operation.instruction if " = " in operation.label else operation.label
    return re.split(r"[<(]", name.removeprefix("void "))[0][:_LONGEST_LABEL] or "a nameless event"


def _is_copy_in_loop(row: LinkedInstruction) -> bool:
    is_in_loop = row.parent is not None and row.parent.instruction.opcode == "while"
    return is_in_loop and row.instruction.opcode == "copy"
