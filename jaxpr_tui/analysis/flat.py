"""A program with every call site expanded, so that each equation and value has one number.

Equations are numbered in reading order, and those inside an equation follow it directly.
An *item* is anything that a row or a mask can refer to: first the equations, then the values,
then the outputs of every body.
"""

from __future__ import annotations

import copy
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import accumulate
from typing import Any, Literal, cast

from jaxpr_tui.analysis.chunks import paced
from jaxpr_tui.analysis.links import Links
from jaxpr_tui.analysis.numbers import Atom, Equation, Item, Output, Slot, Value, numbered, span
from jaxpr_tui.analysis.provenance import Provenance
from jaxpr_tui.analysis.sites import Expansion, Site, product
from jaxpr_tui.program.lazy import lazy
from jaxpr_tui.program.model import Aval, Operation, Program, column
from jaxpr_tui.program.paths import Address

__all__ = ["CHARGES", "Charge", "Flat", "Site", "product"]

Charge = Literal["line", "caller", "scope"]  # What the `source` of an equation is.
CHARGES: tuple[Charge, ...] = ("line", "caller", "scope")


class Flat:
    """The columns of all call sites end to end, and the indexes over them. It never changes."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.charge: Charge = "line"
        self._own_source: Callable[[Equation], str | None] | None = None
        self.provenance = Provenance(program)
        expansion = Expansion(program, self.provenance)
        self.sites, self.top = expansion.sites, expansion.sites[0]
        self.bodies_of = expansion.bodies_of  # By holder, in reading order.
        self.site_numbers, self.operations = expansion.site_numbers, expansion.operations
        self.stacks, self.scopes = expansion.stacks, expansion.scopes  # Joined with the holders'.
        self.operand_starts: Sequence[Slot] = expansion.operand_starts
        self.operands: Sequence[Atom] = expansion.operands
        self.result_starts, self.avals = expansion.result_starts, expansion.avals
        self.results: Sequence[Value] = expansion.results
        self.outputs: Sequence[Atom] = expansion.outputs  # What each output returns.
        self.equation_count = len(self.operations)
        self.first_output_item = self.equation_count + len(self.avals)
        self.item_count = self.first_output_item + len(self.outputs)
        self.all_equations: Sequence[Equation] = span(0, self.equation_count)
        self.all_values: Sequence[Value] = span(0, len(self.avals))
        self.all_outputs: Sequence[Output] = span(0, len(self.outputs))
        self._first_values = column(site.first_value for site in self.sites)
        self._first_outputs = column(site.first_output for site in self.sites)
        self._source_of_stack = cache(self.provenance.source)
        self._links: dict[int, Links] = {}  # By the identity of a `Call`, which sites share.
        # What all the lenses on it share. Nothing in here may hold it, which would be a cycle.
        self.memory: dict[object, Any] = {}

    def build_indexes(self) -> None:
        """They are built on first use anyway, but a caller may know a moment when nobody waits."""
        _ = self.readers, self.writers, self.definers, self.use_chains
        _ = self.returned, self.suspects, self.is_sharded

    def charged_by(self, charge: Charge) -> Flat:
        """The same program with the same numbers, for a report at another level."""
        twin = copy.copy(self)
        twin.charge, twin.provenance = charge, copy.copy(self.provenance)
        twin.provenance.frames_out = 1 if charge == "caller" else 0
        twin._source_of_stack = cache(twin.provenance.source)
        return twin

    def following(self, files: frozenset[int]) -> Flat:
        """Likewise, with an equation's source in these files of a library, if it has one there."""
        twin = self.charged_by(self.charge)
        twin.provenance.followed = files
        return twin

    def with_sources(self, source: Callable[[Equation], str | None]) -> Flat:
        twin = copy.copy(self)
        twin._own_source = source
        return twin

    # Items

    def item_of_value(self, value: Value) -> Item:
        return Item(self.equation_count + value)

    def item_of_output(self, output: Output) -> Item:
        return Item(self.first_output_item + output)

    def equation_at(self, item: Item) -> Equation | None:
        return Equation(item) if 0 <= item < self.equation_count else None

    def value_at(self, item: Item) -> Value | None:
        if self.equation_count <= item < self.first_output_item:
            return self.all_values[item - self.equation_count]
        return None

    def output_at(self, item: Item) -> Output | None:
        if self.first_output_item <= item < self.item_count:
            return Output(item - self.first_output_item)
        return None

    def site_of_item(self, item: Item) -> Site:
        if (value := self.value_at(item)) is not None:
            return self.site_of_value(value)
        if (output := self.output_at(item)) is not None:
            return self.site_of_output(output)
        return self.site_of(Equation(item))

    # Call sites

    def links(self, site: Site) -> Links:
        links = self._links.get(id(site.call))
        if links is None:
            links = self._links[id(site.call)] = Links(site.call)
        return links

    def equations_at(
        self, parents: Sequence[int], calls: Sequence[int], positions: Sequence[int]
    ) -> list[Equation | None]:
        """The equation at the end of each path of call sites, or None if it leads nowhere.

        Path `k` ends at `positions[k]` in body `calls[k]` of the equation of the earlier path
        `parents[k]`, or in the top level if that is -1.
        """
        found: list[Equation | None] = []
        for parent, call, position in zip(parents, calls, positions, strict=True):
            equations: Sequence[Equation] = ()
            if parent == -1:
                equations = self.top.equations
            elif 0 <= parent < len(found) and (holder := found[parent]) is not None:
                sites = self.bodies_of.get(holder, ())
                if 0 <= call < len(sites):
                    equations = sites[call].equations
            found.append(equations[position] if 0 <= position < len(equations) else None)
        return found

    def call_of(self, site: Site) -> int:
        """Which of its holder's bodies it is."""
        return self.bodies_of[site.holder].index(site) if site.call else 0

    def place_of(self, equation: Equation) -> Address:
        """Empty for -1, the holder of the top level."""
        place: Address = ()
        while equation >= 0:
            site = self.site_of(equation)
            place, equation = (self.call_of(site), self.local(equation), *place), site.holder
        return place

    # Equations

    def operation(self, equation: Equation) -> Operation:
        return self.program.operations[self.operations[equation]]

    def site_of(self, equation: Equation) -> Site:
        return self.sites[self.site_numbers[equation]]

    def local(self, equation: Equation) -> int:
        """Its position in its own body."""
        return bisect_right(self.site_of(equation).equations, equation) - 1

    def end(self, equation: Equation) -> Equation:
        """One past the last equation inside it."""
        sites = self.bodies_of.get(equation)
        return sites[-1].end if sites else cast("Equation", equation + 1)

    def slots(self, equation: Equation) -> Sequence[Slot]:
        """Its positions in `operands`."""
        return span(self.operand_starts[equation], self.operand_starts[equation + 1])

    def operands_of(self, equation: Equation) -> Sequence[Atom]:
        return self.operands[self.operand_starts[equation] : self.operand_starts[equation + 1]]

    def results_of(self, equation: Equation) -> Sequence[Value]:
        return self.results[self.result_starts[equation] : self.result_starts[equation + 1]]

    def enclosing(self, site: Site) -> Iterator[Site]:
        """The site and those around it, without the top level."""
        while site.call:
            yield site
            site = self.site_of(site.holder)

    def source(self, equation: Equation) -> str | None:
        if self._own_source:
            return self._own_source(equation)
        if self.charge == "scope":
            return "/".join(self.provenance.scopes[self.scopes[equation]].names) or None
        return self._source_of_stack(self.stacks[equation])

    def is_backward(self, equation: Equation) -> bool:
        return self.provenance.scopes[self.scopes[equation]].backward

    # Atoms: a value's number, or `~n` for a literal

    def site_of_value(self, value: Value) -> Site:
        return self.sites[bisect_right(self._first_values, value) - 1]

    def site_of_output(self, output: Output) -> Site:
        return self.sites[bisect_right(self._first_outputs, output) - 1]

    def name(self, atom: Atom) -> str:
        if atom < 0:
            return self.program.literals[~atom].text
        site = self.site_of_value(cast("Value", atom))
        return site.body.names[atom - site.first_value]

    def aval(self, atom: Atom) -> Aval:
        program = self.program
        return program.avals[program.literals[~atom].aval if atom < 0 else self.avals[atom]]

    def nbytes(self, value: Value) -> int | None:
        """Over all shards, where the aval is that of one."""
        return product(self.aval(value).nbytes, self.site_of_value(value).shards)

    @lazy
    def suspects(self) -> dict[Item, str]:
        """The items that have a part in the program's failure, the most telling first."""
        found: dict[Item, str] = {}
        for suspect in self.program.suspects:
            # A body can be shared, and the call that failed is the last.
            site = next((s for s in reversed(self.sites) if s.body_number == suspect.body), None)
            if site is None:
                continue
            item: Item
            if suspect.kind == "equation":
                item = site.equations[suspect.position]
            elif suspect.kind == "binder":
                item = self.item_of_value(site.binders[suspect.position])
            else:
                item = self.item_of_output(site.outputs[suspect.position])
            found.setdefault(item, suspect.remark)
        return found

    @lazy
    def is_sharded(self) -> bool:
        return any(site.shards != 1 for site in self.sites)

    def is_binder(self, value: Value) -> bool:
        return value in self.site_of_value(value).binders

    def path(self, value: Value) -> str:
        """The Python name of an input, or of a const if that is known. Otherwise empty."""
        site = self.site_of_value(value)
        if site.body.const_names and value in site.consts:
            return site.body.const_names[value - site.first_value]
        return site.body.input_names[value - site.inputs[0]] if value in site.inputs else ""

    def definition(self, value: Value) -> Item | None:
        """The item whose row binds it. None only in a corrupt jaxpr."""
        if self.is_binder(value):
            return self.item_of_value(value)
        return self.definers[value] if self.definers[value] >= 0 else None

    @lazy
    def readers(self) -> Sequence[Equation]:
        """The equation of each slot in `operands`."""
        return _owners(self.operand_starts)

    @lazy
    def writers(self) -> Sequence[Equation]:
        """The equation of each slot in `results`."""
        return _owners(self.result_starts)

    @lazy
    def definers(self) -> Sequence[Equation]:
        """The first equation that binds each value, or -1."""
        definers = numbered([-1]) * len(self.avals)
        for value, equation in zip(reversed(self.results), reversed(self.writers), strict=True):
            definers[value] = equation
        return definers

    @lazy
    def use_chains(self) -> tuple[Sequence[Slot], Sequence[Slot]]:
        """The first slot that reads each value, and the next one after each slot, or -1."""
        first, following = numbered([-1]) * len(self.avals), numbered([-1]) * len(self.operands)
        slots = range(len(self.operands) - 1, -1, -1)
        for slot, value in zip(slots, reversed(self.operands), strict=True):
            if value >= 0:
                following[slot] = first[value]
                first[value] = slot
        return first, following

    def reading_slots(self, value: Value) -> Iterator[Slot]:
        first, following = self.use_chains
        slot = first[value]
        while slot >= 0:
            yield slot
            slot = following[slot]

    @lazy
    def returned(self) -> dict[Atom, list[Output]]:
        """The outputs that return each value."""
        outputs: dict[Atom, list[Output]] = {}
        for output, value in zip(self.all_outputs, self.outputs, strict=True):
            outputs.setdefault(value, []).append(output)
        return outputs


def _owners(starts: Sequence[int]) -> Sequence[Equation]:
    begun = [0] * (starts[-1] + 1)
    for start in starts[1:]:
        begun[start] += 1
    begun.pop()
    return numbered(accumulate(paced(begun)))
