from jaxpr_tui.render.overlays import Overlay
from jaxpr_tui.render.spans import Span

from .analysis import counts

OVERLAY = Overlay(
    lambda lens: "tally",
    section=lambda lens, item, width: [[Span(f"Applied {counts(lens).get(item)} times")]],
    note=lambda lens, item: [Span(f"ran={counts(lens).get(item)}")],
)
