"""The reports, by the KIND that `--report` takes."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.reports import casts, counts, flops, kept, memory
from jaxpr_tui.analysis.reports.table import Report

CAVEAT = "This describes the jaxpr, before XLA fuses anything."


class Kind(NamedTuple):
    build: Callable[[Lens], Report]
    question: str


REPORTS = {
    "memory": Kind(memory.memory, "What takes the memory, and where is the peak?"),
    "residuals": Kind(kept.residuals, "What is kept for the backward pass?"),
    "casts": Kind(casts.casts, "Where does a dtype change, and why?"),
    "consts": Kind(kept.consts, "Which arrays were captured by closure?"),
    "lines": Kind(counts.lines, "Which lines make the program so long?"),
    "primitives": Kind(counts.primitives, "Which primitives is it made of?"),
    "flops": Kind(flops.flops, "Where is the arithmetic?"),
    "dead": Kind(counts.dead, "What is computed for nothing?"),
    "ssa": Kind(counts.ssa, "Is every variable bound exactly once?"),
}
