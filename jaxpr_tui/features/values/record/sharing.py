"""What is left of a run's values in a file that is saved or shared."""

from __future__ import annotations

import math

from jaxpr_tui.features.values.record.values import READING, Values
from jaxpr_tui.program.model import WITHHELD, column
from jaxpr_tui.program.redaction import Redaction


def shareable(record: Values, redaction: Redaction, has_numbers: bool) -> Values:
    origins = tuple(it._replace(why=redaction.name(it.why)) for it in record.origins)
    record = record._replace(origins=origins)
    return record if has_numbers else _counts_alone(record)


def _counts_alone(record: Values) -> Values:
    """The least and the greatest element are elements too."""
    readings = (record.reading(number) for number in range(len(record.flags)))
    bare = (
        it._replace(low=math.nan, high=math.nan, mean=math.nan, histogram=b"") for it in readings
    )
    packed, why = column(), f"its operands are {WITHHELD}"
    packed.frombytes(b"".join(READING.pack(*reading) for reading in bare))
    return record._replace(
        packed=packed,
        preview_starts=column([0]) * len(record.preview_starts),
        previews="",
        origins=tuple(it._replace(why=why, wrap=it.wrap and why) for it in record.origins),
        loops=tuple(loop._replace(sizes=()) for loop in record.loops),
        has_numbers=False,
        rms=column(),
    )
