"""The collectives of a compiled program, and the shardings that XLA chose."""

from __future__ import annotations

import re
from collections.abc import Mapping

from jaxpr_tui.features.compiler.child import meshes
from jaxpr_tui.features.compiler.child.causes import Causes
from jaxpr_tui.features.compiler.record.hlo import Collective, Sent
from jaxpr_tui.program.model import Mesh, Sharding
from jaxpr_tui.program.paths import TOP
from jaxpr_tui.xla import hlo_text
from jaxpr_tui.xla.hlo_text import COLLECTIVE
from jaxpr_tui.xla.linking import LinkedInstruction, LinkedModule

_WRITTEN = re.compile(
    r"(unreduced_)?(psum\w*|pmax|pmin|ppermute|pbroadcast|all_gather\w*|reduce_scatter)"
    r"|(ragged_)?all_to_all"
)


def collectives(
    linked: LinkedModule, mesh: Mesh | None, chosen: Mapping[int, Sharding]
) -> tuple[Collective, ...]:
    causes = Causes(linked, chosen)
    kinds = ((row, COLLECTIVE.fullmatch(row.instruction.opcode)) for row in linked.rows)
    return tuple(_collective(linked, causes, mesh, row, kind[1]) for row, kind in kinds if kind)


def _collective(
    linked: LinkedModule, causes: Causes, mesh: Mesh | None, row: LinkedInstruction, kind: str
) -> Collective:
    groups, axes = meshes.groups_in(row.instruction.rest, linked.module.devices), None
    if mesh and groups is not None:
        used = meshes.axes_along(groups, mesh)
        axes = tuple(name for name, _ in mesh.axes if name in used)
    is_start = row.instruction.opcode.endswith("-start")
    shape = _result_shape(row) if is_start else row.instruction.shape
    results = hlo_text.arrays_in(shape)
    # The results of an all-to-all are the parts of one array.
    arrays = 1 if "all-to-all" in kind else len(results)
    is_written = any(_WRITTEN.fullmatch(linked.operation(p).primitive) for p in row.owners)
    is_move = not is_written and arrays == 1 and "reduce" not in kind
    paths: list[int] = []
    if is_move:
        paths = causes.reader_of_move(row)
    elif arrays > 1 and not is_written:
        paths = causes.producers(row)
    is_borrowed = not paths and not row.owners
    paths = paths or linked.owners_or_near(row)
    operands: tuple[int, ...] = ()
    if paths and is_move:
        operands = causes.moved_operand(row, paths[0], axes or ())
        is_borrowed = is_borrowed and not operands  # Then the neighbour is what needs it.
    elif paths and is_written and arrays == 1:
        operands = (0,) if len(causes.operands(paths[0])) == 1 else ()
    elif paths and arrays == 1 and not is_borrowed:
        operands = causes.split_operands(paths[0], axes or ())
    return Collective(
        kind,
        hlo_text.size_of(shape),
        _trips(linked, row),
        axes,
        not is_written,
        tuple(paths),
        arrays,
        tuple(Sent(it.dtype, it.shape) for it in results),
        operands,
        is_borrowed,
    )


def _result_shape(start: LinkedInstruction) -> str:
    """That of an asynchronous one also holds its operands."""
    name = start.instruction.name
    ends = (each for each in start.computation.instructions.values() if name in each.operands)
    return next(
        (end.shape for end in ends if end.opcode.endswith("-done")), start.instruction.shape
    )


def _trips(linked: LinkedModule, row: LinkedInstruction) -> int | None:
    trips, around = 1, row.parent
    while around is not None:
        if around.instruction.opcode == "while":
            known = around.instruction.attribute(r'"known_trip_count":\{"n":"(\d+)"')
            calls = linked.operation(around.owners[0]).calls if around.owners else ()
            own = int(known) if known else next((c.trips for c in calls if c.kind == "loop"), None)
            if own is None:
                return None
            trips *= own
        around = around.parent
    return trips


def chosen_shardings(linked: LinkedModule, propagated: str, mesh: Mesh) -> dict[int, Sharding]:
    """By path, for equations with one result. Its instruction is the last one of that shape."""
    program, table, found = linked.program, linked.table, {}
    known: dict[tuple[str, int], Sharding | None] = {}
    for computation in hlo_text.read(propagated).computations.values():
        for instruction in computation.instructions.values():
            text = instruction.attribute(r"(sharding=\{.*)")
            arrays = hlo_text.arrays_in(instruction.shape)
            if not text or instruction.shape[0] == "(" or instruction.opcode == "parameter":
                continue
            for path in linked.named(instruction.op_name, TOP):
                body = program.bodies[table.body_of(path)]
                results = body.results_of(table.paths.positions[path])
                if [program.avals[body.avals[value]].shape for value in results] == [
                    arrays[0].shape
                ]:
                    key = text, len(arrays[0].shape)
                    if key not in known:
                        known[key] = meshes.sharding_in(*key, mesh)
                    if sharding := known[key]:
                        found[path] = sharding
    return found
