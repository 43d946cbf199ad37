"""Live bytes along the program, if every value had a buffer from its definition to its last use."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate

from jaxpr_tui.analysis.chunks import paced, release
from jaxpr_tui.analysis.devices import bytes_on_a_device
from jaxpr_tui.analysis.flat import Site
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Atom, Equation, Value, numbered


class Buffers:
    """Time is an equation's number. A value that only crosses into or out of a call is no copy."""

    def __init__(self, lens: Lens) -> None:
        self.lens, self.flat = lens, lens.flat
        flat = lens.flat
        self.shared: dict[Atom, Atom] = {}  # A value, and the one whose buffer it uses.
        self.born = numbered(flat.definers)
        for site in flat.sites[1:]:
            self._enter(site)
        for holder, sites in flat.bodies_of.items():
            self._leave(holder, sites)
        self.last = self.born[:]
        for slot, (equation, value) in enumerate(zip(flat.readers, flat.operands, strict=True)):
            if (
                value >= 0
                and lens.present[equation]
                and not (lens.dce and slot in lens.dead.dropped_slots)
            ):
                self.last[value] = equation
        for site in flat.sites:
            self._hold(site)
        for value in list(self.shared):
            self._extend(self._owner(value), self.last[value])

    def _owner(self, value: Atom) -> Atom:
        path = [value]
        while path[-1] in self.shared and len(path) <= len(self.shared):
            path.append(self.shared[path[-1]])
        self.shared.update(dict.fromkeys(path[:-1], path[-1]))
        return path[-1]

    def _extend(self, atom: Atom, until: int) -> None:
        if atom >= 0 and until > self.last[atom]:
            self.last[atom] = until

    def _share(self, value: Value, atom: Atom) -> None:
        if atom >= 0 and self._is_alike(value, atom):
            self.shared[value] = atom

    def _is_alike(self, value: Value, atom: Atom) -> bool:
        left, right = self.flat.aval(value), self.flat.aval(atom)
        return left.shape == right.shape and left.on_host == right.on_host

    def _enter(self, site: Site) -> None:
        assert site.call is not None
        for value in site.binders:
            self.born[value] = site.start
        operands = self.flat.operands_of(site.holder)
        for operand, binder in site.call.feeds:
            if site.call.shards != 1 and operands[operand] >= 0:  # The shards are the array.
                self.shared[site.binders[binder]] = operands[operand]
            else:
                self._share(site.binders[binder], operands[operand])

    def _leave(self, holder: Equation, sites: list[Site]) -> None:
        flat, results = self.flat, self.flat.results_of(holder)
        for site in sites:
            for output, result in site.call.yields if site.call else ():
                value, inner = results[result], flat.outputs[site.first_output + output]
                is_sharded = site.call is not None and site.call.shards != 1
                if site.call and site.call.kind == "call" and not is_sharded:
                    self._share(value, inner)
                elif is_sharded or self._is_alike(value, inner):
                    # It takes over from the body's own value. A scan's stack is there all along.
                    self.born[value] = flat.end(holder)

    def _hold(self, site: Site) -> None:
        flat = self.flat
        end = max(site.start, site.end - 1) if site.call else flat.equation_count
        for output in self.lens.outputs(site):
            self._extend(flat.outputs[output], end)
        if site.call is None:
            donated = {site.inputs[position] for position in flat.program.donated}
            for binder in site.binders:
                self.born[binder] = 0
                self._extend(binder, 0 if binder in donated else end)
        elif site.call.kind != "call":
            # Every trip may read what is passed in, except a carry's first value.
            carries = {binder for _, _, binder in site.call.carries}
            first_values = {operand for operand, binder in site.call.feeds if binder in carries}
            first_slot = flat.operand_starts[site.holder]
            for slot in self.lens.slots(site.holder) if site.call.kind != "branch" else ():
                if slot - first_slot not in first_values:
                    self._extend(flat.operands[slot], flat.end(site.holder) - 1)

    def timeline(self, values: Sequence[Value], per_device: bool = False) -> tuple[list[int], bool]:
        """Their live bytes at each equation and after the last, and whether all sizes are known."""
        flat, born, last = self.flat, self.born, self.last
        sizes = [bytes_on_a_device(it) if per_device else it.nbytes for it in flat.program.avals]
        steps, is_complete = [0] * (flat.equation_count + 2), True
        is_sharded = flat.is_sharded and not per_device
        for value in values:
            size = flat.nbytes(value) if is_sharded else sizes[flat.avals[value]]
            if size is None:
                is_complete = False
            else:
                steps[born[value]] += size
                steps[max(last[value], born[value]) + 1] -= size
        steps.pop()
        timeline = list(accumulate(paced(steps)))
        release(steps)
        return timeline, is_complete

    def live_at(self, time: int, values: Sequence[Value]) -> list[Value]:
        born, last = self.born, self.last
        return [value for value in values if born[value] <= time <= max(last[value], born[value])]

    def counted(self) -> Sequence[Value]:
        lens, values_at, definers = self.lens, self.flat.equation_count, self.flat.definers
        return numbered(
            value
            for value, definer in zip(self.flat.all_values, definers, strict=True)
            if value not in self.shared
            and self.born[value] >= 0
            and lens.present[values_at + value]
            and lens.shown[definer if definer >= 0 else values_at + value]
        )
