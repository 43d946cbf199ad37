"""A program as it is being looked at: with or without dead code, whole or narrowed."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, compress
from operator import mul, sub
from typing import NamedTuple

from jaxpr_tui.analysis import masks
from jaxpr_tui.analysis.dead_code import DeadCode
from jaxpr_tui.analysis.flat import Flat, Site
from jaxpr_tui.analysis.masks import Mask
from jaxpr_tui.program.model import Operation, Program


class Use(NamedTuple):
    item: int  # An equation or an output.
    position: int  # Among the equation's operands, or the body's outputs.


class Lens:
    def __init__(self, flat: Flat, dead: DeadCode, dce: bool = False, only: Mask | None = None):
        self.flat, self.dead = flat, dead
        self.dce = dce and dead.known
        self.is_narrowed = only is not None
        self.present: Mask = dead.live if self.dce else b"\1" * flat.item_count
        self.shown = self.present if only is None else self._with_holders(only)

    @classmethod
    def of(cls, program: Program, dce: bool = False) -> Lens:
        flat = Flat(program)
        return cls(flat, DeadCode(flat), dce)

    def _with_holders(self, only: Mask) -> Mask:
        flat, shown = self.flat, bytearray(masks.both(only, self.present))
        values, outputs = flat.equation_count, flat.first_output_item
        for site in reversed(flat.sites[1:]):
            binders, returned = site.binders, site.outputs
            shown[site.holder] |= (
                shown.find(1, site.start, site.end) >= 0
                or shown.find(1, values + binders.start, values + binders.stop) >= 0
                or shown.find(1, outputs + returned.start, outputs + returned.stop) >= 0
            )
        return shown

    def build_indexes(self) -> None:
        """They are built on first use anyway, but a caller may know a moment when nobody waits."""
        _ = self.flat.readers, self.flat.definers, self.flat.use_chains, self._running_bytes

    def count(self, start: int = 0, end: int | None = None) -> int:
        return self.shown.count(1, start, self.flat.equation_count if end is None else end)

    def equations(self, site: Site | None = None) -> list[int]:
        """Those that are shown, of one body alone or of the whole program."""
        if site is None:
            return list(masks.members(self.shown[: self.flat.equation_count]))
        return list(compress(site.equations, map(self.shown.__getitem__, site.equations)))

    def operation(self, equation: int) -> Operation:
        if self.dce and equation in self.dead.operations:
            return self.flat.program.operations[self.dead.operations[equation]]
        return self.flat.operation(equation)

    def slots(self, equation: int) -> Sequence[int]:
        slots = self.flat.slots(equation)
        if self.dce and equation in self.dead.operations:
            return [slot for slot in slots if slot not in self.dead.dropped_slots]
        return slots

    def operands(self, equation: int) -> Sequence[int]:
        if self.dce and equation in self.dead.operations:
            return [self.flat.operands[slot] for slot in self.slots(equation)]
        return self.flat.operands_of(equation)

    def results(self, equation: int) -> Sequence[int]:
        results = self.flat.results_of(equation)
        return self.values(results) if self.dce and equation in self.dead.operations else results

    def values(self, candidates: Sequence[int]) -> list[int]:
        return [value for value in candidates if self.present[self.flat.equation_count + value]]

    def outputs(self, site: Site) -> list[int]:
        return [o for o in site.outputs if self.present[self.flat.first_output_item + o]]

    def reading_slots(self, value: int) -> list[int]:
        slots = self.flat.reading_slots(value)
        if not self.dce:
            return list(slots)
        readers, dropped = self.flat.readers, self.dead.dropped_slots
        return [slot for slot in slots if self.present[readers[slot]] and slot not in dropped]

    def uses(self, value: int) -> list[Use]:
        flat, uses = self.flat, []
        for slot in self.reading_slots(value):
            equation = flat.readers[slot]
            uses.append(Use(equation, self.slots(equation).index(slot)))
        for output in flat.returned.get(value, ()):
            if self.present[flat.first_output_item + output]:
                position = self.outputs(flat.site_of_output(output)).index(output)
                uses.append(Use(flat.first_output_item + output, position))
        return uses

    def is_used(self, value: int) -> bool:
        flat = self.flat
        if not self.dce:
            return flat.use_chains[0][value] >= 0 or value in flat.returned
        dropped = self.dead.dropped_slots
        return any(
            self.present[flat.readers[slot]] and slot not in dropped
            for slot in flat.reading_slots(value)
        ) or any(self.present[flat.first_output_item + o] for o in flat.returned.get(value, ()))

    def result_bytes(self, start: int, end: int) -> tuple[int, bool]:
        """What the equations without bodies compute in a range, and whether that is all known."""
        sizes, unknown = self._running_bytes
        return sizes[end] - sizes[start], not unknown or unknown[end] == unknown[start]

    @cached_property
    def _running_bytes(self) -> tuple[list[int], list[int]]:
        flat, counted = self.flat, list(self.shown[: self.flat.equation_count])
        for site in flat.sites if flat.is_sharded else ():
            for equation in site.equations:
                counted[equation] *= site.shards or 1
        for holder in flat.bodies_of:
            counted[holder] = 0
        kinds = list(map(flat.avals.__getitem__, flat.results))

        def running(table: list[int]) -> list[int]:
            if not any(table):
                return []
            by_slot = list(accumulate(map(table.__getitem__, kinds), initial=0))
            edges = list(map(by_slot.__getitem__, flat.result_starts))
            return list(accumulate(map(mul, map(sub, edges[1:], edges), counted), initial=0))

        avals = flat.program.avals
        sizes = running([aval.nbytes or 0 for aval in avals]) or [0] * (flat.equation_count + 1)
        return sizes, running([aval.nbytes is None for aval in avals])
