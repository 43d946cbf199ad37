"""The record for a profile that was read from a file, all of which counts as one call."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from jaxpr_tui.features.timing.record.kernels import Charging
from jaxpr_tui.features.timing.record.timing import Kernel, Timing
from jaxpr_tui.program.errors import user_error
from jaxpr_tui.xla import profile
from jaxpr_tui.xla.profile import Activity
from jaxpr_tui.xla.read_modules import FromFile


def record(found: FromFile) -> Timing | None:
    if found.program.read_from != "profile":
        return None
    devices = len({it.device for read, _ in found.modules for it in read.activities})
    if not devices:
        raise user_error("This module did not run while the profile was taken.")
    kernels: list[Kernel] = []
    busy: list[Activity] = []
    exchanging: list[Activity] = []
    for read, linked in found.modules:
        charging = Charging(linked, is_of_events=read.is_of_events)
        counted = charging.counted(read.activities)
        kernels += charging.kernels([counted], devices)
        busy += counted
        exchanging += charging.collectives(counted)
    span = max(it.end for it in busy) - min(it.start for it in busy)
    covered = _mean_cover(busy, devices)
    return Timing(
        linked.table.paths,
        tuple(kernels),
        walls=(covered,),
        profiled_walls=(span,),
        covered=(covered,),
        backend=read.backend,
        made_up=0,
        devices=devices,
        in_collectives=_mean_cover(exchanging, devices),
    )


def _mean_cover(activities: Iterable[Activity], devices: int) -> int:
    by_device = defaultdict(list)
    for activity in activities:
        by_device[activity.device].append(activity)
    return sum(map(profile.covered, by_device.values())) // devices
