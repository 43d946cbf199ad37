"""Dead code elimination by JAX's rules, for a jaxpr that JAX is not there to prune.

It removes less where the text does not tell: a primitive that is not JAX's own may have an effect.
"""

from __future__ import annotations

from typing import NamedTuple

from jaxpr_tui.loading.files.jaxprs.operations import is_known
from jaxpr_tui.loading.files.jaxprs.syntax import DROPPED
from jaxpr_tui.program.model import Body, Call, Edit, Operation, Param, Program, Pruning, column
from jaxpr_tui.program.table import Table

# JAX looks inside these, and drops the operands and the results that nothing needs.
_OPENED = {
    *("jit", "pjit", "xla_call", "closed_call", "remat2", "checkpoint", "scan", "while", "cond"),
    *("shard_map", "xla_pmap", "compute_on", "custom_jvp_call", "custom_vjp_call"),
}
_KEEPING_OPERANDS = {"custom_jvp_call", "custom_vjp_call"}
_AS_PRINTED = Param(
    "(DCE)", "dropped some operands or results; the params are as they were printed"
)


class _Pruned(NamedTuple):
    number: int
    read: frozenset[int]  # Of its binders.


def pruned(program: Program, has_guesses: bool) -> Program:
    """With `has_guesses`, it is not sure which `_` is read, so that one keeps all of them."""
    pruner, top = _Pruner(program, has_guesses), len(program.bodies) - 1
    outputs = frozenset(range(len(program.bodies[top].outputs)))
    number = pruner.prune(top, outputs, None).number
    operations = tuple(pruner.operations)
    return program._replace(operations=operations, prunings=tuple(pruner.prunings), pruning=number)


class _Pruner:
    def __init__(self, program: Program, has_guesses: bool) -> None:
        self._has_guesses = has_guesses
        self.prunings: list[Pruning] = []
        self.operations = Table({it: number for number, it in enumerate(program.operations)})
        self._program = program
        self._done: dict[object, _Pruned] = {}
        self._is_opaque: list[bool] = []  # For each body, whether it may hide an effect.
        self._must_stay: dict[int, bool] = {}
        for body in program.bodies:
            self._is_opaque.append(any(list(map(self._stays, set(body.operations)))))

    def _stays(self, number: int) -> bool:
        if number not in self._must_stay:
            it = self._program.operations[number]
            acts = any(not effect.startswith("Read ") for effect in it.effects)
            is_foreign = not (is_known(it.primitive) or it.primitive in _OPENED or it.calls)
            hides = any(self._is_opaque[call.body] for call in it.calls if not call.ref_results)
            self._must_stay[number] = acts or is_foreign or hides
        return self._must_stay[number]

    def prune(self, number: int, outputs: frozenset[int], kept: frozenset[int] | None) -> _Pruned:
        """`kept` are the binders that stay though nothing reads them. None stands for all."""
        key = number, outputs, kept
        if key not in self._done:
            body = self._program.bodies[number]
            live = {body.outputs[position] for position in outputs}
            if self._has_guesses:
                dropped_values = {k for k, name in enumerate(body.names) if name == DROPPED}
                if not dropped_values.isdisjoint([*live, *body.operands]):
                    live |= dropped_values
            dead, edits = self._sweep(body, live)
            binders = range(body.binder_count)
            read = frozenset(it for it in binders if it in live)
            stay = binders if kept is None else read | kept
            dropped = tuple(it for it in binders[len(body.const_previews) :] if it not in stay)
            unused = tuple(it for it in range(len(body.outputs)) if it not in outputs)
            self._done[key] = _Pruned(len(self.prunings), read)
            self.prunings.append(Pruning(number, column(dead), dropped, unused, tuple(edits)))
        return self._done[key]

    def _sweep(self, body: Body, live: set[int]) -> tuple[list[int], list[Edit]]:
        dead, edits = [], []
        for position in reversed(range(len(body.operations))):
            number, results = body.operations[position], body.results_of(position)
            if live.isdisjoint(results) and not self._must_stay[number]:
                dead.append(position)
                continue
            operation, operands = self._program.operations[number], body.operands_of(position)
            if not operation.calls or not _is_opened(operation):
                live.update(operands)
                continue
            needed = {k for k, result in enumerate(results) if result in live}
            edit = self._edit(operation, needed, len(operands), len(results))
            edits.append(edit._replace(equation=position))
            gone = set(edit.dropped_operands)
            live.update(it for k, it in enumerate(operands) if k not in gone)
        return dead[::-1], edits[::-1]

    def _edit(self, operation: Operation, needed: set[int], operands: int, results: int) -> Edit:
        calls, nothing = operation.calls, frozenset[int]()
        while True:  # A carry that the body reads is needed, and so is whatever computes it.
            read = [self.prune(it.body, _outputs(it, needed), nothing).read for it in calls]
            pairs = list(zip(calls, read, strict=True))
            carried = {k for it, own in pairs for _, k, binder in it.carries if binder in own}
            if carried <= needed:
                break
            needed |= carried
        used: set[int] = set()
        for call, own in pairs:
            stay = own.union(binder for _, output, binder in call.carries if output in needed)
            used.update(operand for operand, binder in call.feeds if binder in stay)
        if operation.primitive in _KEEPING_OPERANDS:
            used.update(range(operands))
        prunings = []
        for call in calls:
            kept = frozenset(binder for operand, binder in call.feeds if operand in used)
            prunings.append(self.prune(call.body, _outputs(call, needed), kept).number)
        unread = tuple(sorted({operand for it in calls for operand, _ in it.feeds} - used))
        unneeded = tuple(it for it in range(results) if it not in needed)
        if (unread or unneeded) and operation.primitive not in ("jit", "cond", "remat2"):
            operation = operation._replace(params=(_AS_PRINTED, *operation.params))
        return Edit(0, self.operations[operation], unread, unneeded, tuple(prunings))


def _is_opened(operation: Operation) -> bool:
    return operation.primitive in _OPENED and operation.calls[0].kind != "unlinked"


def _outputs(call: Call, results: set[int]) -> frozenset[int]:
    if call.kind == "predicate":
        return frozenset([0])
    return frozenset(output for output, result in call.yields if result in results)
