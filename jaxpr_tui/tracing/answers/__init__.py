"""One module for each kind of question."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jaxpr_tui.program.stablehlo import KIND as STABLEHLO
from jaxpr_tui.tracing.answers import stablehlo
from jaxpr_tui.tracing.kept_trace import KeptTrace

# It gets the trace and a function that reports progress, and returns the record of its kind of
# attachment. It raises `UserError` if it has no answer, and can be cancelled at any moment.
Answerer = Callable[[KeptTrace, Callable[[str], None]], Any]

ANSWERS: dict[str, Answerer] = {STABLEHLO: stablehlo.answer}
