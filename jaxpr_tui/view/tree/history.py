"""The places that jumps have left, to go back and forth between."""

from __future__ import annotations

from typing import Any, NamedTuple

from jaxpr_tui.analysis.numbers import Value
from jaxpr_tui.program.errors import user_error
from jaxpr_tui.render.listing import Matches
from jaxpr_tui.render.outline import Key


class Bookmark(NamedTuple):
    """Where a user was, and what they had picked there."""

    cursor: Key | None
    zooms: tuple[Key, ...]
    selected: Value | None
    slice: Matches | None
    page: Any  # The one that was open, which means nothing to the tree.


class History(NamedTuple):
    """In both, the nearest place is the last."""

    earlier: tuple[Bookmark, ...] = ()
    later: tuple[Bookmark, ...] = ()

    def left(self, place: Bookmark) -> History:
        return History((*self.earlier, place), ())

    def travelled(self, forward: bool, here: Bookmark) -> tuple[Bookmark, History]:
        if not (self.later if forward else self.earlier):
            raise user_error(f"There is no {'later' if forward else 'earlier'} place.")
        if forward:
            return self.later[-1], History((*self.earlier, here), self.later[:-1])
        return self.earlier[-1], History(self.earlier[:-1], (*self.later, here))
