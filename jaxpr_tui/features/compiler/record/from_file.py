"""The record for HLO that was read from a file, where there is no jaxpr and no mesh."""

from __future__ import annotations

import re

from jaxpr_tui.features.compiler.record import buffers, making
from jaxpr_tui.features.compiler.record.hlo import NONE, Collective, Donation, Hlo, Memory
from jaxpr_tui.program.errors import user_error
from jaxpr_tui.xla import collectives, estimate, hlo_text
from jaxpr_tui.xla.collectives import Exchange
from jaxpr_tui.xla.linking import LinkedModule
from jaxpr_tui.xla.read_modules import FromFile

_NAMED_AXES = re.compile(r"replica_groups=mesh\[[^{]*\{([^}]*)\}")


def record(found: FromFile) -> Hlo:
    (read, linked), *others = found.modules
    if others:
        raise user_error("Each module of a profile has its own HLO and buffers: choose one.")
    if read.is_of_events:
        raise user_error("This profile holds only its events, and not the HLO of their module.")
    if found.program.failure or not read.module.entry.root:
        raise user_error("The text is not whole, so its buffers and collectives are not known.")
    figures = read.assignment or estimate.estimated(read.module, read.backend)
    exchanges = collectives.exchanges(read.module)
    exchanges.sort(key=lambda exchange: linked.row_of[exchange.instruction].number)
    made = making.instructions(linked, read.backend)
    return made._replace(
        devices=max(made.devices, len({it.device for it in read.activities})),
        memory=Memory(
            *figures[:4],
            buffers.live(linked, figures.live, read.backend),
            figures.on_host,
            figures.is_estimate,
        ),
        collectives=tuple(_collective(linked, exchange) for exchange in exchanges),
        donations=_donations(linked),
        is_unoptimized=not read.module.is_scheduled,
    )


def _collective(linked: LinkedModule, exchange: Exchange) -> Collective:
    row, bare = linked.row_of[exchange.instruction], making.unplaced(linked, exchange)
    is_written = bool(collectives.WRITTEN.fullmatch(row.instruction.op_name.rpartition("/")[2]))
    paths = linked.producers(row) if bare.arrays > 1 and not is_written else []
    named = _NAMED_AXES.search(row.instruction.rest)
    axes = tuple(re.findall(r"'([^']*)'", named[1])) if named else ()
    return bare._replace(
        axes=None if any(re.fullmatch(r"axis_\d+", it) for it in axes) else axes or None,
        is_inserted=not is_written,
        paths=tuple(paths or linked.owners_or_near(row)),
        is_borrowed=not (paths or row.owners),
    )


def _donations(linked: LinkedModule) -> tuple[Donation, ...]:
    module = linked.module
    why = "XLA has paired no result with it" if module.is_scheduled else "XLA has yet to pair it"
    reasons = dict.fromkeys(hlo_text.donors(module), why)
    reasons |= dict.fromkeys(hlo_text.aliases(module).values(), "")
    return tuple(
        Donation(binder, buffers.stored_size(instruction), reasons[number])
        for number, (binder, instruction) in sorted(buffers.parameters(linked).items())
        if number in reasons and binder != NONE
    )
