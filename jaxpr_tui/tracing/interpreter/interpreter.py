"""Applying each equation in turn, and stepping into the bodies that it holds."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from jaxpr_tui.program.errors import UserError
from jaxpr_tui.program.model import Body, Call, Failure, Program
from jaxpr_tui.tracing.interpreter import loops
from jaxpr_tui.tracing.interpreter.observers import (
    Application,
    Function,
    LiveValue,
    Observer,
    Position,
    Visit,
)
from jaxpr_tui.tracing.interpreter.progress import RunProgress
from jaxpr_tui.tracing.interpreter.spaces import Shards, Space
from jaxpr_tui.tracing.interpreter.steps import Arrived, BetweenRuns, Enclosing, Goal, Step
from jaxpr_tui.tracing.jax_compat import evaluation, jaxprs
from jaxpr_tui.tracing.kept.keeping import FreedArray
from jaxpr_tui.tracing.user_code.failures import frame_at

_CAPTURED = "a captured array"


class Interpreter:
    """One run. A list of values is emptied by whoever gets it, so that arrays go at their end."""

    def __init__(
        self,
        program: Program,
        bodies: Sequence[Any],
        shared: BetweenRuns,
        observers: Sequence[Observer],
        report: Callable[[str], None],
        goal: Goal | None = None,
    ) -> None:
        self.program, self.bodies, self.observers, self.goal = program, bodies, observers, goal
        self.progress = RunProgress(report)
        self._shared = shared
        self._last_reads: dict[int, list[int]] = {}
        self._ref_copies: dict[int, tuple[Any, LiveValue]] = {}  # By the id of the user's own.

    def run(self, arrays: list[Any]) -> list[LiveValue]:
        """From the top level's consts and inputs to its outputs, and the Refs that it writes."""
        top = len(self.bodies) - 1
        body, binders = self.program.bodies[top], jaxprs.binders(self.bodies[top])
        names = [_CAPTURED] * len(body.const_previews)
        names += [name or f"input {number}" for number, name in enumerate(body.input_names)]
        inputs = [
            self._given(arrays[number], binder.aval, Position((), (), (0, number)), names[number])
            for number, binder in enumerate(binders)
        ]
        arrays.clear()
        written = [inputs[number] for number in jaxprs.written_binders(self.bodies[top])]
        outputs = self._body(top, Visit((), 0, ()), inputs, Enclosing((), self._shared.space))
        return [*outputs, *written]

    # Values

    def value(self, array: Any, aval: Any, identity: Hashable | None = None) -> LiveValue:
        value = LiveValue(array, aval)
        for observer in self.observers:
            observer.made(value, identity)
        return value

    def _given(
        self, array: Any, aval: Any, position: Position, name: str, identity: Hashable | None = None
    ) -> LiveValue:
        if id(array) in self._ref_copies:
            return self._ref_copies[id(array)][1]
        if evaluation.is_ref(aval):
            contents = array[...] if evaluation.holds_ref(array) else array
            value = self.value(evaluation.new_ref(contents), aval)
            self._ref_copies[id(array)] = array, value
        else:
            value = self.value(array, aval, identity)
        for observer in self.observers:
            observer.given(value, position, name)
        return value

    def _literal(self, atom: Any, number: int, position: Position, space: Space) -> LiveValue:
        is_known = self.program.literals[number].contents is not None  # Large ones share a number.
        identity = (space, number) if is_known else None
        return self._given(space.literal(atom), atom.aval, position, "", identity)

    # Bodies

    def enter(
        self, step: Step, call: int, inputs: list[LiveValue], enclosing: Enclosing
    ) -> list[LiveValue]:
        number = step.calls[call].body
        jaxpr, consts = self.bodies[number], []
        for index, const in enumerate(jaxprs.consts_of(jaxpr)):
            aval = jaxprs.opened(jaxpr).constvars[index].aval
            position = Position(step.address, enclosing.iterations, (call, index))
            array = const.data() if isinstance(const, FreedArray) else const
            consts.append(self._given(array, aval, position, _CAPTURED))
        inputs[:0] = consts
        return self._body(
            number, Visit(step.address, call, enclosing.iterations), inputs, enclosing
        )

    def _body(
        self, number: int, visit: Visit, binders: list[LiveValue], enclosing: Enclosing
    ) -> list[LiveValue]:
        body, jaxpr = self.program.bodies[number], jaxprs.opened(self.bodies[number])
        if number not in self._last_reads:
            self._last_reads[number] = last_reads(body)
        ends, unset = self._last_reads[number], self._unset_values(body, jaxpr)
        sought = self.goal.value if self.goal else None
        live: dict[int, LiveValue] = {}

        def bind(numbers: Sequence[int], made: list[LiveValue], index: int) -> None:
            for number, value in zip(numbers, made, strict=False):
                if sought == (visit, number):
                    raise Arrived(value.array)
                for observer in () if number in unset else self.observers:
                    observer.bound(visit, number, value)
                if ends[number] > index:
                    live[number] = value
            made.clear()

        def read(atoms: Sequence[Any], numbers: Sequence[int], at: Position) -> list[LiveValue]:
            return [
                live[number] if number >= 0 else self._literal(atom, ~number, at, enclosing.space)
                for atom, number in zip(atoms, numbers, strict=True)
            ]

        for observer in self.observers:
            observer.entered(visit, len(body.avals))
        bind(range(body.binder_count), binders, -1)
        for index, equation in enumerate(jaxpr.eqns):
            numbers, results = body.operands_of(index), body.results_of(index)
            is_backward = enclosing.is_backward or self.program.scopes[body.scopes[index]].backward
            step = Step(
                equation,
                self.program.operations[body.operations[index]].calls,
                (*visit.holder, visit.call, index),
                enclosing._replace(is_backward=is_backward),
            )
            operands = read(equation.invars, numbers, step.position)
            for number in numbers:
                if number >= 0 and ends[number] == index:
                    live.pop(number, None)
            self.progress.tick(equations=1)
            try:
                with evaluation.under_its_mesh(equation):
                    made = self._apply(step, operands, [(visit, result) for result in results])
            except UserError as error:
                raise error.about(self._located(error.failure, body, index)) from None
            bind(results, made, index)
        for observer in self.observers:
            observer.left(visit, enclosing.is_shown)
        return read(jaxpr.outvars, body.outputs, Position(visit.holder, visit.iterations))

    def _unset_values(self, body: Body, jaxpr: Any) -> set[int]:
        """Those that hold zeros in place of the results of a callback that is left out."""
        if not (unset := self._shared.space.runnable.unset):
            return set()
        pairs = list(enumerate(jaxprs.binders(jaxpr)))
        for index, equation in enumerate(jaxpr.eqns):
            pairs += zip(body.results_of(index), equation.outvars, strict=True)
        return {number for number, variable in pairs if variable in unset}

    def _located(self, failure: Failure, body: Body, index: int) -> Failure:
        """With the user's innermost line, unless it has one already."""
        program = self.program
        for frame in map(program.frames.__getitem__, program.stacks[body.stacks[index]].frames):
            if not failure.frames and not (file := program.files[frame.file]).library:
                return failure._replace(frames=(frame_at(file.path, frame.line, frame.function),))
        return failure

    # Equations

    def _apply(
        self, step: Step, operands: list[LiveValue], identities: Sequence[Hashable]
    ) -> list[LiveValue]:
        equation, calls, enclosing = step.equation, step.calls, step.enclosing
        name, is_per_shard = equation.primitive.name, enclosing.space.is_per_shard
        if not equation.outvars and enclosing.space.runnable.is_left_out(equation):
            return []
        plain = [number for number, call in enumerate(calls) if call.kind == "call"]
        has_consts = any(jaxprs.consts_of(self.bodies[call.body]) for call in calls)
        is_steppable = calls and not (is_per_shard and has_consts)
        if is_steppable and plain and evaluation.is_plain_call(equation):
            for observer in self.observers:
                observer.calling(equation, step.position, operands)
            operands[:] = [operands[operand] for operand, _ in calls[plain[0]].feeds]
            return self.enter(step, plain[0], operands, enclosing)
        # Shards can go separate ways, so among them a loop or a branch runs whole.
        if is_steppable and not is_per_shard and calls[0].kind != "unlinked":
            if name == "cond":
                return self._branch(step, operands)
            if name in ("scan", "while"):
                return loops.run(self, step, operands)
            mapped = evaluation.mapped_mesh(equation)
            if mapped and not has_consts and not self._has_refs(calls[0]):
                return self._per_shard(step, operands, mapped)
        return self._whole(step, operands, identities)

    def _branch(self, step: Step, operands: list[LiveValue]) -> list[LiveValue]:
        index = operands.pop(0)
        branch = min(max(int(index.array), 0), len(step.calls) - 1)
        outputs = self.enter(step, branch, operands, step.enclosing)
        # An operand that a branch passes on must not get the notes of a result.
        results = [LiveValue(it.array, it.aval, dict(it.notes)) for it in outputs]
        for observer in self.observers:
            observer.branched(step.position, index, results)
        return results

    def _whole(
        self, step: Step, operands: list[LiveValue], identities: Sequence[Hashable]
    ) -> list[LiveValue]:
        equation, space = step.equation, step.enclosing.space
        function, has_effects = space.function(equation), space.runnable.has_effects(equation)
        arrays = self._shared.effect_results.get(step.position) if has_effects else None
        if arrays is None:
            arrays = step.run(function, [operand.array for operand in operands])
            if has_effects and not evaluation.touches_refs(equation):
                self._shared.effect_results[step.position] = arrays
        avals = [result.aval for result in equation.outvars]
        results = list(map(self.value, arrays, avals, identities))
        refs = [operands[it] for it in jaxprs.effects_of(equation)[1]] if has_effects else []
        contents = [self.value(ref.array, ref.aval) for ref in refs]
        is_opaque = any(evaluation.is_high_level(it.aval) for it in (*operands, *results))
        application = Application(
            equation,
            step.position,
            tuple(operands),
            (*results, *contents),
            None if has_effects or is_opaque else function,
            step.enclosing.is_backward,
            space.is_per_shard,
            space.function,
        )
        for observer in self.observers:
            observer.applied(application)
        for ref, now in zip(refs, contents, strict=True):
            ref.notes = now.notes
        operands.clear()
        return results

    def _has_refs(self, call: Call) -> bool:
        return any(self.program.avals[aval].is_ref for aval in self.program.bodies[call.body].avals)

    def _per_shard(self, step: Step, operands: list[LiveValue], mapped: Any) -> list[LiveValue]:
        equation, inner = step.equation, jaxprs.opened(self.bodies[step.calls[0].body])
        shards = self._shared.shards.setdefault(
            mapped, Shards(self._shared.space.runnable, *mapped)
        )
        inputs = self._move(step, operands, shards.entering(equation, inner), inner.invars)
        outputs = self.enter(step, 0, inputs, step.enclosing._replace(space=shards))
        return self._move(step, outputs, shards.leaving(equation, inner), equation.outvars)

    def _move(
        self, step: Step, old: list[LiveValue], move: Function, variables: Sequence[Any]
    ) -> list[LiveValue]:
        arrays = step.run(move, [value.array for value in old])
        new = list(map(self.value, arrays, (variable.aval for variable in variables)))
        for observer in self.observers:
            observer.moved(old, new, move)
        old.clear()
        return new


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
