"""Moving a user's place from one trace to the corresponding equations of the next."""

from __future__ import annotations

from collections.abc import Iterator

from jaxpr_tui.analysis.diff import Diff
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Item
from jaxpr_tui.program.model import column
from jaxpr_tui.render.notation import layers
from jaxpr_tui.render.outline import Key
from jaxpr_tui.view.tree.analysed import Analysed
from jaxpr_tui.view.tree.explorer import Explorer, find

_GONE = -1  # As in the columns of a diff.


class Correspondence:
    """The item of the new program for each item of the old one."""

    def __init__(self, old: Analysed, new: Analysed) -> None:
        diff = Diff(Lens(old.flat, old.dead), Lens(new.flat, new.dead))
        self._items = column([_GONE]) * old.flat.item_count
        for old_equation, new_equation in zip(diff.entries.olds, diff.entries.news, strict=True):
            if old_equation != _GONE:
                self._items[old_equation] = new_equation
        for was, now in diff.values.items():
            self._items[old.flat.item_of_value(was)] = new.flat.item_of_value(now)
        for before, after in diff.outputs.items():
            self._items[old.flat.item_of_output(before)] = new.flat.item_of_output(after)

    def item(self, item: Item) -> Item | None:
        return None if self._items[item] == _GONE else Item(self._items[item])

    def key(self, key: Key) -> Key | None:
        item = self.item(key.item)
        return None if item is None else key._replace(item=item)


def carry_over(old: Explorer, new: Explorer, moved: Correspondence) -> None:
    state = old.tree.state()
    cursor = next(filter(None, map(moved.key, _nearest(old, state.cursor))), None)
    folds = {key: is_open for was, is_open in state.folds.items() if (key := moved.key(was))}
    zooms = tuple(filter(None, map(moved.key, state.zooms)))
    new.tree.resize(old.tree.height)
    new.rearrange(state._replace(cursor=cursor, zooms=zooms, folds=folds), old.outline.grouping)
    new.set_filter(old.filter.query if old.filter else "", old.lens.dce)
    new.highlight(old.matches and find(new.lens, old.matches.query))
    item = moved.item(old.flat.item_of_value(old.selection.value)) if old.selection else None
    if item is not None and (value := new.flat.value_at(item)) is not None:
        new.select(value, old.is_unwrapping and bool(layers(new.flat, value)))
    new.prepare()


def _nearest(old: Explorer, cursor: Key | None) -> Iterator[Key]:
    """A cursor on a removed equation goes to the nearest row before it that is still there."""
    if cursor:
        yield cursor
        for row in reversed(range(old.outline.row_at(cursor))):
            yield Key(old.outline.items[row])
