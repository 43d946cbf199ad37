"""The visible rows of the tree, with its scrollbar."""

from __future__ import annotations

from jaxpr_tui.analysis.checks.checking import already_checked
from jaxpr_tui.analysis.numbers import Row
from jaxpr_tui.render import excerpt, group_columns, overlays
from jaxpr_tui.render.overlays import PEER
from jaxpr_tui.render.rows import MARKS, MATCH, MOST_GUIDES, Rows
from jaxpr_tui.render.spans import SPACE, Highlighter, Line, Span, fit, width_of
from jaxpr_tui.view.layout.areas import LOWEST_EXCERPT
from jaxpr_tui.view.panes.base import Viewport
from jaxpr_tui.view.tree.explorer import Explorer

_EDGES = 3  # The pointer, a space and the scrollbar.


class TreeWindow:
    """It keeps the rows of the last frame, so that a scroll writes only one anew."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._basis: object = None  # All that the rows depend on.
        self._written: dict[tuple[Row, bool], Line] = {}  # By row, and whether it is open.

    def fit(self, explorer: Explorer, width: int, highlight: Highlighter) -> None:
        tree, listing = explorer.tree, explorer.listing._replace(cursor=None)
        if tree.row is None:
            self.forget()
            return
        # Deep down, the outer guides are left to the breadcrumb. The rows seldom shift.
        step = MOST_GUIDES // 2
        least_depth = max(0, explorer.outline.depth(tree.row) // step - 1) * step
        basis = listing, least_depth, width, already_checked(explorer.lens) is None
        known = self._written if basis == self._basis else {}
        rows, written = Rows(listing, least_depth, highlight), {}
        for row in (tree.visible[index] for index in tree.window):
            is_open = tree.is_open(row)
            written[row, is_open] = known.get((row, is_open)) or rows.line(
                row, width - _EDGES, is_open
            )
        self._basis, self._written = basis, written

    def draw(
        self, explorer: Explorer, viewport: Viewport, has_edge: bool, has_source: bool
    ) -> list[Line]:
        """`has_edge` is for a tree with a pane on its right."""
        tree, width, matched = explorer.tree, viewport.width, explorer.matched_rows
        if tree.row is None:
            is_narrowed = explorer.lens.is_narrowed
            empty = "Nothing matches. Esc shows everything." if is_narrowed else "Empty."
            return [[Span(f" {empty}", "dim")]]
        window, edge = tree.window, Span("│", "rule") if has_edge else SPACE
        bars = _scrollbar(explorer) if len(window) < tree.size else [edge] * len(window)
        lines, peers = [], _peer_rows(explorer)
        for index, written, bar in zip(window, self._written.values(), bars, strict=True):
            row = tree.visible[index]
            pointer = PEER if row in peers else SPACE
            role = "found" if matched and matched[row] else ""
            if index == tree.cursor:
                pointer, role = Span("›", "pointer"), "cursor" if viewport.has_focus else "resting"
            lines.append([*fit([pointer, *written], width - 1, role), bar])
        below = _source_below(explorer, viewport, len(lines), has_edge) if has_source else []
        below += [[]] * (viewport.height - len(lines) - len(below))
        return lines + [[*fit(line, width - 1), edge] for line in below]


def _source_below(explorer: Explorer, viewport: Viewport, used: int, is_roomy: bool) -> list[Line]:
    """Only if the whole tree fits above it, so that it never moves."""
    start, flat = explorer.outline.size + is_roomy, explorer.flat
    room, equation = viewport.height - start, explorer.equation
    if room < LOWEST_EXCERPT or equation is None or explorer.outline.grouping != "tree":
        return []
    if (frame := flat.provenance.frame(flat.stacks[equation])) is None:
        return []
    shown = excerpt.lines(flat, frame, viewport.highlight, viewport.width - 1, room)
    return [*[[]] * (start - used), *shown]


def column_labels(explorer: Explorer, width: int) -> Line:
    labels = group_columns.labels(group_columns.fitting(explorer.lens, width - _EDGES))
    return [Span(" " * (width - _EDGES + 1 - width_of(labels))), *labels]


def _peer_rows(explorer: Explorer) -> set[Row]:
    """Of the equations that an overlay ties to the cursor's, or of the folds that hide them."""
    if (item := explorer.item) is None:
        return set()
    rows: set[Row] = set()
    for overlay in overlays.active(explorer.lens):
        for row in map(explorer.outline.row_of, overlay.peers(explorer.lens, item)):
            closed = (
                fold for fold in explorer.outline.ancestors(row) if not explorer.tree.is_open(fold)
            )
            rows.update((row, *closed))
    return rows


def _scrollbar(explorer: Explorer) -> list[Span]:
    """Each cell stands for a stretch of rows, and shows the most telling mark among them."""
    visible, window = explorer.tree.visible, explorer.tree.window
    starts = [len(visible) * cell // len(window) for cell in range(len(window) + 1)]
    edges = [*(visible[index] for index in starts[:-1]), explorer.outline.end(visible[-1])]
    marks = explorer.selection.marks if explorer.selection else b""
    kinds = [*((marks, *pair) for pair in MARKS.items()), (explorer.matched_rows, 1, MATCH)]
    cells = []
    for cell in range(len(window)):
        is_thumb = starts[cell] < window.stop and starts[cell + 1] > window.start
        bar = Span("┃", "dim") if is_thumb else Span("│", "rule")
        for rows, mark, span in kinds:
            if rows and rows.find(mark, edges[cell], edges[cell + 1]) >= 0:
                bar = span._replace(role=f"{span.role} thumb") if is_thumb else span
                break
        cells.append(bar._replace(click=("point", starts[cell])))
    return cells
