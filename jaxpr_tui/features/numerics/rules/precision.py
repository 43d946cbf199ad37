"""An output of which rounding has left hardly a digit."""

from __future__ import annotations

from collections.abc import Iterator

from jaxpr_tui.analysis.checks.records import Check, Finding, frame_of, related_to
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.features.numerics.analysis import common
from jaxpr_tui.features.numerics.record.precision import FOR_CHECK, MADE, Precision


def find(lens: Lens) -> Iterator[Finding]:
    flat, record = lens.flat, lens.attachments[FOR_CHECK]
    assert isinstance(record, Precision)
    for number, output in enumerate(record.outputs):
        own = [cause for cause in record.causes if cause.output == number and cause.is_decisive]
        equations = [common.equation_at(lens, record.paths, cause.spot.path) for cause in own]
        if not own or equations[0] is None or (frame := frame_of(flat, equations[0])) is None:
            continue
        if not flat.provenance.is_users(frame):
            continue
        related = [
            it
            for cause, equation in list(zip(own, equations, strict=True))[1:2]
            for it in related_to(flat, equation, _WORDS[cause.spot.role == MADE])
            if (it.frame.file, it.frame.line) != (frame.file, frame.line)
        ]
        error = common.error_text(output.error)
        message = f"{own[0].spot.why} Against 64 bits, {output.name} has an error of {error}."
        yield Finding(frame, message, [equations[0]], related)


_WORDS = ("This amplifies the error.", "This makes the error.")

CHECK = Check(
    "wrong",
    "Rounding leaves an output with hardly one digit that is right.",
    "The program runs beside a copy of it in 64 bits. An output is reported if its relative error "
    "is 0.3 or more, and one line makes or amplifies most of that. It lets pass an output that is "
    "zero but for rounding, a comparison that falls otherwise, and a chaotic loop. "
    "--report precision shows smaller errors too.",
    "Compute this in a wider dtype, or in a form that does not subtract large terms.",
    wrong="""
    def f(x):
        return (x * x).mean() - x.mean() ** 2
    f_args = (jnp.linspace(9999.0, 10001.0, 50),)
    """,
    right="""
    def f(x):
        return ((x - x.mean()) ** 2).mean()
    f_args = (jnp.linspace(9999.0, 10001.0, 50),)
    """,
    find=find,
    needs=FOR_CHECK,
    unsure=lambda lens: " ".join(lens.attachments[FOR_CHECK].run.gaps),
    yields_to=("lossy-cast", "lost-update", "rounded-constant", "nan"),
)
