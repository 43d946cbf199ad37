"""Checks that every reference in a program from a file leads somewhere, and never in a circle."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence

from jaxpr_tui.program.codec import Malformed
from jaxpr_tui.program.limits import check_expansion
from jaxpr_tui.program.model import Body, Call, Program, Pruning, Sharding

_MAX_NUMBER = 1 << 256  # Far above any size, and small enough to format as a float.


def validate(program: Program) -> None:
    _check(bool(program.bodies and program.stacks and program.scopes), "a table is empty")
    _within((literal.aval for literal in program.literals), len(program.avals), "aval")
    _within((frame.file for frame in program.frames), len(program.files), "file")
    _within((n for frame in program.frames for n in frame[2:]), 1 << 31, "source position")
    _within((rounding.frame for rounding in program.roundings), len(program.frames), "frame")
    _within((f for stack in program.stacks for f in stack.frames), len(program.frames), "frame")
    for aval in program.avals:
        sizes = (aval.nbytes, *(aval.shape or ()))
        _within((size for size in sizes if isinstance(size, int)), _MAX_NUMBER, "size")
    _check(len(program.turn_parents) == len(program.turn_lines), "columns differ in length")
    for turn, parent in enumerate(program.turn_parents):
        _check(0 <= parent < max(turn, 1), "dangling or cyclic turn reference")
    for index, body in enumerate(program.bodies):
        _validate_columns(program, body)
        _validate_equations(program, body, index)
    for index, pruning in enumerate(program.prunings):
        _validate_pruning(program, pruning, index)
    if program.pruning is not None:
        _within([program.pruning], len(program.prunings), "pruning")
        _check(program.prunings[program.pruning].body == len(program.bodies) - 1, "wrong pruning")
    inputs = len(program.bodies[-1].input_names)
    _check(len(program.input_notes) in (0, inputs), "input notes do not match the inputs")
    _check(len(program.input_placements) in (0, inputs), "placements do not match the inputs")
    for sharding in {*program.input_placements, *(aval.placement for aval in program.avals)}:
        if sharding is not None:
            _validate_sharding(sharding)
    _within(program.donated, inputs, "input")
    _within([program.shards], _MAX_NUMBER, "size")
    _within((operation.flops or 0 for operation in program.operations), _MAX_NUMBER, "size")
    for suspect in program.suspects:
        _within([suspect.body], len(program.bodies), "body")
        body = program.bodies[suspect.body]
        counts = {
            "equation": len(body.operations),
            "binder": body.binder_count,
            "output": len(body.outputs),
        }
        _within([suspect.position], counts[suspect.kind], suspect.kind)
    if lowering := program.lowering:
        lines = lowering.text.count("\n") + 1 if lowering.text else 0
        _check(len(lowering.bodies) == len(lowering.equations) == lines, "StableHLO lines differ")
        for holder, equation in set(zip(lowering.bodies, lowering.equations, strict=True)):
            if holder != -1:
                _within([holder], len(program.bodies), "body")
                _within([equation], len(program.bodies[holder].operations), "equation")
    check_expansion(program.bodies, program.operations)


def _check(holds: bool, fault: str) -> None:
    if not holds:
        raise Malformed(fault)


def _within(references: Iterable[int], size: int, what: str, lowest: int = 0) -> None:
    items = references if isinstance(references, Sequence) else list(references)
    _check(not items or (min(items) >= lowest and max(items) < size), f"dangling {what} reference")


def _validate_sharding(sharding: Sharding) -> None:
    mesh_axes = sharding.mesh.axes if sharding.mesh else ()
    _within((size for _, size in mesh_axes), _MAX_NUMBER, "size")
    _check(not sharding.has_stray_axis, "a sharding names an axis that its mesh lacks")


def _validate_columns(program: Program, body: Body) -> None:
    values, equations = len(body.names), len(body.operations)
    _check(
        len(body.avals) == len(body.tracers) == values >= body.binder_count
        and len(body.stacks) == len(body.scopes) == equations
        and len(body.output_names) == len(body.outputs)
        and len(body.python_names) in (0, values)
        and len(body.turns) in (0, equations)
        and len(body.const_names) in (0, len(body.const_previews))
        and len(body.const_contents) in (0, len(body.const_previews))
        and len(body.const_digests) in (0, len(body.const_previews)),
        "columns differ in length",
    )
    for starts, items in ((body.operand_starts, body.operands), (body.result_starts, body.results)):
        _check(
            len(starts) == equations + 1
            and (starts[0], starts[-1]) == (0, len(items))
            and all(map(operator.le, starts, starts[1:])),
            "offsets are out of order",
        )
    _within(body.avals, len(program.avals), "aval")
    _within(body.tracers, len(program.tracer_stacks), "tracer")
    _within(body.operations, len(program.operations), "operation")
    _within(body.stacks, len(program.stacks), "stack")
    _within(body.scopes, len(program.scopes), "scope")
    _within(body.python_names, len(program.python_names), "name")
    _within(body.turns, len(program.turn_lines), "turn")
    _within((*body.differentiated, *body.without_gradient, *body.cuts), values, "value")
    _within([value for pair in body.gradients for value in pair], values, "value")
    _within(body.results, values, "value")
    _within(body.operands + body.outputs, values, "value", lowest=-len(program.literals))


def _arity(body: Body, equation: int) -> tuple[int, int]:
    operands, results = body.operand_starts, body.result_starts
    return operands[equation + 1] - operands[equation], results[equation + 1] - results[equation]


def _validate_equations(program: Program, body: Body, index: int) -> None:
    for equation, number in enumerate(body.operations):
        operation = program.operations[number]
        if not (operation.calls or operation.writes or operation.contraction):
            continue
        operands, results = _arity(body, equation)
        _within(operation.writes, operands, "operand")
        if operation.contraction:
            _within([operation.contraction[0]], operands, "operand")
            _check(results > 0, "a product has no result")
        for call in operation.calls:
            _check(0 <= call.body < index, "dangling or cyclic body reference")
        for call in operation.calls:
            _validate_call(program, call, operation.calls, operands, results)


def _validate_call(
    program: Program, call: Call, siblings: Sequence[Call], operands: int, results: int
) -> None:
    body = program.bodies[call.body]
    binders = body.binder_count
    for pairs, left, right in (
        (call.feeds, operands, binders),
        (call.yields, len(body.outputs), results),
        (call.ref_results, binders, results),
    ):
        _within((pair[0] for pair in pairs), left, "link")
        _within((pair[1] for pair in pairs), right, "link")
    for sibling, output, binder in call.carries:
        _within([sibling], len(siblings), "carry")
        _within([output], len(program.bodies[siblings[sibling].body].outputs), "carry")
        _within([binder], binders, "carry")
    _within([call.trips or 0, call.shards or 0], _MAX_NUMBER, "size")
    _check(len(call.roles) in (0, binders), "roles do not match the binders")
    _check(call.kind != "branch" or operands > 0, "a branch has no index")


def _validate_pruning(program: Program, pruning: Pruning, index: int) -> None:
    _within([pruning.body], len(program.bodies), "body")
    body = program.bodies[pruning.body]
    _within(pruning.dead, len(body.operations), "equation")
    _within(pruning.dropped_binders, body.binder_count, "binder")
    _within(pruning.dropped_outputs, len(body.outputs), "output")
    for edit in pruning.edits:
        _within([edit.equation], len(body.operations), "equation")
        _within([edit.operation], len(program.operations), "operation")
        operands, results = _arity(body, edit.equation)
        _within(edit.dropped_operands, operands, "operand")
        _within(edit.dropped_results, results, "result")
        calls = program.operations[body.operations[edit.equation]].calls
        _check(len(edit.prunings) == len(calls), "prunings do not match the calls")
        for call, inner in zip(calls, edit.prunings, strict=True):
            if inner is not None:
                _check(0 <= inner < index, "dangling or cyclic pruning reference")
                _check(program.prunings[inner].body == call.body, "wrong pruning")
