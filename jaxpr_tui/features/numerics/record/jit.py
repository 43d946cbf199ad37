"""The attachment that holds how the compiled program differs from the stepped one."""

from __future__ import annotations

from typing import NamedTuple

from jaxpr_tui.features.numerics.record import common
from jaxpr_tui.features.numerics.record.common import OutputError, Run, Spot
from jaxpr_tui.program.model import Program
from jaxpr_tui.program.paths import Paths
from jaxpr_tui.program.redaction import Redaction

KIND = "jit"


class JitDifference(NamedTuple):
    paths: Paths
    outputs: tuple[OutputError, ...]
    spots: tuple[Spot, ...]
    run: Run
    example: str = ""  # The element of an output that differs most.


def validate(record: JitDifference, _program: Program) -> None:
    common.validate(record.paths, record.spots, record.outputs)


def shareable(record: JitDifference, redaction: Redaction, has_numbers: bool) -> JitDifference:
    return record._replace(
        outputs=common.shared_outputs(record.outputs, redaction),
        spots=tuple(common.shared_spot(it, redaction, has_numbers) for it in record.spots),
        run=common.shared_run(record.run, redaction),
        example=redaction.text(record.example) if has_numbers else "",
    )
