"""Laying out a copy of each body for every place that calls it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import compress, count, repeat
from typing import cast

from jaxpr_tui.analysis.chunks import CHUNK, paced
from jaxpr_tui.analysis.numbers import Equation, Output, Value, numbered, span
from jaxpr_tui.analysis.provenance import Provenance
from jaxpr_tui.program.model import Body, Call, Column, Program, column
from jaxpr_tui.program.nesting import Descent, descend


@dataclass(slots=True, eq=False)
class Site:
    """One body at one call site."""

    number: int
    body_number: int
    body: Body
    call: Call | None
    holder: Equation  # -1 at the top level.
    first_value: Value
    first_output: Output
    start: Equation
    shards: int | None  # Copies of it that run side by side, with those of the sites around it.
    end: Equation  # One past its last equation, nested ones included.
    equations: Sequence[Equation]  # Its own, without nested ones.

    @property
    def binders(self) -> Sequence[Value]:
        return span(self.first_value, self.first_value + self.body.binder_count)

    @property
    def consts(self) -> Sequence[Value]:
        return self.binders[: len(self.body.const_previews)]

    @property
    def inputs(self) -> Sequence[Value]:
        return self.binders[len(self.body.const_previews) :]

    @property
    def outputs(self) -> Sequence[Output]:
        return span(self.first_output, self.first_output + len(self.body.outputs))


class Expansion:
    """The columns of a `Flat` while they are being filled."""

    def __init__(self, program: Program, provenance: Provenance) -> None:
        self.program = program
        self.sites: list[Site] = []
        self.bodies_of: dict[Equation, list[Site]] = {}
        self.site_numbers, self.operations = column(), column()
        self.stacks, self.scopes = column(), column()
        self.operand_starts, self.operands = numbered([0]), numbered()
        self.result_starts, self.results = column([0]), numbered()
        self.avals, self.outputs = column(), numbered()
        self._join_stacks = cache(provenance.join_stacks)
        self._join_scopes = cache(provenance.join_scopes)
        self._holds = bytes(bool(operation.calls) for operation in program.operations)
        descend(self._expand(len(program.bodies) - 1, None, cast("Equation", -1), program.shards))

    def _expand(
        self, number: int, call: Call | None, holder: Equation, shards: int | None
    ) -> Descent:
        body, equations = self.program.bodies[number], numbered()
        start = cast("Equation", len(self.operations))
        site = Site(
            number=len(self.sites),
            body_number=number,
            body=body,
            call=call,
            holder=holder,
            first_value=cast("Value", len(self.avals)),
            first_output=Output(len(self.outputs)),
            start=start,
            shards=shards,
            end=start,
            equations=equations,
        )
        self.sites.append(site)
        if call:
            self.bodies_of[holder].append(site)
        self.avals.extend(body.avals)
        self.outputs.extend(_shifted(body.outputs, site.first_value))
        done = 0
        for index in compress(count(), map(self._holds.__getitem__, paced(body.operations))):
            self._append(site, equations, done, index + 1)
            done, equation = index + 1, equations[-1]
            self.bodies_of[equation] = []
            for inner in self.program.operations[body.operations[index]].calls:
                yield self._expand(inner.body, inner, equation, product(shards, inner.shards))
        self._append(site, equations, done, len(body.operations))
        site.end = cast("Equation", len(self.operations))

    def _append(self, site: Site, equations: Column, start: int, end: int) -> None:
        """The equations of its body from position `start` to `end`."""
        while end - start > CHUNK:
            self._append(site, equations, start, start + CHUNK)
            start += CHUNK
        body, first = site.body, len(self.operations)
        equations.extend(range(first, first + end - start))
        self.site_numbers.extend(repeat(site.number, end - start))
        self.operations.extend(body.operations[start:end])
        stacks, scopes = body.stacks[start:end], body.scopes[start:end]
        if site.call:
            self.stacks.extend(map(self._join_stacks, stacks, repeat(self.stacks[site.holder])))
            self.scopes.extend(map(self._join_scopes, scopes, repeat(self.scopes[site.holder])))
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


def product(left: int | None, right: int | None) -> int | None:
    """None stands for a number that is not known."""
    if left == 0 or right == 0:
        return 0
    return None if left is None or right is None else left * right


def _shifted(atoms: Column, by: int) -> Column | list[int]:
    return [atom + by if atom >= 0 else atom for atom in atoms] if by else atoms
