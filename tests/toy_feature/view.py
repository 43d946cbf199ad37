from jaxpr_tui.render.spans import Span
from jaxpr_tui.view.panes.base import Pane

from .analysis import counts


class TallyPane(Pane):
    size = 0

    def fit(self, explorer, viewport):
        pass

    def draw(self, explorer, viewport):
        return [[Span(f"It ran {counts(explorer.lens).get(explorer.equation)} times.")]]
