"""The attachment that holds the measured time of each kernel."""

from __future__ import annotations

from typing import NamedTuple

from jaxpr_tui.program import paths
from jaxpr_tui.program.codec import Malformed
from jaxpr_tui.program.model import Program
from jaxpr_tui.program.paths import Paths

KIND = "time"


class Kernel(NamedTuple):
    name: str
    paths: tuple[int, ...]  # Of its equations, the main one first.
    nanoseconds: tuple[int, ...]  # In each call that was profiled, as a mean over the devices.
    is_callback: bool = False
    is_borrowed: bool = False  # Whether it names no equation, and has that of a neighbour.
    collective: str = ""  # Its kind, if it is one.
    copied: int = 0  # For a loop that is one kernel, the bytes that each iteration copies.
    is_unmatched: bool = False  # Whether it is an event that no instruction accounts for.


class Timing(NamedTuple):
    paths: Paths
    kernels: tuple[Kernel, ...]
    walls: tuple[int, ...]  # Nanoseconds of each call without the profiler.
    profiled_walls: tuple[int, ...]
    covered: tuple[int, ...]  # Of each profiled call, the time in which any kernel ran.
    backend: str
    made_up: int  # How many of the inputs.
    remarks: tuple[str, ...] = ()
    devices: int = 1
    call: int | None = None  # The script's call whose arguments it ran on.
    # Only of a profile from a file. That is one call, from its first kernel to its last, and
    # `walls` has the time in which a device was busy.
    in_collectives: int | None = None


def validate(record: Timing, _program: Program) -> None:
    paths.validate(record.paths)
    named = [path for kernel in record.kernels for path in kernel.paths]
    paths.check_range(named, 0, len(record.paths.parents))
    series = [record.profiled_walls, record.covered, *(k.nanoseconds for k in record.kernels)]
    if len(set(map(len, series))) > 1 or not (record.walls and record.covered):
        raise Malformed("the measurements differ in number")
    for times in (*series, record.walls, [record.in_collectives or 0]):
        paths.check_range(times, 0, 1 << 62)
