"""What a value depends on, and what depends on it, exactly through bodies."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

from jaxpr_tui.analysis import flow, masks
from jaxpr_tui.analysis.chunks import paced
from jaxpr_tui.analysis.flat import Flat, Site
from jaxpr_tui.analysis.numbers import Atom, Equation, Value
from jaxpr_tui.program import cancelling


class Slice(NamedTuple):
    """The items on one side of a value in the data flow."""

    items: bytearray  # A mask.
    approximate: bool  # It passes through a body whose wiring is not known.


class Dependencies:
    """A graph of items. A plain equation's edges stay in the flat columns; the rest are here.

    Its nodes are bare integers, since the loops that build and walk it compute them by the million.
    """

    def __init__(self, flat: Flat) -> None:
        self.flat = flat
        self._needs: defaultdict[int, list[int]] = defaultdict(list)
        self._needed_by: defaultdict[int, list[int]] = defaultdict(list)
        self._unlinked: list[Equation] = []
        # Whether all the results of an equation depend on all its operands.
        self._plain = bytearray(b"\1") * flat.equation_count
        for output, value in enumerate(flat.outputs):
            self._link_atom(flat.first_output_item + output, value)
        for holder, sites in flat.bodies_of.items():
            self._link_holder(holder, sites)
        if any(operation.writes for operation in flat.program.operations):
            self._link_refs()

    def _link(self, item: int, needed: int) -> None:
        self._needs[item].append(needed)
        self._needed_by[needed].append(item)

    def _link_atom(self, item: int, atom: Atom) -> None:
        if atom >= 0:
            self._link(item, self.flat.equation_count + atom)

    def _link_holder(self, holder: Equation, sites: list[Site]) -> None:
        flat = self.flat
        operands = flat.operands_of(holder)
        results = [flat.equation_count + value for value in flat.results_of(holder)]
        kinds = {site.call.kind for site in sites if site.call}
        self._plain[holder] = bool(kinds & {"combiner", "unlinked"})
        for site in sites:
            call = site.call
            assert call is not None
            binders, outputs = (
                flat.equation_count + site.first_value,
                flat.first_output_item + site.first_output,
            )
            for operand, binder in call.feeds:
                self._link_atom(binders + binder, operands[operand])
            for output, result in call.yields:
                self._link(results[result], outputs + output)
            yielded = dict(call.yields) if flow.may_run_no_trip(site) else {}
            for sibling, output, binder in call.carries:
                carried = flat.first_output_item + sites[sibling].first_output + output
                self._link(binders + binder, carried)
                if output in yielded:
                    self._link(results[yielded[output]], binders + binder)
            for binder, result in call.ref_results:
                self._link(results[result], binders + binder)
            if call.kind == "unlinked" or (call.kind == "combiner" and not call.yields):
                if call.kind == "unlinked":
                    self._unlinked.append(holder)
                for output in range(len(site.outputs)):
                    self._link(holder, outputs + output)
                for binder in range(len(site.binders)):
                    self._link(binders + binder, holder)
                for equation in site.equations if not site.outputs else ():  # It works by effects.
                    self._link(holder, equation)
        for control in self._controls(holder):
            for result in results:
                self._link(result, control)

    def _controls(self, holder: Equation) -> list[int]:
        """The items that decide whether, how often or on which blocks a holder's bodies run."""
        flat, controls = self.flat, set()
        sites = flat.bodies_of[holder]
        has_blocks = any(site.call and site.call.ref_results for site in sites)
        # An operand that no body gets is a branch's index, or the bound of a grid.
        fed = {operand for site in sites if site.call for operand, _ in site.call.feeds}
        for position, operand in enumerate(flat.operands_of(holder)):
            if position not in fed and operand >= 0:
                controls.add(flat.equation_count + operand)
        for site in sites:
            kind = site.call.kind if site.call else ""
            if kind == "predicate" or (kind == "aside" and has_blocks):
                controls.update(flat.first_output_item + output for output in site.outputs)
        return list(controls)

    def _link_refs(self) -> None:
        """A read needs the writes before it. In a loop, those of the last trip are before it."""
        flat = self.flat
        roots: dict[int, Value] = {}
        is_ref = bytes(aval.is_ref for aval in flat.program.avals)
        for ref in compress(paced(flat.all_values), masks.looked_up(is_ref, flat.avals)):
            slots = flow.feeding_slots(flat, ref) if flat.is_binder(ref) else []
            outer = flat.operands[slots[0]] if slots else -1
            roots[ref] = roots.get(outer, ref)
        accesses: defaultdict[Value, dict[Equation, bool]] = defaultdict(dict)
        for number, root in roots.items():
            for slot in flat.reading_slots(flat.all_values[number]):
                if self._plain[equation := flat.readers[slot]]:
                    writes = slot - flat.operand_starts[equation] in flat.operation(equation).writes
                    accesses[root][equation] = accesses[root].get(equation, False) or writes
        last_writes: dict[int, list[Equation]] = {}
        for root, equations in accesses.items():
            writers = sorted(equation for equation, writes in equations.items() if writes)
            last_writes[root] = writers[-1:]
            for equation, writes in equations.items():
                self._link_access(equation, writes, writers, flat.site_of_value(root))
        for site in flat.sites:
            for binder, result in site.call.ref_results if site.call else ():
                for write in last_writes.get(roots.get(site.first_value + binder, -1), ()):
                    self._link(flat.equation_count + flat.results_of(site.holder)[result], write)

    def _link_access(
        self, equation: Equation, writes: bool, writers: list[Equation], home: Site
    ) -> None:
        limits = {equation}
        for site in self.flat.enclosing(self.flat.site_of(equation)):
            if site.number < home.number:
                break
            if site.call and site.call.kind in ("loop", "predicate"):
                limits.add(self.flat.end(site.holder))
            for control in self._controls(site.holder) if writes else ():
                self._link(equation, control)
        for limit in limits:
            if position := bisect_left(writers, limit):
                self._link(equation, writers[position - 1])

    def backward(self, value: Value) -> Slice:
        flat, plain, needs = self.flat, self._plain, self._needs
        values_at, definers = flat.equation_count, flat.definers  # Values follow equations.
        starts, operands = flat.operand_starts, flat.operands
        seen, pending = bytearray(flat.item_count), [values_at + value]
        while pending:
            item = pending.pop()
            if seen[item]:
                continue
            seen[item] = 1
            cancelling.check()
            if item in needs:
                pending += needs[item]
            if item >= values_at:
                if item < flat.first_output_item and definers[item - values_at] >= 0:
                    pending.append(definers[item - values_at])
            elif plain[item]:
                for operand in operands[starts[item] : starts[item + 1]]:
                    if operand < 0 or seen[operand + values_at]:
                        continue
                    if operand + values_at in needs or definers[operand] < 0:
                        pending.append(operand + values_at)
                    else:  # Most values only lead on to their equation.
                        seen[operand + values_at] = 1
                        pending.append(definers[operand])
        return self._slice(seen)

    def forward(self, value: Value) -> Slice:
        flat = self.flat
        seen = self.reached_from([flat.item_of_value(value)])
        if flat.definers[value] >= 0:
            seen[flat.definers[value]] = 1
        return self._slice(seen)

    def reached_from(self, items: Sequence[int]) -> bytearray:
        flat, plain, needed_by = self.flat, self._plain, self._needed_by
        values_at, readers = flat.equation_count, flat.readers
        starts, results = flat.result_starts, flat.results
        first, following = flat.use_chains
        seen, pending = bytearray(flat.item_count), list(items)
        while pending:
            item = pending.pop()
            if seen[item]:
                continue
            seen[item] = 1
            cancelling.check()
            if item in needed_by:
                pending += needed_by[item]
            if item >= flat.first_output_item:
                continue
            reached: Sequence[int]
            if item >= values_at:
                reached = [item - values_at]
            else:
                reached = results[starts[item] : starts[item + 1]]
            for result in reached:
                if item < values_at:
                    seen[values_at + result] = 1
                    if values_at + result in needed_by:
                        pending += needed_by[values_at + result]
                slot = first[result]
                while slot >= 0:
                    if plain[readers[slot]]:
                        pending.append(readers[slot])
                    slot = following[slot]
        for holder in flat.bodies_of:  # A result can depend on the value through its control alone.
            if any(seen[values_at + result] for result in flat.results_of(holder)):
                seen[holder] = 1
        return seen

    def _slice(self, seen: bytearray) -> Slice:
        return Slice(seen, any(seen[holder] for holder in self._unlinked))
