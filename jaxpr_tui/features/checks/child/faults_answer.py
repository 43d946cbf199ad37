"""Running a program with the watches of all checks, and keeping the faults that do harm."""

from __future__ import annotations

from collections.abc import Callable

from jaxpr_tui.analysis.checks import walking
from jaxpr_tui.analysis.checks.checking import all_checks
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.features.checks.child.harm import WatchedRun
from jaxpr_tui.features.checks.child.watching import Watched
from jaxpr_tui.features.checks.record import faults
from jaxpr_tui.features.checks.record.faults import Endless, Fault, Faults
from jaxpr_tui.program import attachments
from jaxpr_tui.program.paths import PathTable, address_of
from jaxpr_tui.protocol.messages import RunOptions
from jaxpr_tui.tracing.interpreter.endless import EndlessLoop
from jaxpr_tui.tracing.jax_compat import jaxprs
from jaxpr_tui.tracing.kept.kept_trace import KeptTrace

_MISSED = "A part of it ran whole or compiled on a mesh, where it cannot be looked into."
_UNJUDGED = "Too many lines have a fault that may be masked to try each of them."
_CUT_SHORT = "The run was given up at a loop that never ends."


def answer(
    kept: KeptTrace, _request: None, options: RunOptions, report: Callable[[str], None]
) -> Faults:
    lens, table = Lens.of(kept.program), PathTable(kept.program)
    checks = {name: check for name, check in all_checks().items() if check.needs == faults.KIND}
    watched = [
        Watched(name, watch)
        for name, check in checks.items()
        for watch in (check.rule(lens) if check.rule else ())
    ]
    if not watched and not walking.equations_of(lens.flat, ["while"]):
        return Faults(table.paths, ())
    run = WatchedRun(kept, options, lens, watched, report)
    try:
        harmful, unjudged = run.harmful()
    except EndlessLoop as error:
        stuck = _endless(kept, lens, table, error)
        earlier = _earlier(kept, table)
        return Faults(table.paths, earlier, stuck, tuple((name, _CUT_SHORT) for name in checks))
    found = [
        Fault(
            it.check,
            table.of(lens.flat.place_of(it.watch.equation)),
            *(it.example, it.elements, it.out_of, it.total, it.iterations),
            call=kept.call.number if kept.call else None,
        )
        for it in harmful
    ]
    unsure = {it.check: _MISSED for it in watched if it.was_missed}
    unsure |= {it.check: _UNJUDGED for it in unjudged}
    first = {(it.check, it.path): it for it in (*found, *_earlier(kept, table))}
    return Faults(table.paths, tuple(first.values()), None, tuple(unsure.items()))


def _earlier(kept: KeptTrace, table: PathTable) -> tuple[Fault, ...]:
    """Those of an earlier call of the script's."""
    if (known := kept.answers.get(faults.KIND)) is None or known.error:
        return ()
    record: Faults = attachments.unpack(known)
    return tuple(
        it._replace(path=table.of(address_of(record.paths, it.path))) for it in record.faults
    )


def _endless(kept: KeptTrace, lens: Lens, table: PathTable, error: EndlessLoop) -> Endless:
    """What ran may be a copy of the equation, which still has the same source."""
    flat, loops = lens.flat, []
    for loop in walking.equations_of(flat, ["while"]):
        equation = jaxprs.opened(kept.bodies()[flat.site_of(loop).body_number]).eqns[
            flat.local(loop)
        ]
        if equation.source_info is error.equation.source_info:
            loops.append(loop)
    loop = max(loops, key=lambda it: lens.dead.live[it])
    return Endless(table.of(flat.place_of(loop)), error.iteration, not lens.dead.live[loop])
