"""A function that a script has JAX trace or compile again and again."""

from __future__ import annotations

from collections.abc import Iterator

from jaxpr_tui.analysis.checks.records import Check, Finding, calling_frame
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.program.limits import MAX_TRACES_PER_FUNCTION

_OFTEN = 4  # Training, evaluation and a last, short batch make three.


def find(lens: Lens) -> Iterator[Finding]:
    program = lens.flat.program
    compiles = program.usage.compiles if program.usage else ()
    if program.trace_number >= _OFTEN:
        least = "at least " if program.trace_number == MAX_TRACES_PER_FUNCTION else ""
        times, reason = f"traced {least}{program.trace_number:,} times", program.retrace
    elif len(compiles) >= _OFTEN:
        times, reason = f"compiled {len(compiles):,} times", compiles[-1].reason
    else:
        return
    yield Finding(
        calling_frame(program), f"{program.name} has been {times}. The last time, {reason}."
    )


CHECK = Check(
    "slow",
    "A script has one function traced or compiled four times or more.",
    "Each new shape, dtype, static value or function object costs a trace and a compile. "
    "The finding gives the reason for the last one.",
    "Make the jit once, pad the inputs to one shape, and pass what changes as an array.",
    wrong="""
    total = jax.jit(lambda x: x.sum())
    for length in range(1, 6):
        total(jnp.ones(length))
    """,
    right="""
    total = jax.jit(lambda x: x.sum())
    for length in range(1, 6):
        total(jnp.arange(5) < length)
    """,
    find=find,
    relies_on=("the programs of a script",),
)
