"""The attachment that holds what XLA made of a program: its HLO, buffers and collectives."""

from __future__ import annotations

import operator
import typing
from typing import NamedTuple

from jaxpr_tui.program import paths
from jaxpr_tui.program.codec import Malformed
from jaxpr_tui.program.model import Column, Program, Sharding
from jaxpr_tui.program.paths import Paths
from jaxpr_tui.xla.linking import KERNEL, PLUMBING

KIND = "hlo"
NONE = -1


class Buffer(NamedTuple):
    """Bytes on each device that are live at the peak."""

    role: typing.Literal["argument", "output", "temporary"]
    size: int
    path: int = NONE  # Of the equation that it is charged to.
    binder: int = NONE  # For an argument, its position among the top level's consts and inputs.
    is_reused: bool = False  # Whether an output takes its place.
    is_borrowed: bool = False  # Whether XLA names no equation for it, and `path` is a neighbour.
    is_at_peak: bool = True  # Otherwise it is a gap in the heap, which it fills at another moment.


class Memory(NamedTuple):
    """The figures of `memory_analysis()`, and the buffers that make them up."""

    arguments: int
    outputs: int
    temporaries: int
    aliased: int
    buffers: tuple[Buffer, ...]
    on_host: int = 0  # What it has offloaded, which is no part of the total.
    is_estimate: bool = False  # Whether they are ours, for a file without a buffer assignment.

    @property
    def total(self) -> int:
        return self.arguments + self.outputs + self.temporaries - self.aliased


class Sent(NamedTuple):
    """A result of a collective, on one device."""

    dtype: str  # In XLA's words.
    shape: tuple[int, ...]

    @property
    def text(self) -> str:
        return f"{self.dtype}[{','.join(map(str, self.shape))}]"


class Collective(NamedTuple):
    kind: str
    size: int  # Of its results on one device, for one trip.
    trips: int | None  # Of all the loops around it.
    axes: tuple[str, ...] | None  # None if its groups are not those of any axes of the mesh.
    is_inserted: bool
    paths: tuple[int, ...]  # The one with the largest operand comes first.
    arrays: int = 1  # XLA combines several into one.
    results: tuple[Sent, ...] = ()
    operands: tuple[int, ...] = ()  # Of the first equation: those that force it, if that is known.
    is_borrowed: bool = False  # Whether XLA names no equation for it, so that it has a neighbour's.
    least_trips: int = 1  # Where `trips` is None: with each loop of unknown length counted once.


class Donation(NamedTuple):
    binder: int
    size: int
    why_not: str = ""  # Empty if it was reused.


class OnGpu(NamedTuple):
    """What else is known of a compile for a described GPU."""

    kernels: str  # The choice for products that takes more memory. Empty without any product.
    other_total: int  # Bytes with the other choice.
    replaced: tuple[str, ...]  # The calls that need a driver, and were compiled as empty ones.


class Hlo(NamedTuple):
    """A *row* is an instruction. Those of its fusion, loop or branches follow it directly."""

    text: str  # XLA's own, without the metadata.
    paths: Paths
    lines: Column  # Of each row, in `text`.
    parents: Column
    kinds: Column
    # Row `n` comes from `owners[owner_starts[n]:owner_starts[n + 1]]`, the main one first.
    owner_starts: Column
    owners: Column
    backend: str
    devices: int
    memory: Memory | None  # None if the backend does not tell.
    collectives: tuple[Collective, ...]
    donations: tuple[Donation, ...]
    # The result of the equation `sharded[k]` lies as `shardings[sharded_as[k]]` says.
    sharded: Column
    sharded_as: Column
    shardings: tuple[Sharding, ...]
    remarks: tuple[str, ...] = ()
    not_understood: tuple[str, ...] = ()  # Sentences. Each may keep a total too low.
    on_gpu: OnGpu | None = None
    is_unoptimized: bool = False  # Of a file, which may be from before XLA's passes.


def validate(record: Hlo, program: Program) -> None:
    paths.validate(record.paths)
    rows, starts, path_count = len(record.lines), record.owner_starts, len(record.paths.parents)
    lengths = len(record.parents), len(record.kinds), len(starts) - 1, len(record.sharded)
    if lengths != (rows, rows, rows, len(record.sharded_as)):
        raise Malformed("the columns of the HLO differ in length")
    is_ordered = all(map(operator.le, starts, starts[1:]))
    if (starts[0], starts[-1]) != (0, len(record.owners)) or not is_ordered:
        raise Malformed("offsets are out of order")
    if not all(NONE <= parent < row for row, parent in enumerate(record.parents)):
        raise Malformed("dangling or cyclic instruction reference")
    buffers, binders = (
        record.memory.buffers if record.memory else (),
        program.bodies[-1].binder_count,
    )
    for numbers, lowest, end in (
        (record.lines, 0, record.text.count("\n") + 1),
        (record.kinds, KERNEL, PLUMBING + 1),
        (record.owners, 0, path_count),
        (record.sharded, 0, path_count),
        (record.sharded_as, 0, len(record.shardings)),
        ([path for each in record.collectives for path in each.paths], 0, path_count),
        ([buffer.path for buffer in buffers], NONE, path_count),
        ([buffer.binder for buffer in buffers], NONE, binders),
        ([donation.binder for donation in record.donations], 0, binders),
    ):
        paths.check_range(numbers, lowest, end)
