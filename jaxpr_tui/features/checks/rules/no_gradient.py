"""A differentiated input whose gradient is zero, whatever its values."""

from __future__ import annotations

from collections.abc import Iterator

from jaxpr_tui.analysis.checks import walking
from jaxpr_tui.analysis.checks.records import Check, Finding, frame_of
from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.reports import gradients
from jaxpr_tui.analysis.reports.table import ReportRow, grouped
from jaxpr_tui.program.model import Frame
from jaxpr_tui.program.text import counted

_NEVER_READ = "Read it in the loss, or leave it out of what is differentiated."


def find(lens: Lens) -> Iterator[Finding]:
    flat, report = lens.flat, gradients.gradients(lens)
    is_all = len(report.rows) == report.fields["differentiated"]
    rows = [row for row in report.rows if is_all or not _is_frozen(flat, row)]
    for first, *others in grouped(
        rows, lambda row: (row.source, str(row.fields["primitive"]))
    ).values():
        like = f", like {counted(len(others), 'other input')}" if others else ""
        equation = flat.equation_at(first.items[0]) if first.source else None
        yield Finding(
            _start_of_loss(flat) if equation is None else frame_of(flat, equation),
            f"{first.note}{like}, so its gradient is always zero.",
            [row.items[0] for row in (first, *others)],
            remedy="" if first.fields["primitive"] else _NEVER_READ,
            count=1 + len(others),
        )


def _is_frozen(flat: Flat, row: ReportRow) -> bool:
    """JAX's own functions stop gradients too, which nobody has asked for."""
    cut = flat.equation_at(row.items[0])
    if cut is None or row.fields["primitive"] != "stop_gradient":
        return False
    return "stop_gradient" in walking.function_called(flat, cut)


def _start_of_loss(flat: Flat) -> Frame | None:
    """The line that returns what is differentiated, at which the backward pass begins."""
    first = next((it for it in flat.all_equations if flat.is_backward(it)), None)
    return None if first is None else frame_of(flat, first)


def unsure(lens: Lens) -> str:
    return "" if gradients.is_recorded(lens.flat) else "What is differentiated was not recorded."


CHECK = Check(
    "wrong",
    "A differentiated input has a gradient that is zero, whatever its values.",
    "It is cut off by a rounding, a comparison or a cast to an integer, or "
    "the loss never reads it. "
    "One behind your own stop_gradient is frozen on purpose, unless every input is.",
    "Use a smooth function or a straight-through estimator, or freeze it with stop_gradient.",
    wrong="""
    def loss(params):
        return (params["w"] * jnp.round(params["gate"])).sum()
    f, f_args = jax.grad(loss), ({"w": jnp.ones(3), "gate": jnp.ones(3)},)
    """,
    right="""
    def loss(params):
        return (params["w"] * jax.nn.sigmoid(params["gate"])).sum()
    f, f_args = jax.grad(loss), ({"w": jnp.ones(3), "gate": jnp.ones(3)},)
    """,
    find=find,
    unsure=unsure,
    relies_on=("gradients",),
)
