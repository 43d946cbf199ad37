"""The scope that each equation is lowered in, which survives into StableHLO and HLO."""

from __future__ import annotations

import re
from collections.abc import Sequence

from jaxpr_tui.program.paths import TOP, PathTable

_TAG = re.compile(r"jaxpr_tui_(\d+)_(\d+)")

Tags = tuple[tuple[int, int], ...]  # A body and a position in it, outermost first.


def tag(body: int, position: int) -> str:
    return f"jaxpr_tui_{body}_{position}"


def tags_in(text: str) -> Tags:
    return tuple((int(body), int(position)) for body, position in _TAG.findall(text))


def paths_of(table: PathTable, contexts: Sequence[int], tags: Tags) -> list[int]:
    """A tag that leads nowhere is left over from the first caller of a shared function."""
    found: list[int] = []
    for context in contexts:
        reached = [context]
        for body, position in tags:
            inside = [
                table.child(holder, call, position)
                for holder in reached
                for call, held in enumerate(table.held_by(holder))
                if held == body
            ]
            reached = inside or reached
        found += [path for path in reached if path != TOP]
    return list(dict.fromkeys(found))
