"""The attachment that holds how far a run is from one in 64 bits, and why."""

from __future__ import annotations

from typing import NamedTuple

from jaxpr_tui.features.numerics.record import common
from jaxpr_tui.features.numerics.record.common import OutputError, Run, Spot
from jaxpr_tui.program import paths
from jaxpr_tui.program.codec import Malformed
from jaxpr_tui.program.model import Column, Program
from jaxpr_tui.program.paths import Paths
from jaxpr_tui.program.redaction import Redaction

KIND, FOR_CHECK = "precision", "losses"
MADE, AMPLIFIED = "made", "amplified"
RUINED = 0.3  # An output with this error has not one digit that is right.
EXACT = 999  # In place of tenths of digits.


class Cause(NamedTuple):
    spot: Spot
    output: int  # The one in whose error it has the largest share.
    share: float
    equations: int = 1  # How many on its line have a part.
    # Whether it is one step that ruins the output, and not a coin that fell otherwise, or chaos.
    is_decisive: bool = False


class Precision(NamedTuple):
    paths: Paths
    outputs: tuple[OutputError, ...]
    causes: tuple[Cause, ...]  # The most telling first.
    # The equations that were stepped through, and the tenths of digits that each had left at worst.
    measured: Column
    digits: Column
    run: Run


def validate(record: Precision, _program: Program) -> None:
    common.validate(record.paths, [cause.spot for cause in record.causes], record.outputs)
    paths.check_range([cause.output for cause in record.causes], 0, len(record.outputs))
    paths.check_range(record.measured, 0, len(record.paths.parents))
    if len(record.measured) != len(record.digits):
        raise Malformed("the columns of the digits differ in length")
    if not all(0 <= cause.share <= 1 for cause in record.causes):
        raise Malformed("a share is no fraction")


def shareable(record: Precision, redaction: Redaction, has_numbers: bool) -> Precision:
    causes = (
        it._replace(spot=common.shared_spot(it.spot, redaction, has_numbers))
        for it in record.causes
    )
    return record._replace(
        outputs=common.shared_outputs(record.outputs, redaction),
        causes=tuple(causes),
        run=common.shared_run(record.run, redaction),
    )
