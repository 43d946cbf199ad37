"""Applying each equation in turn, and stepping into the bodies that it holds."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import Any

from jaxpr_tui.program.errors import UserError
from jaxpr_tui.program.model import Body, Call, Failure, Program
from jaxpr_tui.program.text import counted
from jaxpr_tui.tracing.failures import frame_at
from jaxpr_tui.tracing.internals import evaluation, jaxprs
from jaxpr_tui.tracing.scripts.keeping import FreedArray
from jaxpr_tui.tracing.values import applying, blame, loops
from jaxpr_tui.tracing.values.applying import Context, Holder, measured
from jaxpr_tui.tracing.values.journal import Arrived, Goal, Journal, Noted, Visit
from jaxpr_tui.tracing.values.ledger import Cell, Kind, Spot, Trips
from jaxpr_tui.tracing.values.measuring import Summary
from jaxpr_tui.tracing.values.spaces import Shards, Space

_PROGRESS_INTERVAL = 0.2  # Seconds.


class Stepper:
    """One run. Lists of cells are emptied by whoever gets them, so that arrays go at their end."""

    def __init__(
        self,
        program: Program,
        bodies: Sequence[Any],
        journal: Journal,
        goal: Goal | None,
        report: Callable[[str], None],
    ) -> None:
        self.program, self.journal, self.goal = program, journal, goal
        self.bodies, self.ledger = bodies, journal.ledger
        self.count = 0  # Of the equations that have been applied.
        self._report, self._reported_at = report, time.monotonic()
        self._last_reads: dict[int, list[int]] = {}
        self._literals: dict[tuple[int, int], Summary | None] = {}
        self._ref_copies: dict[int, tuple[Any, Cell]] = {}  # By the id of the user's own.

    def run(self, arrays: list[Any]) -> list[Cell]:
        """From the top level's consts and inputs to its outputs, and the Refs that it writes."""
        top, context = len(self.bodies) - 1, Context((), self.journal.space)
        body, binders = self.program.bodies[top], jaxprs.binders(self.bodies[top])
        names = ["a captured array"] * len(body.const_previews)
        names += [name or f"input {position}" for position, name in enumerate(body.input_names)]
        cells = [
            self._given(arrays[position], binder.aval, Spot((), (), (0, position)), names[position])
            for position, binder in enumerate(binders)
        ]
        arrays.clear()
        written = [cells[position] for position in jaxprs.written_binders(self.bodies[top])]
        return [*self._body(top, Visit((), 0, ()), cells, context), *written]

    def tell(self, trips: Trips) -> None:
        if time.monotonic() - self._reported_at >= _PROGRESS_INTERVAL:
            self._reported_at = time.monotonic()
            trip = f", on trip {trips[0]:,}" if trips else ""
            self._report(f"Running: {counted(self.count, 'equation')} so far{trip}")

    # Cells

    def _given(self, array: Any, aval: Any, spot: Spot, what: str) -> Cell:
        if id(array) in self._ref_copies:
            return self._ref_copies[id(array)][1]
        if evaluation.is_ref(aval):
            contents = array[...] if evaluation.holds_ref(array) else array
            cell, numbers = measured(evaluation.new_ref(contents), aval)
            self._ref_copies[id(array)] = array, cell
        else:
            cell, numbers = measured(array, aval)
        if numbers is not None:
            cell.marks = blame.of_given(numbers, spot, what, self.ledger, is_constant=not what)
        return cell

    def _literal(self, atom: Any, number: int, spot: Spot, space: Space) -> Cell:
        array, key = space.literal(atom), (number, id(space))
        known = self._literals.get(key)
        if known and known.is_finite:
            return Cell(array, known)
        cell = self._given(array, atom.aval, spot, "")
        if self.program.literals[number].contents is not None:  # Large ones can share a number.
            self._literals[key] = cell.summary
        return cell

    def _noted(self, cell: Cell) -> Noted | None:
        if cell.summary is None:
            return None
        if cell.marks is None:
            return Noted(cell.summary, 0)
        kind: Kind = "nan" if cell.summary.reading.nans else "inf"
        return Noted(cell.summary, self.ledger.overall([cell.marks], kind))

    # Bodies

    def enter(self, holder: Holder, call: int, inputs: list[Cell], context: Context) -> list[Cell]:
        """Step through one of the bodies that an equation holds."""
        number = holder.calls[call].body
        jaxpr, consts = self.bodies[number], []
        for position, const in enumerate(jaxprs.consts_of(jaxpr)):
            aval = jaxprs.opened(jaxpr).constvars[position].aval
            spot = Spot(holder.place, context.trips, (call, position))
            array = const.data() if isinstance(const, FreedArray) else const
            consts.append(self._given(array, aval, spot, "a captured array"))
        inputs[:0] = consts
        return self._body(number, Visit(holder.place, call, context.trips), inputs, context)

    def _body(self, number: int, visit: Visit, binders: list[Cell], context: Context) -> list[Cell]:
        body, jaxpr = self.program.bodies[number], jaxprs.opened(self.bodies[number])
        if number not in self._last_reads:
            self._last_reads[number] = last_reads(body)
        ends, known = self._last_reads[number], self.journal.visits.get(visit)
        cells: dict[int, Cell] = {}
        noted: list[Noted | None] = [None] * len(body.avals)
        sought = self.goal.value if self.goal else None
        unset = self._unset_values(body, jaxpr)

        def define(values: Sequence[int], made: list[Cell], position: int) -> None:
            for value, cell in zip(values, made, strict=False):
                if sought == (visit, value):
                    raise Arrived(cell.array)
                noted[value] = None if value in unset else self._noted(cell)
                if ends[value] > position:
                    cells[value] = cell
            made.clear()

        def read(atoms: Sequence[Any], values: Sequence[int], spot: Spot) -> list[Cell]:
            return [
                cells[value] if value >= 0 else self._literal(atom, ~value, spot, context.space)
                for atom, value in zip(atoms, values, strict=True)
            ]

        define(range(body.binder_count), binders, -1)
        for position, equation in enumerate(jaxpr.eqns):
            values, results = body.operands_of(position), body.results_of(position)
            is_backward = context.is_backward or self.program.scopes[body.scopes[position]].backward
            earlier = [known[value] if known else None for value in results]
            holder = Holder(
                equation,
                self.program.operations[body.operations[position]].calls,
                (*visit.holder, visit.call, position),
                context._replace(is_backward=is_backward),
                [entry and entry.summary for entry in earlier],
            )
            operands = read(equation.invars, values, holder.spot)
            for value in values:
                if value >= 0 and ends[value] == position:
                    cells.pop(value, None)
            self.count += 1
            self.tell(context.trips)
            try:
                with evaluation.under_its_mesh(equation):
                    made = self._apply(holder, operands)
            except UserError as error:
                raise type(error)(self._located(error.failure, body, position)) from None
            define(results, made, position)
        if context.is_noted and known is None:
            self.journal.visits[visit] = noted
        return read(jaxpr.outvars, body.outputs, Spot(visit.holder, visit.trips))

    def _unset_values(self, body: Body, jaxpr: Any) -> set[int]:
        """Those that hold zeros in place of the results of a callback that is left out."""
        if not (unset := self.journal.space.runnable.unset):
            return set()
        pairs = list(enumerate(jaxprs.binders(jaxpr)))
        for position, equation in enumerate(jaxpr.eqns):
            pairs += zip(body.results_of(position), equation.outvars, strict=True)
        return {value for value, variable in pairs if variable in unset}

    def _located(self, failure: Failure, body: Body, position: int) -> Failure:
        """With the user's innermost line, unless it has one already."""
        program = self.program
        for frame in map(program.frames.__getitem__, program.stacks[body.stacks[position]].frames):
            if not failure.frames and not (file := program.files[frame.file]).library:
                return failure._replace(frames=(frame_at(file.path, frame.line, frame.function),))
        return failure

    # Equations

    def _apply(self, holder: Holder, operands: list[Cell]) -> list[Cell]:
        equation, calls, context = holder.equation, holder.calls, holder.context
        name = equation.primitive.name
        if not equation.outvars and context.space.runnable.is_left_out(equation):
            return []
        plain = [number for number, call in enumerate(calls) if call.kind == "call"]
        has_consts = any(jaxprs.consts_of(self.bodies[call.body]) for call in calls)
        is_steppable = calls and not (context.space.is_per_shard and has_consts)
        if is_steppable and plain and evaluation.is_plain_call(equation):
            operands[:] = [operands[operand] for operand, _ in calls[plain[0]].feeds]
            return self.enter(holder, plain[0], operands, context)
        # Shards can go separate ways, so among them a loop or a branch runs whole.
        if is_steppable and not context.space.is_per_shard and calls[0].kind != "unlinked":
            if name == "cond":
                branch = min(max(int(operands.pop(0).array), 0), len(calls) - 1)
                return self.enter(holder, branch, operands, context)
            if name in ("scan", "while"):
                return loops.run(self, holder, operands)
            mapped = evaluation.mapped_mesh(equation)
            if mapped and not has_consts and not self._has_refs(calls[0]):
                return self._per_shard(holder, operands, mapped)
        return applying.whole(holder, operands, self.journal)

    def _has_refs(self, call: Call) -> bool:
        return any(self.program.avals[aval].is_ref for aval in self.program.bodies[call.body].avals)

    def _per_shard(self, holder: Holder, operands: list[Cell], mapped: Any) -> list[Cell]:
        equation, inner = holder.equation, jaxprs.opened(self.bodies[holder.calls[0].body])
        shards = self.journal.shards.setdefault(
            mapped, Shards(self.journal.space.runnable, *mapped)
        )
        inputs = applying.move(holder, operands, shards.entering(equation, inner), inner.invars)
        outputs = self.enter(holder, 0, inputs, holder.context._replace(space=shards))
        return applying.move(holder, outputs, shards.leaving(equation, inner), equation.outvars)


def last_reads(body: Body) -> list[int]:
    """For each value, the position of the last equation that reads it, or -1."""
    ends = [-1] * len(body.avals)
    for position in range(len(body.operations)):
        for value in body.operands_of(position):
            if value >= 0:
                ends[value] = position
    for value in body.outputs:
        if value >= 0:
            ends[value] = len(body.operations)
    return ends
