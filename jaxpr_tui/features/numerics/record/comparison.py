"""The attachment that holds where the numbers of a program part from those of an earlier one."""

from __future__ import annotations

import os
from typing import NamedTuple

from jaxpr_tui.features.numerics.record import common
from jaxpr_tui.features.numerics.record.common import OutputError, Run, Spot
from jaxpr_tui.program.model import Program
from jaxpr_tui.program.paths import Paths
from jaxpr_tui.program.redaction import Redaction

KIND = "numbers"
MOST_ROUNDS = 6


class Window(NamedTuple):
    """Iterations of a long loop among which the two programs part."""

    outer: tuple[int, ...]  # Of the loops around it.
    start: int
    stop: int


class ComparisonRequest(NamedTuple):
    directory: str = ""  # Where OLD leaves what NEW is compared with.
    is_old: bool = False
    rtol: float | None = None
    windows: tuple[Window, ...] = ()  # One for each round before this one.


class Parting(NamedTuple):
    spot: Spot
    old_source: str | None = None  # Of its counterpart.
    old_code: str = ""


class Comparison(NamedTuple):
    paths: Paths
    outputs: tuple[OutputError, ...] = ()
    partings: tuple[Parting, ...] = ()
    run: Run = Run()
    inputs: tuple[str, ...] = ()  # How the inputs of the two sides differ.
    why: str = ""  # What can be seen in the outputs themselves.
    window: Window | None = None  # Where another round would have to look.

    @property
    def agrees(self) -> bool:
        return not (self.partings or any(output.is_notable for output in self.outputs))


def next_round(request: ComparisonRequest, record: Comparison) -> ComparisonRequest | None:
    if record.window is None:
        return None
    return request._replace(windows=(*request.windows, record.window))


def validate(record: Comparison, _program: Program) -> None:
    common.validate(record.paths, [it.spot for it in record.partings], record.outputs)


def shareable(record: Comparison, redaction: Redaction, has_numbers: bool) -> Comparison:
    def shared(it: Parting) -> Parting:
        source = it.old_source and redaction.text(it.old_source)
        return Parting(
            common.shared_spot(it.spot, redaction, has_numbers),
            os.path.basename(source) if source and os.path.isabs(source) else source,
            it.old_code if has_numbers else "",
        )

    return record._replace(
        outputs=common.shared_outputs(record.outputs, redaction),
        partings=tuple(map(shared, record.partings)),
        run=common.shared_run(record.run, redaction),
        inputs=tuple(map(redaction.text, record.inputs)),
        why=redaction.text(record.why) if has_numbers else "",
    )
