"""Measured time, by the numbers of the expanded program."""

from __future__ import annotations

from statistics import median
from typing import NamedTuple

from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Equation, Item
from jaxpr_tui.features.timing.record import timing
from jaxpr_tui.features.timing.record.timing import Kernel, Timing


def timed(lens: Lens) -> Timed:
    return lens.index(timing.KIND, Timed)


class TimedKernel(NamedTuple):
    kernel: Kernel
    equations: list[Equation]  # The main one first.
    nanoseconds: int  # The median over the calls.
    first: int  # The lowest and the highest of its equations.
    last: int


class Timed:
    """A share is of the time of all kernels, since kernels can run side by side."""

    def __init__(self, flat: Flat, record: Timing) -> None:
        self.record, equations = record, flat.equations_at(*record.paths)
        self.kernels: list[TimedKernel] = []
        self.kernels_of: dict[Equation, list[TimedKernel]] = {}
        for kernel in record.kernels:
            own = [e for path in kernel.paths if (e := equations[path]) is not None]
            ends = min(own, default=-1), max(own, default=-1)
            self.kernels.append(TimedKernel(kernel, own, round(median(kernel.nanoseconds)), *ends))
            for equation in own:
                self.kernels_of.setdefault(equation, []).append(self.kernels[-1])
        self.total = sum(kernel.nanoseconds for kernel in self.kernels) or 1

    def share(self, start: int, end: int) -> tuple[float, float]:
        """Of the kernels that lie wholly in a range of equations, and of all that reach into it."""
        if end == start + 1:
            near = self.kernels_of.get(Equation(Item(start)), [])
        else:
            near = [k for k in self.kernels if k.first < end and k.last >= start]
            near = [k for k in near if any(start <= equation < end for equation in k.equations)]
        inside = sum(k.nanoseconds for k in near if start <= k.first and k.last < end)
        return inside / self.total, sum(k.nanoseconds for k in near) / self.total
