"""Folding neighbouring groups of the same structure into one."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

from jaxpr_tui.program.model import Frame

GroupKind = Literal["pass", "function", "library", "scope", "iteration", "repeat", "line"]
_LONGEST_PERIOD = 8  # Layers often alternate between a few kinds.


@dataclass(slots=True)
class Group:
    """The equations of a body from position `start` to `end`. Some may lie in no child."""

    label: str
    kind: GroupKind
    start: int
    end: int = 0
    children: list[Group] = field(default_factory=list)
    frame: Frame | None = None  # Of a line.
    iteration: int = 0  # Its number, if it is one.
    is_within_a_line: bool = False  # Whether it is a part of what one line of the user's does.

    @property
    def only_child(self) -> Group | None:
        """If that is all of it."""
        child = self.children[0] if len(self.children) == 1 else None
        return child if child and (child.start, child.end) == (self.start, self.end) else None


@lru_cache(maxsize=4096)
def stem(label: str) -> str:
    """`layers[3]` and `Block_3` without their numbers."""
    return re.sub(r"\[\d+\]$|[_.\- ]?\d+$", "", label)


def tidied(siblings: list[Group], primitives: Sequence[int]) -> list[Group]:
    """With repeats folded, and without the iteration of a loop that has only one."""
    result: list[Group] = []
    for run in _namesakes(siblings):
        if len(run) == 1:
            result += run[0].children if run[0].kind == "iteration" else run
            continue
        structures = [primitives[group.start : group.end] for group in run]
        start = 0
        while start < len(run):
            end = _end_of_repeat(structures, start)
            result.append(_repeat(run[start:end]) if end - start > 1 else _named(run[start]))
            start = end
    return result


def _namesakes(siblings: list[Group]) -> Iterator[list[Group]]:
    """Runs of groups that touch, and are of one loop or have one name but for a number."""

    def name(group: Group) -> tuple[str, str]:
        return group.kind, stem(group.label) if group.kind == "scope" else group.label

    run: list[Group] = []
    for group in siblings:
        if run and (run[-1].end != group.start or name(run[-1]) != name(group)):
            yield run
            run = []
        run.append(group)
    if run:
        yield run


def _end_of_repeat(structures: list[Sequence[int]], start: int) -> int:
    """That of the longest stretch from `start` in which a pattern comes at least twice."""
    best = start + 1
    for period in range(1, _LONGEST_PERIOD + 1):
        end = start + period
        while end < len(structures) and structures[end] == structures[end - period]:
            end += 1
        if end >= start + 2 * period:
            best = max(best, end)
        if best == len(structures):
            break
    return best


def _named(group: Group) -> Group:
    """An iteration gets its number, unless it is all one scope that has a number of its own."""
    if group.kind != "iteration":
        return group
    if (only := group.only_child) and only.kind == "scope" and stem(only.label) != only.label:
        return only
    group.label = f"iteration {group.iteration:,}"
    return group


def _repeat(run: list[Group]) -> Group:
    label = run[0].label
    named = [it.only_child if it.kind == "iteration" else it for it in run]
    if all(it and it.kind in ("function", "library", "scope") for it in named):
        names = {stem(it.label) if it.kind == "scope" else it.label for it in named if it}
        label = names.pop() if len(names) == 1 else label
    repeat = Group(f"{label} ×{len(run):,}".lstrip(), "repeat", run[0].start, run[-1].end)
    repeat.children = list(map(_named, run))
    repeat.is_within_a_line = all(it.is_within_a_line for it in run)
    return repeat


def join_only_children(groups: list[Group]) -> None:
    """A group with one child becomes one row with it, such as `forward › loss`."""
    pending = list(groups)
    while pending:
        group = pending.pop()
        while (only := group.only_child) and not (group.frame and only.kind in ("line", "repeat")):
            group.label = " › ".join(filter(None, [group.label, only.label]))
            group.children = only.children
            if only.kind in ("line", "repeat"):
                group.kind, group.frame = only.kind, only.frame
        pending += group.children
