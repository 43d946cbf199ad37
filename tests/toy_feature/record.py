from typing import NamedTuple

from jaxpr_tui.program import paths
from jaxpr_tui.program.model import Column


class Tally(NamedTuple):
    paths: paths.Paths
    counts: Column  # For each path.


def validate(record, _program):
    paths.validate(record.paths)
