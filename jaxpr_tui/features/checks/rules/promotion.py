"""A line that silently widens an array of floats."""

from __future__ import annotations

import re
from collections.abc import Iterator

from jaxpr_tui.analysis.checks import walking
from jaxpr_tui.analysis.checks.records import Check, Finding, frame_of
from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Equation
from jaxpr_tui.analysis.reports import casts
from jaxpr_tui.program.number_types import significant_bits
from jaxpr_tui.program.source_text import traced_line


def find(lens: Lens) -> Iterator[Finding]:
    flat = lens.flat
    if len({aval.dtype for aval in flat.program.avals if significant_bits(aval.dtype)}) < 2:
        return
    for row in filter(casts.is_own_promotion, casts.casts(lens).rows):
        source, target = str(row.fields["from"]), str(row.fields["to"])
        if not (significant_bits(source) and significant_bits(target)):
            continue  # A mask or an index that becomes a float is no news.
        found = [it for it in map(Equation, row.items) if _stays_wide(lens, it, source)]
        if found:
            message = f"An array of {source} becomes {target}, {row.fields['why']}."
            yield Finding(frame_of(flat, found[0]), message, found, count=len(found))


def _stays_wide(lens: Lens, equation: Equation, narrow: str) -> bool:
    flat = lens.flat
    is_array = any(
        flat.aval(it).shape for it in flat.operands_of(equation) if flat.aval(it).dtype == narrow
    )
    return (
        is_array and walking.matters(lens, equation) and not _is_cast_back(flat, equation, narrow)
    )


def _is_cast_back(flat: Flat, equation: Equation, narrow: str) -> bool:
    """On its own line, or by the next thing that is done with that line's result."""
    line, frame = flat.source(equation), frame_of(flat, equation)
    code = frame and traced_line(flat.program.files[frame.file], frame.end_line)
    if (
        frame
        and code
        and re.match(rb"\)*\.astype\(", code.encode(errors="replace")[frame.end_column :])
    ):
        return True  # To the wide dtype there is no equation, and that is as plainly meant.
    values, ends = walking.walked_on(
        flat, flat.results_of(equation)[0], lambda it, _: flat.source(it) == line
    )
    later = [
        it for reader, _ in ends if not flat.is_backward(reader) for it in flat.results_of(reader)
    ]
    is_narrow = [flat.aval(value).dtype == narrow for value in later]
    return any(flat.aval(it).dtype == narrow for it in values) or (bool(later) and all(is_narrow))


CHECK = Check(
    "slow",
    "A line of yours silently widens an array of floats.",
    "One f32 operand, even a NumPy scalar, makes f32 of a bf16 array and of all that is computed "
    "from it. A promotion inside one of JAX's functions or a library's is none of yours, and "
    "neither is one that is cast back at once.",
    "Use a Python float, or cast the other operand to this dtype.",
    wrong="""
    def f(x):
        return x * np.sqrt(np.float32(2))
    f_args = (jnp.ones(8, jnp.bfloat16),)
    """,
    right="""
    def f(x):
        return x * 2**0.5
    f_args = (jnp.ones(8, jnp.bfloat16),)
    """,
    find=find,
)
