"""Which rows of an outline are visible, and the cursor among them."""

from __future__ import annotations

from bisect import bisect_left
from itertools import compress
from typing import NamedTuple

from jaxpr_tui.analysis import masks
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.masks import Mask
from jaxpr_tui.program.model import Column, column
from jaxpr_tui.render.outline import Fold, Key, Outline
from jaxpr_tui.view.scroller import Scroller

_SMALL_PROGRAM = 100
_FEW_ROWS = 30
_FEW_MEMBERS = 6


class TreeState(NamedTuple):
    """All that a user has done to a tree, in terms that outlive its outline."""

    cursor: Key | None
    offset: int
    zooms: tuple[Key, ...]
    folds: dict[Key, bool]
    all_open: bool | None


class Tree(Scroller):
    def __init__(self, outline: Outline, lens: Lens) -> None:
        super().__init__()
        self.outline, self.lens = outline, lens
        self.visible = column()
        self.zooms: list[int] = []
        self._opened: dict[Key, bool] = {}
        self._all_open: bool | None = None
        # While its row is hidden the cursor rests nearby, and returns when the row does.
        self._wanted = 0
        self._offset: int | None = 0
        self.look_through(lens)

    @property
    def size(self) -> int:
        return len(self.visible)

    @property
    def row(self) -> int | None:
        return self.visible[self.cursor] if self.visible else None

    def move_to(self, index: int) -> None:
        super().move_to(index)
        if self.visible:
            self._wanted, self._offset = self.visible[self.cursor], None

    def window(self, height: int) -> range:
        if height != self.height:
            self._offset = None
        return super().window(height)

    # What is visible

    def look_through(self, lens: Lens) -> None:
        self.lens, outline = lens, self.outline
        self._shown_count = lens.count()
        if lens.dce or lens.is_narrowed:
            shown = masks.looked_up(lens.shown, outline.items)
            for row in reversed(outline.headings):
                fold = outline.folds[row]
                if fold.kind != "body" or lens.is_narrowed:
                    shown[row] = shown.find(1, row + 1, fold.end) >= 0
        else:
            shown = bytearray(b"\1") * outline.size
        self.shown = shown
        if self._wanted < outline.size and shown[self._wanted]:
            self._open_around(self._wanted)
        self._refresh()

    def rows_of(self, items: Mask) -> Mask:
        """The rows that are shown for a set of items, folded or not."""
        rows = masks.looked_up(masks.both(items, self.lens.shown), self.outline.items)
        for row in self.outline.headings:
            rows[row] = 0
        return rows

    def is_open(self, row: int) -> bool:
        fold = self.outline.folds[row]
        chosen = self._opened.get(fold.key, self._all_open)
        return self._starts_open(row, fold) if chosen is None else chosen

    def _starts_open(self, row: int, fold: Fold) -> bool:
        lens, flat = self.lens, self.lens.flat
        if fold.kind == "list":
            is_few = lens.count(fold.contents.start, fold.contents.stop) <= _FEW_MEMBERS
            return self.outline.size <= _FEW_ROWS or (lens.is_narrowed and is_few)
        if fold.kind == "body" or flat.equation_count <= _SMALL_PROGRAM:
            return True
        if fold.kind == "holder":
            return lens.is_narrowed or 2 * len(fold.contents) > flat.equation_count
        around = self.outline.folds.get(self.outline.parents[row])
        is_alone = around is not None and around.contents == fold.contents
        is_few = lens.is_narrowed and self._shown_count <= _SMALL_PROGRAM
        if is_alone or is_few or len(fold.contents) <= 2:
            return True
        # An outline shows the parts of whatever is large, and no long run of equations.
        return fold.has_groups and 10 * len(fold.contents) > flat.equation_count

    def _visible_in(self, start: int, end: int) -> Column:
        rows, folds = self.shown[start:end], self.outline.folds
        hidden_until = start
        for row in filter(range(start, end).__contains__, folds):
            if row >= hidden_until and rows[row - start] and not self.is_open(row):
                hidden_until = folds[row].end
                rows[row + 1 - start : hidden_until - start] = bytes(hidden_until - row - 1)
        return column(compress(range(start, end), rows))

    def _refresh(self) -> None:
        if self._offset is None:
            self._offset = self.cursor - self.top
        outline = self.outline
        start, end = (
            (self.zooms[-1] + 1, outline.end(self.zooms[-1])) if self.zooms else (0, outline.size)
        )
        self.visible = self._visible_in(start, end)
        self.cursor = bisect_left(self.visible, self._wanted)
        if self.cursor and not self._is_visible(self._wanted):
            before = self.visible[self.cursor - 1]
            self.cursor -= outline.end(before) > self._wanted and not self.is_open(before)
        self.top = min(self.cursor, self.size - 1) - self._offset
        self._keep_in_view()

    def _is_visible(self, row: int) -> bool:
        index = bisect_left(self.visible, row)
        return index < self.size and self.visible[index] == row

    def _open_around(self, row: int) -> None:
        for ancestor in self.outline.ancestors(row):
            if self.zooms and ancestor == self.zooms[-1]:
                break
            if not self.is_open(ancestor):
                self._opened[self.outline.folds[ancestor].key] = True

    def reveal(self, row: int) -> None:
        """Go to a row. One that a filter hides is shown until the filter changes."""
        if not self._is_visible(row):
            around = self.outline.ancestors(row)
            self.zooms = [zoom for zoom in self.zooms if zoom in around]
            for shown in (row, *around):
                self.shown[shown] = 1
            self._open_around(row)
            self._refresh()
        self.jump_to(bisect_left(self.visible, row))

    # Folding and zooming

    def set_open(self, row: int, is_open: bool) -> None:
        fold = self.outline.folds[row]
        self._opened[fold.key] = is_open
        start, end = bisect_left(self.visible, row + 1), bisect_left(self.visible, fold.end)
        self.visible[start:end] = self._visible_in(row + 1, fold.end) if is_open else column()
        self.move_to(start - 1)

    def set_all_open(self, is_open: bool) -> None:
        self._opened, self._all_open = {}, is_open
        self._refresh()
        self.move(0)

    def toggle(self) -> None:
        """On a plain row, fold what encloses it."""
        if (row := self.row) in self.outline.folds and row is not None:
            self.set_open(row, not self.is_open(row))
        elif (parent := self._parent()) is not None:
            self.set_open(parent, False)

    def sideways(self, step: int) -> None:
        row = self.row
        if row is not None and row in self.outline.folds and self.is_open(row) != (step > 0):
            self.set_open(row, step > 0)
        elif step < 0:
            self.to_parent()
        elif row in self.outline.folds:
            self.move(1)

    def _parent(self) -> int | None:
        parent = -1 if self.row is None else self.outline.parents[self.row]
        return parent if parent >= 0 and self._is_visible(parent) else None

    def to_parent(self) -> None:
        if (parent := self._parent()) is not None:
            self.jump_to(bisect_left(self.visible, parent))

    def to_sibling(self, step: int) -> None:
        if (row := self.row) is None:
            return
        parents = self.outline.parents
        index = bisect_left(self.visible, self.outline.end(row)) if step > 0 else self.cursor - 1
        if 0 <= index < self.size:
            near = self.visible[index]
            for candidate in (near, *self.outline.ancestors(near)):
                if parents[candidate] == parents[row]:
                    self.move_to(bisect_left(self.visible, candidate))

    def zoom_in(self, row: int) -> None:
        self.zooms.append(row)
        self._refresh()
        self.move_to(0)

    def zoom_out(self) -> None:
        row = self.zooms.pop()
        self._refresh()
        self.reveal(row)

    # Carrying the state elsewhere

    def posture(self) -> TreeState:
        key = self.outline.key
        cursor = key(self._wanted) if self.outline.size else None
        offset = self.cursor - self.top if self._offset is None else self._offset
        zooms = tuple(map(key, self.zooms))
        return TreeState(cursor, offset, zooms, dict(self._opened), self._all_open)

    def assume(self, posture: TreeState, outline: Outline | None = None) -> None:
        outline = self.outline = outline or self.outline
        self._opened, self._all_open = dict(posture.folds), posture.all_open
        self._wanted = outline.row_at(posture.cursor) if posture.cursor else 0
        around = outline.ancestors(self._wanted) if posture.cursor else []
        self.zooms = [row for row in reversed(around) if outline.key(row) in posture.zooms]
        self._offset = posture.offset
        if posture.cursor:
            self._open_around(self._wanted)
        self.look_through(self.lens)
