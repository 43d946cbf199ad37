"""A donated input whose buffer no output takes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from jaxpr_tui.analysis.checks.records import Check, Finding, calling_frame, frame_of
from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Value
from jaxpr_tui.analysis.reports.consts import first_reader
from jaxpr_tui.features.compiler.record import hlo
from jaxpr_tui.program.text import size_text


def find(lens: Lens) -> Iterator[Finding]:
    flat = lens.flat
    unused = _without_a_result(flat)
    if record := lens.attachments.get(hlo.KIND):
        unused = {flat.top.binders[it.binder]: it.why_not for it in record.donations if it.why_not}
    for value in sorted(unused, key=lambda it: -(flat.aval(it).nbytes or 0)):
        reader, name = first_reader(lens, value), flat.path(value) or flat.name(value)
        frame = calling_frame(flat.program) if reader is None else frame_of(flat, reader)
        size = size_text(flat.aval(value).nbytes)
        message = f"{name}, {size}, is donated and not reused: {unused[value]}."
        yield Finding(frame, message, [flat.item_of_value(value)])


def _without_a_result(flat: Flat) -> dict[Value, str]:
    """What is certain without a compile."""
    sizes = Counter(flat.aval(flat.outputs[output]).nbytes for output in flat.top.outputs)
    donated = (flat.top.inputs[position] for position in flat.program.donated)
    return {it: "no result has its size" for it in donated if not sizes[flat.aval(it).nbytes]}


CHECK = Check(
    "slow",
    "An input is donated, and XLA cannot reuse its buffer.",
    "The caller loses the array, and the program still allocates its results "
    "anew. Often the result "
    "has changed its dtype or its sharding on the way.",
    "Return a result of the same shape, dtype and sharding, or do not donate it.",
    wrong="""
    f = jax.jit(lambda w: (w * 2).astype(jnp.bfloat16), donate_argnums=0)
    f_args = (jnp.ones(1024),)
    """,
    right="""
    f = jax.jit(lambda w: w * 2, donate_argnums=0)
    f_args = (jnp.ones(1024),)
    """,
    find=find,
    needs=hlo.KIND,
    also_without_answer=True,
    applies=lambda lens: lens.flat.program.donated,
)
