"""The collectives of a compiled program, and the shardings that XLA chose."""

from __future__ import annotations

from collections.abc import Mapping

from jaxpr_tui.features.compiler.child import meshes
from jaxpr_tui.features.compiler.child.causes import Causes
from jaxpr_tui.features.compiler.record.hlo import Collective
from jaxpr_tui.features.compiler.record.making import unplaced
from jaxpr_tui.program.model import Mesh, Sharding
from jaxpr_tui.program.paths import TOP
from jaxpr_tui.xla import hlo_text, shapes
from jaxpr_tui.xla.collectives import WRITTEN, Exchange, exchanges
from jaxpr_tui.xla.linking import LinkedInstruction, LinkedModule


def collectives(
    linked: LinkedModule, mesh: Mesh | None, chosen: Mapping[int, Sharding]
) -> tuple[Collective, ...]:
    causes = Causes(linked, chosen)
    found = exchanges(linked.module, lambda loop: _trips(linked, linked.row_of[loop]))
    found.sort(key=lambda exchange: linked.row_of[exchange.instruction].number)
    return tuple(_collective(linked, causes, mesh, exchange) for exchange in found)


def _collective(
    linked: LinkedModule, causes: Causes, mesh: Mesh | None, exchange: Exchange
) -> Collective:
    row, bare = linked.row_of[exchange.instruction], unplaced(linked, exchange)
    groups, axes = meshes.groups_in(row.instruction.rest, linked.module.devices), None
    if mesh and groups is not None:
        used = meshes.axes_along(groups, mesh)
        axes = tuple(name for name, _ in mesh.axes if name in used)
    is_written = any(WRITTEN.fullmatch(linked.operation(p).primitive) for p in row.owners)
    is_move = not is_written and bare.arrays == 1 and "reduce" not in bare.kind
    paths: list[int] = []
    if is_move:
        paths = causes.reader_of_move(row)
    elif bare.arrays > 1 and not is_written:
        paths = linked.producers(row)
    is_borrowed = not paths and not row.owners
    paths = paths or linked.owners_or_near(row)
    operands: tuple[int, ...] = ()
    if paths and is_move:
        operands = causes.moved_operand(row, paths[0], axes or (), exchange.results)
        is_borrowed = is_borrowed and not operands  # Then the neighbour is what needs it.
    elif paths and is_written and bare.arrays == 1:
        operands = (0,) if len(causes.operands(paths[0])) == 1 else ()
    elif paths and bare.arrays == 1 and not is_borrowed:
        operands = causes.split_operands(paths[0], axes or ())
    return bare._replace(
        axes=axes,
        is_inserted=not is_written,
        paths=tuple(paths),
        operands=operands,
        is_borrowed=is_borrowed,
    )


def _trips(linked: LinkedModule, loop: LinkedInstruction) -> int | None:
    """By the jaxpr. The body of a `scan` that is unrolled holds several of its iterations."""
    if not loop.owners:
        return None
    operation = linked.operation(loop.owners[0])
    length = next((call.trips for call in operation.calls if call.kind == "loop"), None)
    unroll = next((it.text for it in operation.params if it.name == "unroll"), "1")
    return None if length is None or not unroll.isdigit() else length // max(int(unroll), 1)


def chosen_shardings(linked: LinkedModule, propagated: str, mesh: Mesh) -> dict[int, Sharding]:
    """By path, for equations with one result. Its instruction is the last one of that shape."""
    program, table, found = linked.program, linked.table, {}
    known: dict[tuple[str, int], Sharding | None] = {}
    for computation in hlo_text.read(propagated).computations.values():
        for instruction in computation.instructions.values():
            text = instruction.attribute(r"(sharding=\{.*)")
            arrays = shapes.arrays_in(instruction.shape)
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
