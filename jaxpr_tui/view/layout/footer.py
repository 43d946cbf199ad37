"""The last line: the prompt, or the keys that matter now."""

from __future__ import annotations

from jaxpr_tui.render.spans import Click, Line, Span, fit, width_of
from jaxpr_tui.view.input.hints import Offer, offers
from jaxpr_tui.view.session import Session


def draw(session: Session, width: int, shows_keys: bool) -> Line:
    workspace = session.workspace
    if workspace.prompt:
        return fit(workspace.prompt.line(width), width, "band")
    right: Line = []
    if workspace.count:
        right = [Span(f" {workspace.count} ", "keycap")]
    elif shows_keys and workspace.last_key:
        right = [Span(" {}  {} ".format(*workspace.last_key), "keycap")]
    optional, lasting = offers(session)
    last = [span for offer in lasting for span in _drawn(offer)]
    line: Line = []
    room = width - width_of(last + right)
    for drawn in map(_drawn, optional):
        room -= width_of(drawn)
        if room >= 0:
            line += drawn
    return fit([*fit(line + last, width - width_of(right)), *right], width, "band")


def _drawn(offer: Offer) -> Line:
    click: Click | None = ("key", offer.click) if offer.click else None
    return [Span(f" {offer.keys}", "key", click), Span(f" {offer.label} ", "", click)]
