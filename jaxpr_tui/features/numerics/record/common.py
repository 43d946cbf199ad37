"""What the answers of this feature have in common."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from jaxpr_tui.program import paths
from jaxpr_tui.program.codec import Malformed
from jaxpr_tui.program.model import WITHHELD
from jaxpr_tui.program.paths import Paths
from jaxpr_tui.program.redaction import Redaction

_QUOTED_ERROR = re.compile(r"(it raised \w+):.*", re.DOTALL)  # Its words may be anything.

LARGEST_ERROR = 1e30


class Run(NamedTuple):
    """How the answer came about."""

    made_up: int = 0  # How many of the inputs, unless the user has asked for that.
    remarks: tuple[str, ...] = ()
    gaps: tuple[str, ...] = ()  # Why it may have missed something.
    call: int | None = None  # The script's call whose arguments it ran on.


class OutputError(NamedTuple):
    name: str
    error: float  # Relative, in the 2-norm.
    tolerance: float  # What rounding alone explains.
    is_noise: bool = False  # Whether it would be zero but for rounding, so that no error applies.

    @property
    def is_notable(self) -> bool:
        return self.error > self.tolerance and not self.is_noise


class Spot(NamedTuple):
    """An equation that has a part in a difference."""

    path: int
    role: str
    error: float | None  # Of its result. None if it has nothing to be compared with.
    why: str
    iterations: tuple[int, ...] = ()


def largest_error(outputs: Iterable[OutputError]) -> float:
    return max((it.error for it in outputs if not it.is_noise), default=0.0)


def validate(record_paths: Paths, spots: Sequence[Spot], outputs: Sequence[OutputError]) -> None:
    paths.validate(record_paths)
    paths.check_range([spot.path for spot in spots], paths.TOP, len(record_paths.parents))
    errors = [*(it.error or 0.0 for it in spots), *(it.error for it in outputs)]
    if not all(math.isfinite(error) and 0 <= error <= LARGEST_ERROR for error in errors):
        raise Malformed("an error is no number")


def shared_spot(spot: Spot, redaction: Redaction, has_numbers: bool) -> Spot:
    why = redaction.text(spot.why) if has_numbers else f"The numbers are {WITHHELD}."
    return spot._replace(why=why)


def shared_outputs(outputs: Iterable[OutputError], redaction: Redaction) -> tuple[OutputError, ...]:
    return tuple(it._replace(name=redaction.name(it.name)) for it in outputs)


def shared_run(run: Run, redaction: Redaction) -> Run:
    gaps = (_QUOTED_ERROR.sub(r"\1.", gap) for gap in run.gaps)
    return run._replace(
        remarks=tuple(map(redaction.text, run.remarks)), gaps=tuple(map(redaction.text, gaps))
    )
