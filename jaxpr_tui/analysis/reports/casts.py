"""Conversions between dtypes, and what forced the silent ones."""

from __future__ import annotations

import re
from typing import NamedTuple

from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.reports.table import Figure, Report, grouped, row_of
from jaxpr_tui.program.text import counted

_EXPLICIT = {"astype", "asarray", "array", "convert_element_type", "_ScalarMeta.__call__"}
_RESHAPES = {"broadcast_in_dim", "reshape", "squeeze", "expand_dims"}


class _Cast(NamedTuple):
    rank: int
    note: str
    source: str
    target: str
    explicit: bool


def casts(lens: Lens) -> Report:
    flat, found = lens.flat, {}
    for equation in lens.equations():
        if flat.operation(equation).primitive == "convert_element_type" and (
            cast := _classify(flat, equation)
        ):
            found[equation] = cast
    ranked = []
    for group in grouped(found, lambda e: (flat.source(e), *found[e][2:])).values():
        group.sort(key=lambda equation: found[equation].rank)
        cast = found[group[0]]
        keys: dict[str, Figure] = {
            "from": cast.source,
            "to": cast.target,
            "explicit": cast.explicit,
            "why": cast.note,
        }
        row = row_of(lens, group, len(group), **keys)
        row.note = f"{cast.source} → {cast.target}  {cast.note}"
        ranked.append(((0, group[0]) if cast.rank == 0 else (1, -len(group)), row))
    return Report(
        "Conversions between dtypes; silent promotions in your own code come first, in order",
        [row for _, row in sorted(ranked, key=lambda pair: pair[0])],
        len(found),
        lambda number: counted(number or 0, "conversion"),
    )


def _classify(flat: Flat, equation: int) -> _Cast | None:
    operands, results = flat.operands_of(equation), flat.results_of(equation)
    if not (operands and results):
        return None
    before, after = flat.aval(operands[0]), flat.aval(results[0])
    if before.dtype == after.dtype:
        return None  # Only the weak type or the sharding changes.
    dtypes = str(before.dtype), str(after.dtype)
    stack = flat.stacks[equation]
    api = flat.provenance.stacks[stack].api
    if flat.is_backward(equation):
        return _Cast(3, "backward pass", *dtypes, False)
    if api in _EXPLICIT or api.rpartition(".")[2].lstrip("_") in _EXPLICIT:
        return _Cast(2, "explicit", *dtypes, True)
    if "f" not in dtypes[0] and re.search("divide|truediv", api):
        return _Cast(2, "true division", *dtypes, False)
    is_narrowing = "f" in dtypes[0] and (after.nbytes or 0) < (before.nbytes or 0)
    culprit = None if before.weak or is_narrowing else _culprit(flat, results[0])
    if culprit is None:
        return _Cast(4, "weak type adapts" if before.weak else "inside JAX", *dtypes, False)
    frames = flat.provenance.frames(stack)
    is_own = bool(frames) and flat.provenance.is_users(frames[0])
    aval = flat.aval(culprit)
    kind = ("weak" if aval.weak else "non-weak") + " scalar" * (aval.shape == ())
    name = f"{flat.name(culprit)}:{aval.text}"
    note = f"promoted by {kind} {name}" if aval.shape == () else f"promoted by {name}"
    return _Cast(0 if is_own else 1, note + " in a library" * (not is_own), *dtypes, False)


def _culprit(flat: Flat, value: int) -> int | None:
    """Another operand of the consumer that already has the new dtype."""
    dtype = flat.aval(value).dtype
    for _ in range(3):
        slot = next(flat.reading_slots(value), None)
        if slot is None or (consumer := flat.readers[slot]) in flat.held:
            return None
        if flat.operation(consumer).primitive not in _RESHAPES or not flat.results_of(consumer):
            operands = flat.operands_of(consumer)
            return next((a for a in operands if a != value and flat.aval(a).dtype == dtype), None)
        value = flat.results_of(consumer)[0]
    return None
