"""All that the values add to the rows, the header and the detail pane."""

from jaxpr_tui.features.values.analysis.magnitudes import magnitudes
from jaxpr_tui.features.values.render import magnitude_columns, value_notes, value_sections
from jaxpr_tui.render.overlays import Overlay

OVERLAY = Overlay(
    lambda lens: "values",
    value_sections.section,
    value_notes.note,
    value_notes.fold_note,
    value_notes.header,
    columns=magnitude_columns.columns,
    prepare=magnitudes,
    replaces_overview=True,
)
