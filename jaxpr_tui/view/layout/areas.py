"""Where the tree and the panes go. They keep still, whatever the cursor and DCE do."""

from __future__ import annotations

from typing import NamedTuple

from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.render import excerpt
from jaxpr_tui.view.panes import DETAIL, PANES, TREE
from jaxpr_tui.view.tree.explorer import Explorer
from jaxpr_tui.view.workspace import Workspace

WIDE = 100  # From here on, the other panes lie beside the tree instead of below it.
_LOWEST_PANE, _LOWEST_DETAIL = 4, 8
LOWEST_EXCERPT = 2  # Its title, and a line.
_NARROWEST_PANE = 36


class Area(NamedTuple):
    x: int
    y: int
    width: int
    height: int

    def holds(self, x: int, y: int) -> bool:
        return 0 <= x - self.x < self.width and 0 <= y - self.y < self.height


def arrange(workspace: Workspace, explorer: Explorer, body: Area) -> dict[str, Area]:
    """From left to right."""
    names, is_wide = workspace.pane_names, body.width >= WIDE
    if not names or body.height < (2 if is_wide else 3) * _LOWEST_PANE:
        return {workspace.focus: body}
    if is_wide:
        return _beside(names, body)
    if body.width < len(names) * _NARROWEST_PANE:  # Only one fits.
        fallback = DETAIL if explorer.is_unwrapping else names[0]
        shown = [fallback if workspace.focus == TREE else workspace.focus]
        return _below(shown, body, _tree_height(names, explorer, body.height))
    return _below(names, body, _tree_height(names, explorer, body.height))


def _beside(names: list[str], body: Area) -> dict[str, Area]:
    left = body.width - body.width * PANES[names[0]].share // 100
    areas, y = {TREE: body._replace(width=left)}, body.y
    for position, name in enumerate(names, 1):
        is_last = position == len(names)
        own = body.height * PANES[name].tallness // (100 * len(names))
        height = body.y + body.height - y if is_last else own
        areas[name] = Area(left, y, body.width - left, height)
        y += height
    return areas


def _tree_height(names: list[str], explorer: Explorer, height: int) -> int:
    rows = explorer.outline.size
    has_room = height - rows >= _LOWEST_DETAIL + LOWEST_EXCERPT
    if has_room and names == [DETAIL] and not explorer.is_unwrapping:
        return rows + min(height - rows - _LOWEST_DETAIL, _longest_function(explorer.flat) + 1)
    share = 65 if explorer.outline.grouping == "tree" or explorer.is_unwrapping else 78
    most = height * (share if names == [DETAIL] else 50) // 100
    if rows <= height and not PANES[names[0]].is_alone:  # One that nearly fits is shown whole.
        most = height - _LOWEST_PANE - 1
    return max(min(rows, most), _LOWEST_PANE)


def _longest_function(flat: Flat) -> int:
    """In lines, so that the excerpt below a small tree fits wherever the cursor is."""
    frames = filter(None, map(flat.provenance.frame, set(flat.stacks)))
    functions = {frame[:2]: frame for frame in frames}.values()
    return max((len(excerpt.function_lines(flat, frame)) for frame in functions), default=-1)


def _below(names: list[str], body: Area, tree_height: int) -> dict[str, Area]:
    areas, x = {TREE: body._replace(height=tree_height)}, 0
    for position, name in enumerate(names, 1):
        width = body.width - x if position == len(names) else body.width // len(names) + 1
        areas[name] = Area(x, body.y + tree_height, width, body.height - tree_height)
        x += width + 1  # A rule goes between them.
    return areas
