"""StableHLO for a traced program, with the equation behind each line."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from jaxpr_tui.features.compiler.child import stablehlo_owners
from jaxpr_tui.features.compiler.record.stablehlo import StableHlo
from jaxpr_tui.program.limits import MAX_PREVIEW_ELEMENTS
from jaxpr_tui.protocol.messages import RunOptions
from jaxpr_tui.tracing.compiling.background import awaited
from jaxpr_tui.tracing.compiling.lowering import lowered
from jaxpr_tui.tracing.kept.kept_trace import KeptTrace


def answer(
    kept: KeptTrace, _request: None, _options: RunOptions, report: Callable[[str], None]
) -> StableHlo:
    text = awaited(kept, "StableHLO", partial(_text, kept), lambda _: "Lowering", report)
    report("Linking the StableHLO to the equations")
    return stablehlo_owners.read(text, kept.program)


def _text(kept: KeptTrace) -> str:
    with kept.as_traced():
        module = lowered(kept, is_for_xla=False).compiler_ir("stablehlo")
    text: str = module.operation.get_asm(
        enable_debug_info=True, large_elements_limit=MAX_PREVIEW_ELEMENTS
    )
    return text
