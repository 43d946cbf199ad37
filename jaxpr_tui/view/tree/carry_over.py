"""Moving a user's place from one trace to the corresponding equations of the next."""

from __future__ import annotations

from jaxpr_tui.analysis.diff import Diff
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.render.notation import layers
from jaxpr_tui.render.outline import Key
from jaxpr_tui.view.tree.explorer import Explorer


def carry_over(old: Explorer, new: Explorer) -> None:
    diff = Diff(Lens(old.flat, old.dead), Lens(new.flat, new.dead))
    items = {e.old: e.new for e in diff.entries if e.old is not None and e.new is not None}
    items |= {
        old.flat.equation_count + a: new.flat.equation_count + b for a, b in diff.values.items()
    }
    first_old, first_new = old.flat.first_output_item, new.flat.first_output_item
    items |= {first_old + a: first_new + b for a, b in diff.outputs.items()}

    def moved(key: Key) -> Key | None:
        return key._replace(item=items[key.item]) if key.item in items else None

    posture, cursor = old.tree.posture(), None
    if posture.cursor:
        # A cursor on a removed equation goes to the nearest row before it that is still there.
        earlier = reversed(old.outline.items[: old.outline.row_at(posture.cursor)])
        cursor = moved(posture.cursor) or next(filter(None, map(moved, map(Key, earlier))), None)
    posture = posture._replace(
        cursor=cursor,
        zooms=tuple(filter(None, map(moved, posture.zooms))),
        folds={key: is_open for was, is_open in posture.folds.items() if (key := moved(was))},
    )
    new.tree.height, new.is_arranged = old.tree.height, old.is_arranged
    new.filter = old.filter and new.find(old.filter.query)
    new.found = old.found and new.find(old.found.query)
    new.tree.assume(posture, new.outline_by(old.outline.grouping))
    new.look(old.lens.dce)
    if old.selection and (value := diff.values.get(old.selection.value)) is not None:
        new.select(value)
        new.is_unwrapping = old.is_unwrapping and bool(layers(new.flat, value))
