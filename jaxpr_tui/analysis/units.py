"""The units that a number may be typed with, in a query or a bound."""

from __future__ import annotations

from decimal import Decimal
from typing import NamedTuple

from jaxpr_tui.extension.declarations import Measure


class Unit(NamedTuple):
    factor: Decimal | int
    measure: Measure | None  # None for a bare prefix, which fits any.


_PREFIXES = {"": 1} | {prefix: 1000**power for power, prefix in enumerate("kmgtpe", 1)}
UNITS = {
    **{prefix: Unit(factor, None) for prefix, factor in _PREFIXES.items()},
    **{f"{prefix}b": Unit(factor, "bytes") for prefix, factor in _PREFIXES.items()},
    **{f"{prefix}ib": Unit(1024**power, "bytes") for power, prefix in enumerate("kmgtpe", 1)},
    **{f"{prefix}flop": Unit(factor, "FLOPs") for prefix, factor in _PREFIXES.items()},
    **{f"{prefix}flops": Unit(factor, "FLOPs") for prefix, factor in _PREFIXES.items()},
    **{f"{prefix}s": Unit(Decimal(1000) ** -n, "seconds") for n, prefix in enumerate(["", *"mun"])},
}
