"""A program with every call site expanded, so that each equation and value has one number.

Equations are numbered in reading order, and those inside an equation follow it directly.
An *item* is anything that a row or a mask can refer to: first the equations, then the values,
then the outputs of every body.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, compress, count, repeat

from jaxpr_tui.analysis.provenance import Provenance
from jaxpr_tui.program.model import Aval, Body, Call, Column, Operation, Program, column
from jaxpr_tui.program.nesting import Descent, descend


@dataclass(slots=True, eq=False)
class Site:
    """One body at one call site."""

    number: int
    body_number: int
    body: Body
    call: Call | None
    holder: int  # -1 at the top level.
    first_value: int
    first_output: int
    start: int
    shards: int | None  # Copies of it that run side by side, with those of the sites around it.
    end: int = 0
    equations: Column = field(default_factory=column)  # Its own, without nested ones.

    @property
    def binders(self) -> range:
        return range(self.first_value, self.first_value + self.body.binder_count)

    @property
    def consts(self) -> range:
        return self.binders[: len(self.body.const_previews)]

    @property
    def inputs(self) -> range:
        return self.binders[len(self.body.const_previews) :]

    @property
    def outputs(self) -> range:
        return range(self.first_output, self.first_output + len(self.body.outputs))


class Flat:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.provenance = Provenance(program)
        self.sites: list[Site] = []
        self.bodies_of: dict[int, list[Site]] = {}  # By holder, in reading order.
        self.site_numbers, self.operations = column(), column()
        self.stacks, self.scopes = column(), column()  # Joined with those of the holders.
        self.operand_starts, self.operands = column([0]), column()
        self.result_starts, self.results = column([0]), column()
        self.avals, self.outputs = column(), column()
        self._first_values, self._first_outputs = column(), column()
        self._holds = bytes(bool(operation.calls) for operation in program.operations)
        descend(self._expand(len(program.bodies) - 1, None, -1))
        self.top = self.sites[0]
        self.equation_count = len(self.operations)
        self.first_output_item = self.equation_count + len(self.avals)
        self.item_count = self.first_output_item + len(self.outputs)

    def _expand(self, number: int, call: Call | None, holder: int) -> Descent:
        body = self.program.bodies[number]
        first = len(self.avals)
        site = Site(
            len(self.sites),
            number,
            body,
            call,
            holder,
            first,
            len(self.outputs),
            len(self.operations),
            product(self.site_of(holder).shards, call.shards) if call else self.program.shards,
        )
        self.sites.append(site)
        if call:
            self.bodies_of[holder].append(site)
        self._first_values.append(first)
        self._first_outputs.append(site.first_output)
        self.avals.extend(body.avals)
        self.outputs.extend(_shifted(body.outputs, first))
        done = 0
        for index in compress(count(), map(self._holds.__getitem__, body.operations)):
            self._append(site, done, index + 1)
            done, equation = index + 1, len(self.operations) - 1
            self.bodies_of[equation] = []
            for inner in self.program.operations[body.operations[index]].calls:
                yield self._expand(inner.body, inner, equation)
        self._append(site, done, len(body.operations))
        site.end = len(self.operations)

    def _append(self, site: Site, start: int, end: int) -> None:
        body, first = site.body, len(self.operations)
        site.equations.extend(range(first, first + end - start))
        self.site_numbers.extend(repeat(site.number, end - start))
        self.operations.extend(body.operations[start:end])
        stacks, scopes = body.stacks[start:end], body.scopes[start:end]
        if site.call:
            joined = self.provenance
            self.stacks.extend(map(joined.join_stacks, stacks, repeat(self.stacks[site.holder])))
            self.scopes.extend(map(joined.join_scopes, scopes, repeat(self.scopes[site.holder])))
        else:
            self.stacks.extend(stacks)
            self.scopes.extend(scopes)
        for starts, items, own_starts, own_items in (
            (self.operand_starts, self.operands, body.operand_starts, body.operands),
            (self.result_starts, self.results, body.result_starts, body.results),
        ):
            starts.extend(
                map((len(items) - own_starts[start]).__add__, own_starts[start + 1 : end + 1])
            )
            items.extend(_shifted(own_items[own_starts[start] : own_starts[end]], site.first_value))

    # Equations

    def operation(self, equation: int) -> Operation:
        return self.program.operations[self.operations[equation]]

    def site_of(self, equation: int) -> Site:
        return self.sites[self.site_numbers[equation]]

    def local(self, equation: int) -> int:
        """Its position in its own body."""
        return bisect_right(self.site_of(equation).equations, equation) - 1

    def end(self, equation: int) -> int:
        """One past the last equation inside it."""
        sites = self.bodies_of.get(equation)
        return sites[-1].end if sites else equation + 1

    def slots(self, equation: int) -> range:
        """Its positions in `operands`."""
        return range(self.operand_starts[equation], self.operand_starts[equation + 1])

    def operands_of(self, equation: int) -> Column:
        return self.operands[self.operand_starts[equation] : self.operand_starts[equation + 1]]

    def results_of(self, equation: int) -> Column:
        return self.results[self.result_starts[equation] : self.result_starts[equation + 1]]

    def enclosing(self, site: Site) -> Iterator[Site]:
        """The site and those around it, without the top level."""
        while site.call:
            yield site
            site = self.site_of(site.holder)

    def source(self, equation: int) -> str | None:
        return self.provenance.source(self.stacks[equation])

    def is_backward(self, equation: int) -> bool:
        return self.provenance.scopes[self.scopes[equation]].backward

    # Atoms: a value's number, or `~n` for a literal

    def site_of_value(self, value: int) -> Site:
        return self.sites[bisect_right(self._first_values, value) - 1]

    def site_of_output(self, output: int) -> Site:
        return self.sites[bisect_right(self._first_outputs, output) - 1]

    def name(self, atom: int) -> str:
        if atom < 0:
            return self.program.literals[~atom].text
        site = self.site_of_value(atom)
        return site.body.names[atom - site.first_value]

    def aval(self, atom: int) -> Aval:
        program = self.program
        return program.avals[program.literals[~atom].aval if atom < 0 else self.avals[atom]]

    def nbytes(self, value: int) -> int | None:
        """Over all shards, where the aval is that of one."""
        return product(self.aval(value).nbytes, self.site_of_value(value).shards)

    @cached_property
    def suspects(self) -> dict[int, str]:
        """The items that have a part in the program's failure, the most telling first."""
        found: dict[int, str] = {}
        for suspect in self.program.suspects:
            # A body can be shared, and the call that failed is the last.
            site = next((s for s in reversed(self.sites) if s.body_number == suspect.body), None)
            if site is None:
                continue
            if suspect.kind == "equation":
                item = site.equations[suspect.position]
            elif suspect.kind == "binder":
                item = self.equation_count + site.first_value + suspect.position
            else:
                item = self.first_output_item + site.first_output + suspect.position
            found.setdefault(item, suspect.remark)
        return found

    @cached_property
    def is_sharded(self) -> bool:
        return any(site.shards != 1 for site in self.sites)

    def is_binder(self, value: int) -> bool:
        return value in self.site_of_value(value).binders

    def path(self, value: int) -> str:
        """The Python name of an input. Empty for any other value."""
        site = self.site_of_value(value)
        return site.body.input_names[value - site.inputs.start] if value in site.inputs else ""

    def definition(self, value: int) -> int | None:
        """The item whose row binds it. None only in a corrupt jaxpr."""
        if self.is_binder(value):
            return self.equation_count + value
        return self.definers[value] if self.definers[value] >= 0 else None

    @cached_property
    def readers(self) -> Column:
        """The equation of each slot in `operands`."""
        return _owners(self.operand_starts)

    @cached_property
    def writers(self) -> Column:
        """The equation of each slot in `results`."""
        return _owners(self.result_starts)

    @cached_property
    def definers(self) -> Column:
        """The first equation that binds each value, or -1."""
        definers = [-1] * len(self.avals)
        for value, equation in zip(reversed(self.results), reversed(self.writers), strict=True):
            definers[value] = equation
        return column(definers)

    @cached_property
    def use_chains(self) -> tuple[Column, Column]:
        """The first slot that reads each value, and the next one after each slot, or -1."""
        first, following = column([-1]) * len(self.avals), column([-1]) * len(self.operands)
        slots = range(len(self.operands) - 1, -1, -1)
        for slot, value in zip(slots, reversed(self.operands), strict=True):
            if value >= 0:
                following[slot] = first[value]
                first[value] = slot
        return first, following

    def reading_slots(self, value: int) -> Iterator[int]:
        first, following = self.use_chains
        slot = first[value]
        while slot >= 0:
            yield slot
            slot = following[slot]

    @cached_property
    def returned(self) -> dict[int, list[int]]:
        """The outputs that return each value."""
        outputs: dict[int, list[int]] = {}
        for output, value in enumerate(self.outputs):
            outputs.setdefault(value, []).append(output)
        return outputs


def product(left: int | None, right: int | None) -> int | None:
    """None stands for a number that is not known."""
    if left == 0 or right == 0:
        return 0
    return None if left is None or right is None else left * right


def _shifted(atoms: Column, by: int) -> Column | list[int]:
    return [atom + by if atom >= 0 else atom for atom in atoms] if by else atoms


def _owners(starts: Column) -> Column:
    begun = [0] * (starts[-1] + 1)
    for start in starts[1:]:
        begun[start] += 1
    return column(list(accumulate(begun[:-1])))
