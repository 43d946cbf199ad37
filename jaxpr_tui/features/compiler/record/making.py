"""The parts of the record that follow from linked HLO alone, whether compiled here or read."""

from __future__ import annotations

from jaxpr_tui.features.compiler.record.hlo import NONE, Collective, Hlo, Sent
from jaxpr_tui.program.model import column
from jaxpr_tui.xla import collectives, shapes
from jaxpr_tui.xla.collectives import Exchange
from jaxpr_tui.xla.linking import LinkedModule


def instructions(linked: LinkedModule, backend: str) -> Hlo:
    """Without buffers, collectives and shardings."""
    starts, owners = column([0]), column()
    for row in linked.rows:
        owners.extend(row.owners)
        starts.append(len(owners))
    return Hlo(
        text="\n".join(linked.module.lines),
        paths=linked.table.paths,
        lines=column(row.instruction.line for row in linked.rows),
        parents=column(row.parent.number if row.parent else NONE for row in linked.rows),
        kinds=column(row.kind for row in linked.rows),
        owner_starts=starts,
        owners=owners,
        backend=backend,
        devices=linked.module.devices,
        memory=None,
        collectives=(),
        donations=(),
        sharded=column(),
        sharded_as=column(),
        shardings=(),
        not_understood=collectives.not_understood(linked.module),
    )


def unplaced(linked: LinkedModule, exchange: Exchange) -> Collective:
    """What is sent, without the axes and the equations."""
    results, size = exchange.results, sum(array.size for array in exchange.results)
    parts = linked.parts_of(linked.row_of[exchange.instruction])
    if len(results) == 1 < len(parts) and exchange.kind == "all-reduce":
        joined = tuple(it for part in parts for it in shapes.arrays_in(part.instruction.shape))
        results = joined if sum(array.size for array in joined) == size else results
    # The results of an all-to-all are the parts of one array.
    arrays = 1 if "all-to-all" in exchange.kind else len(results)
    sent = tuple(Sent(it.dtype, it.shape) for it in results)
    return Collective(
        exchange.kind,
        size,
        exchange.times,
        axes=None,
        is_inserted=True,
        paths=(),
        arrays=arrays,
        results=sent,
        least_trips=exchange.least_times,
    )
