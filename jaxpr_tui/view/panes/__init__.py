"""The panes beside the tree, in the order in which they are laid out."""

from __future__ import annotations

from collections.abc import Mapping

from jaxpr_tui.extension.declarations import PaneKind
from jaxpr_tui.extension.installed import Extended
from jaxpr_tui.view.panes.overview import OverviewPane
from jaxpr_tui.view.panes.source import SourcePane

TREE, DETAIL = "tree", "detail"
_OWN = {
    "source": PaneKind(SourcePane, "source", "c", "Show or hide the source and its call stack", 44),
    DETAIL: PaneKind(
        OverviewPane, "detail", "i", "Show or hide the detail pane", 34, takes_clicks=False
    ),
}
PANES: Mapping[str, PaneKind] = Extended(_OWN, lambda feature: feature.panes)
