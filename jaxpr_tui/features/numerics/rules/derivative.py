"""A custom rule that disagrees with its own function."""

from __future__ import annotations

import os
from collections.abc import Iterator

from jaxpr_tui.analysis.checks.records import Check, Finding, frame_of, related_to
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.features.numerics.analysis import common, derivatives
from jaxpr_tui.features.numerics.record.derivatives import KIND, Derivatives, Mismatch
from jaxpr_tui.program.model import Frame, Program


def find(lens: Lens) -> Iterator[Finding]:
    record: Derivatives = lens.attachments[KIND]
    for it in record.mismatches:
        equation = common.equation_at(lens, record.paths, it.path)
        if it.is_zero or equation is None:
            continue
        message, frame = derivatives.message(it), _frame(lens.flat.program, it)
        if frame is None:
            message += f" The rule is at {os.path.basename(it.file)}:{it.line}."
        call = frame_of(lens.flat, equation)
        is_elsewhere = frame and call and (call.file, call.line) != (frame.file, frame.line)
        related = related_to(lens.flat, equation, "It is applied here.") if is_elsewhere else []
        yield Finding(frame or call, message, [equation], related)


def _frame(program: Program, it: Mismatch) -> Frame | None:
    """None if its file has no part in the program."""
    numbers = (number for number, file in enumerate(program.files) if file.path == it.file)
    return next((Frame(number, "", it.line, 0, it.line, 0) for number in numbers), None)


def _unsure(lens: Lens) -> str:
    return " ".join(lens.attachments[KIND].run.gaps)


CHECK = Check(
    "wrong",
    "A custom_vjp or a custom_jvp gives another derivative than its function has.",
    "Each rule of yours is tested where it is called, on the operands that it really got, against "
    "central differences in 64 bits. It lets pass a straight-through estimator, an identity that "
    "clips or reverses a gradient, and no gradient for an input that is not trained.",
    "Mend the rule. jax.test_util.check_grads tests it on inputs of your choice.",
    wrong="""
    @jax.custom_jvp
    def f(x):
        return jnp.sin(x)
    f.defjvps(lambda dx, y, x: -jnp.cos(x) * dx)
    f_args = (jnp.arange(3.0),)
    """,
    right="""
    @jax.custom_jvp
    def f(x):
        return jnp.sin(x)
    f.defjvps(lambda dx, y, x: jnp.cos(x) * dx)
    f_args = (jnp.arange(3.0),)
    """,
    find=find,
    needs=KIND,
    unsure=_unsure,
)
