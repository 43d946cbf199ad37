"""Why a guard cannot go by what a run says of the values."""

from __future__ import annotations

from jaxpr_tui.analysis.doubts import Doubt, of_watching
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.features.values.analysis.computed import computed
from jaxpr_tui.features.values.record import values
from jaxpr_tui.program.model import Coverage


def of_run(lens: Lens, coverage: Coverage, may_make_up: bool) -> list[Doubt]:
    """For whatever is said of the values of a run."""
    program, record = lens.flat.program, lens.attachments[values.KIND]
    doubts = []
    if record.made_up and not may_make_up:
        cause = f"{program.name} ran on made-up inputs."
        step = (
            "Give real arrays in place of the types. On the command line, --seed 0 accepts these."
        )
        doubts.append(Doubt(cause, step))
    # A script that was stopped at a call is asked about that call alone.
    if record.call is not None and program.call is None and not record.call_gave_nan:
        is_only_call = program.usage is not None and program.usage.calls == 1
        if coverage.checked_calls is not None or not is_only_call:
            doubts += of_watching(coverage)
    return doubts


def of_query(lens: Lens) -> list[Doubt]:
    """A query sees each loop on one trip, and nothing inside a body that runs whole."""
    found, flat = computed(lens), lens.flat
    step = "--report nans follows a NaN through those."
    if any(loop.trips > 1 for loop in found.loops.values()):
        return [Doubt("The values inside a loop are those of one iteration.", step, True)]
    sites = (it for it in flat.sites if it.call and it.call.kind not in ("combiner", "aside"))
    if any(found.fate(site) == "whole" for site in sites):
        return [Doubt("A body ran whole, so the values inside it are not known.", step, True)]
    return []
