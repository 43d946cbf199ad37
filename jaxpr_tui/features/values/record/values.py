"""The attachment that holds what a run computed: statistics of each value, and where NaNs began."""

from __future__ import annotations

import struct
import typing
from typing import NamedTuple

from jaxpr_tui.program import paths
from jaxpr_tui.program.codec import Malformed
from jaxpr_tui.program.model import Column, Program, column
from jaxpr_tui.program.paths import Address, Paths

KIND = "values"
NONE = -1  # In place of a reading or an origin.
BINS = 16
HISTOGRAM_SAMPLE = 1 << 12  # A larger array's histogram is of evenly spaced elements.
HAS_NAN, HAS_INF, ALL_ZERO = 1, 2, 4


class ValuesRequest(NamedTuple):
    iterations: tuple[tuple[Address, int], ...] = ()  # Of the loops for which the user chose one.
    checks_compiled: bool = False  # Whether to run it compiled too, if stepping finds no NaN.


class Reading(NamedTuple):
    """One array, summed up. Without finite elements, `low`, `high` and `mean` are NaN."""

    low: float
    high: float
    mean: float
    size: int
    nans: int
    infs: int
    zeros: int
    histogram: bytes  # For each bin between `low` and `high`, a height from 0 to 8.

    @property
    def flags(self) -> int:
        flags = HAS_NAN if self.nans else 0
        if self.infs:
            flags |= HAS_INF
        if self.zeros == self.size > 0:
            flags |= ALL_ZERO
        return flags


READING = struct.Struct(f"<dddqqqq{BINS}s")
RMS = struct.Struct("<d")
_NO_NUMBERS = column()
_READING_INTS = READING.size // 4


class Origin(NamedTuple):
    """Where a NaN or an infinity was made, or came in."""

    kind: typing.Literal["nan", "inf"]
    path: int  # Of its equation. For a const or an input, of the equation that holds the body.
    trips: tuple[int, ...]  # Of the loops around it, outermost first, counting from 0.
    why: str
    reaches_output: bool
    causes: tuple[int, ...] = ()  # The origins of the infinities that took part.
    binder: tuple[int, int] | None = None  # For a const or an input: the call, and its position.
    is_constant: bool = False  # Whether the program spells it out, and does not compute it.
    is_unmasked: bool = False  # Whether the backward pass multiplied it by a zero that masks it.
    is_presumed: bool = False  # Whether its blame was kept over trips that ran compiled.
    wrapped_at: int = NONE  # The path of an equation whose integer wrapped, and took part in it.
    wrap: str = ""  # What happened there.


class Loop(NamedTuple):
    """`sizes` has the largest magnitude of each carry in each stretch of `stride` trips."""

    path: int
    trips: int
    shown: int
    stride: int
    sizes: tuple[tuple[str, ...], ...]  # Text, since JSON has no NaN.


class Values(NamedTuple):
    """Each loop is there on one trip, so a body has at most one reading of each of its values."""

    paths: Paths
    # The bodies that were stepped through, each by its holder's path and its call.
    holders: Column
    calls: Column
    value_readings: Column  # For their values, end to end.
    # What there is of each reading.
    packed: Column
    flags: Column
    blamed: Column  # The origin that is most to blame for its NaNs, or else for its infinities.
    preview_starts: Column
    previews: str  # The elements of the tiny arrays.
    origins: tuple[Origin, ...]  # In the order in which they arose.
    loops: tuple[Loop, ...]
    backend: str
    seed: int
    made_up: int  # How many of the inputs.
    # The outputs in which only the compiled program has a NaN. None if it has not been run.
    # The binders count on from the last output, for the Refs among them.
    compiled_nans: tuple[int, ...] | None = None
    remarks: tuple[str, ...] = ()  # What became of its effects.
    unread: tuple[str, ...] = ()  # The types of the outputs that could not be looked into.
    call: int | None = None  # The script's call whose arguments it ran on.
    call_gave_nan: bool = False  # Whether that call did, when the script made it.
    was_seeded: bool = False  # Whether the user has asked for the made-up inputs.
    has_numbers: bool = True  # False in a file that is to hold no element: only counts are left.
    rms: Column = _NO_NUMBERS  # Of each reading, as `RMS` packs it. It may be empty.

    def reading(self, number: int) -> Reading:
        data = self.packed[number * _READING_INTS : (number + 1) * _READING_INTS]
        return Reading(*READING.unpack(data))

    def rms_of(self, number: int) -> float | None:
        data = self.rms[2 * number : 2 * number + 2]
        return abs(RMS.unpack(data)[0]) if data else None

    def preview(self, number: int) -> str:
        return self.previews[self.preview_starts[number] : self.preview_starts[number + 1]]


def remarks(record: Values) -> tuple[str, ...]:
    return record.remarks


def validate(record: Values, program: Program) -> None:
    paths.validate(record.paths)
    count, origins, path_count = len(record.flags), len(record.origins), len(record.paths.parents)
    lengths = len(record.packed), len(record.blamed), len(record.preview_starts)
    if lengths != (count * _READING_INTS, count, count + 1):
        raise Malformed("the columns of the values differ in length")
    if len(record.holders) != len(record.calls) or len(record.rms) not in (0, 2 * count):
        raise Malformed("the columns of the values differ in length")
    top = program.bodies[-1]
    binders = len(top.const_previews) + len(top.input_names)
    for numbers, lowest, end in (
        (record.value_readings, NONE, count),
        (record.blamed, NONE, origins),
        (record.flags, 0, 8),
        ([*record.holders, *(origin.path for origin in record.origins)], paths.TOP, path_count),
        ([origin.wrapped_at for origin in record.origins], NONE, path_count),
        ([loop.path for loop in record.loops], 0, path_count),
        ([cause for origin in record.origins for cause in origin.causes], 0, origins),
        (record.compiled_nans or (), 0, len(top.outputs) + binders),
    ):
        paths.check_range(numbers, lowest, end)
    for loop in record.loops:
        if not 0 <= loop.shown < max(loop.trips, 1) or len(set(map(len, loop.sizes))) > 1:
            raise Malformed("a loop's trips are out of order")
    try:
        for loop in record.loops:
            for sizes in loop.sizes:
                list(map(float, sizes))
    except ValueError:
        raise Malformed("a carry's size is no number") from None
