"""Bounds on what is opened. docs/limits.md states them."""

from __future__ import annotations

from collections.abc import Sequence

from jaxpr_tui.program.errors import user_error
from jaxpr_tui.program.model import Body, Operation

MAX_EQUATIONS = 5_000_000
MAX_CALL_SITES = 250_000
MAX_OPERANDS = 30_000_000
MAX_SNAPSHOT_BYTES = 1 << 30
MAX_FILE_BYTES = 1 << 30
MAX_PRINTED_NESTING = 150
MAX_SOURCE_BYTES = 64 << 20
MAX_JOINED_FRAMES = 200
MAX_PREVIEW_ELEMENTS = 16
MAX_PROGRAMS = 200
MAX_TRACES_PER_FUNCTION = 20
MAX_LOG_LINES = 10_000
MAX_PARAM_TEXT = 2000
MAX_CACHE_ENTRIES = 100
MAX_CACHE_BYTES = 128 << 20
MAX_CACHED_EQUATIONS = 200_000
MAX_TRACING_SLIDES = 3
MAX_PAGE_EQUATIONS = 100_000
MAX_PAGE_ENTRIES = 2000
SMALL_PROGRAM = 100  # Equations. Up to here it opens unfolded, and without an overview.


def expanded_size(bodies: Sequence[Body], operations: Sequence[Operation]) -> tuple[int, int, int]:
    """Equations, call sites, and values with operands, once every call site has its own body."""
    holders = {i: operation.calls for i, operation in enumerate(operations) if operation.calls}
    sizes: list[tuple[int, int, int]] = []
    for body in bodies:
        equations, sites = len(body.operations), 0
        operands = len(body.avals) + len(body.operands) + len(body.results) + len(body.outputs)
        for operation in filter(holders.__contains__, body.operations):
            for call in holders[operation]:
                equations += sizes[call.body][0]
                sites += sizes[call.body][1] + 1
                operands += sizes[call.body][2] + len(call.feeds) + len(call.yields)
        sizes.append((equations, sites, operands))
    return sizes[-1]


def check_expansion(bodies: Sequence[Body], operations: Sequence[Operation]) -> None:
    equations, sites, operands = expanded_size(bodies, operations)
    if equations > MAX_EQUATIONS or sites > MAX_CALL_SITES or operands > MAX_OPERANDS:
        raise user_error(
            f"This program expands to {_figure(equations)} equations at {_figure(sites)} call "
            f"sites, with {_figure(operands)} values and operands. The limits are "
            f"{MAX_EQUATIONS:,}, {MAX_CALL_SITES:,} and {MAX_OPERANDS:,}.",
            "Open one of its inner functions, or the same model with fewer layers.",
        )


def _figure(number: int) -> str:
    return f"{number:,}" if number < 10**30 else f"about 2^{number.bit_length() - 1}"
