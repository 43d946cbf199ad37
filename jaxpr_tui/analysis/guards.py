"""A bound on a figure, as `--max` takes it."""

from __future__ import annotations

import re
from decimal import Decimal
from typing import NamedTuple

from jaxpr_tui.analysis.units import UNITS
from jaxpr_tui.extension.declarations import Measure
from jaxpr_tui.program.errors import usage_error

_EXAMPLES = {"count": "0", "bytes": "16GiB", "FLOPs": "2TFLOP", "seconds": "50ms", "error": "1e-3"}
_DIGITS = r"[0-9]{1,3}(?:[,_][0-9]{3}){1,9}|[0-9]{1,30}"
_BOUND = re.compile(
    rf"([-+]?(?:(?:{_DIGITS})(?:\.[0-9]{{0,30}})?|\.[0-9]{{1,30}})(?:e[-+]?[0-9]{{1,2}})?)\s*([a-z]*)"
)


class Bound(NamedTuple):
    text: str  # As it was typed.
    number: Decimal  # In the unit of the JSON.
    measure: Measure | None  # None if it has no unit.

    def check_measure(self, measure: Measure, what: str) -> None:
        has_prefix = not self.measure and self.text[-1].isalpha()
        if self.measure not in (None, measure) or (has_prefix and measure in ("seconds", "error")):
            total = {"count": "a count", "error": "a relative error"}.get(measure, f"in {measure}")
            message = f"--max {self.text} does not fit {what}, whose total is {total}."
            raise usage_error(message, f"Write it as in --max {_EXAMPLES[measure]}.")


def parse_bound(text: str) -> Bound:
    found = _BOUND.fullmatch(re.sub("[µμ]", "u", text.strip().lower()))
    if not found or found[2] not in UNITS:
        raise usage_error(
            f"Cannot read --max {text.strip()}.", "Write a number, as in 0, 16GiB, 2TFLOP or 50ms."
        )
    factor, measure = UNITS[found[2]]
    return Bound(text.strip(), Decimal(re.sub("[,_]", "", found[1])) * factor, measure)
