"""The attachment that holds which custom rules disagree with their functions."""

from __future__ import annotations

import os
from typing import NamedTuple

from jaxpr_tui.features.numerics.record import common
from jaxpr_tui.features.numerics.record.common import Run
from jaxpr_tui.program import paths
from jaxpr_tui.program.model import Program
from jaxpr_tui.program.paths import Paths
from jaxpr_tui.program.redaction import Redaction

KIND = "derivatives"


class Mismatch(NamedTuple):
    """One input of one rule."""

    path: int  # Of the call, or of an equation that reads one of its operands.
    function: str
    input: str
    # The line of the rule that computes it. A rule that was never applied has no part in the
    # program, so this cannot be one of its frames.
    file: str
    line: int
    code: str
    of: str  # What the two numbers are the derivative of, and by what.
    expected: float | None  # None where the numbers are withheld.
    got: float | None  # Also if it is not finite.
    is_zero: bool  # Whether the rule gives this input no gradient at all, which may be meant.
    iterations: tuple[int, ...] = ()


class Derivatives(NamedTuple):
    paths: Paths
    mismatches: tuple[Mismatch, ...]
    tested: int  # Rules.
    run: Run
    meant: tuple[str, ...] = ()  # The functions whose rules differ on purpose.


def validate(record: Derivatives, _program: Program) -> None:
    paths.validate(record.paths)
    paths.check_range([it.path for it in record.mismatches], paths.TOP, len(record.paths.parents))


def shareable(record: Derivatives, redaction: Redaction, has_numbers: bool) -> Derivatives:
    def shared(it: Mismatch) -> Mismatch:
        file = redaction.text(it.file)
        it = it._replace(
            file=os.path.basename(file) if os.path.isabs(file) else file,
            function=redaction.name(it.function),
            input=redaction.name(it.input),
            of=redaction.name(it.of),
        )
        return it if has_numbers else it._replace(code="", expected=None, got=None)

    return record._replace(
        mismatches=tuple(map(shared, record.mismatches)),
        meant=tuple(map(redaction.name, record.meant)),
        run=common.shared_run(record.run, redaction),
    )
