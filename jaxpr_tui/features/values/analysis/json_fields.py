"""What a run adds to the JSON. docs/formats.md states the keys."""

from __future__ import annotations

import math
from typing import Any

from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Value
from jaxpr_tui.features.values.analysis.computed import computed
from jaxpr_tui.features.values.record.values import KIND as VALUES


def of_program(lens: Lens) -> dict[str, Any]:
    fields = {"inputs_from": None, "call": lens.flat.program.call}
    if (record := lens.attachments.get(VALUES)) is None:
        return fields
    call = {"inputs_of_call": record.call} if record.call else {}
    return {**fields, "inputs_from": "made up" if record.made_up else "arguments", **call}


def of_value(lens: Lens, value: Value) -> dict[str, Any]:
    reading = computed(lens).reading(value) if VALUES in lens.attachments else None
    if reading is None:
        return {"stats": None}
    measures = {"min": reading.low, "max": reading.high, "mean": reading.mean}
    finite = {name: it if math.isfinite(it) else None for name, it in measures.items()}
    return {"stats": finite | {"nan": reading.nans, "inf": reading.infs}}
