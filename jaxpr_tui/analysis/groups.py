"""The groups that a body's equations fall into, by call stack or by name scope.

A group is a run of neighbours, so that regrouping never changes the order of the equations.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby, islice, repeat
from operator import countOf
from typing import Literal, NamedTuple

from jaxpr_tui.analysis.chunks import paced
from jaxpr_tui.analysis.group_paths import (
    GroupName,
    GroupPaths,
    LoopLines,
    Path,
    Surroundings,
    scope_steps,
)
from jaxpr_tui.analysis.repeats import Group, tidied
from jaxpr_tui.program.limits import SMALL_PROGRAM
from jaxpr_tui.program.model import Body, Program
from jaxpr_tui.program.table import Table

Grouping = Literal["nesting", "call stack", "scope"]
GROUPINGS: tuple[Grouping, ...] = ("nesting", "call stack", "scope")

_FEWEST_LOOSE = 3
_FORWARD, _BACKWARD = GroupName("forward", "pass"), GroupName("backward", "pass")


class _Run(NamedTuple):
    path: Path
    turns: tuple[int, ...]  # Outermost first, for the steps' `level`. Empty if they are unknown.
    length: int


class _Stretch(NamedTuple):
    """A run whose path is still to be found."""

    chain: int
    scope: int
    turns: tuple[int, ...]
    length: int


class _Open(NamedTuple):
    step: GroupName
    turn: int
    group: Group


def groups_of(program: Program, body: Body, grouping: Grouping) -> list[Group]:
    """The outermost ones, in order."""
    if grouping == "nesting":
        return []
    root = Group("", "pass", 0)
    opened, position = [_Open(_FORWARD, 0, root)], 0
    primitives = _primitives(program, body)

    def close(depth: int) -> None:
        while len(opened) > depth:
            group = opened.pop().group
            group.end, group.children = position, tidied(group.children, primitives)

    for path, turns, length in _runs(program, body, grouping):
        steps = [(step, turns[step.level] if step.level >= 0 else 0) for step in path]
        kept = 0
        while kept < min(len(steps), len(opened) - 1) and opened[kept + 1][:2] == steps[kept]:
            kept += 1
        close(kept + 1)
        for step, turn in steps[kept:]:
            group = Group(step.label, step.kind, position)
            opened[-1].group.children.append(group)
            opened.append(_Open(step, turn, group))
        position += length
    close(0)
    if len(body.operations) > SMALL_PROGRAM:
        _gather_loose(program, body, root)
    return root.children


def _gather_loose(program: Program, body: Body, root: Group) -> None:
    """Equations between groups would crowd them off the screen, so they get groups of their own."""
    pending = [root]
    while pending:
        group = pending.pop()
        pending += group.children
        if not group.children or group.kind == "repeat":
            continue
        starts = [group.start, *(child.end for child in group.children)]
        ends = [*(child.start for child in group.children), group.end]
        loose = [
            Group(_lines(program, body.stacks[start:end]), "lines", start, end)
            for start, end in zip(starts, ends, strict=True)
            if end - start >= _FEWEST_LOOSE
        ]
        if loose:
            group.children = sorted([*group.children, *loose], key=lambda child: child.start)


def _lines(program: Program, stacks: Iterable[int]) -> str:
    own: set[tuple[int, int]] = set()
    for stack in set(stacks):
        frames = (program.frames[number] for number in program.stacks[stack].frames)
        users = (frame for frame in frames if not program.files[frame.file].library)
        own.update((frame.file, frame.line) for frame in islice(users, 1))
    if len({file for file, _ in own}) != 1:
        return "other equations"
    (file, first), last = min(own), max(own)[1]
    lines = f"{first}–{last}" if first < last else first
    return f"{os.path.basename(program.files[file].path)}:{lines}"


def _primitives(program: Program, body: Body) -> list[int]:
    """A number for each equation, which is equal where they have the same structure."""
    numbers: Table[tuple[str, ...]] = Table()
    of_operation = [
        numbers[operation.primitive, *(call.label for call in operation.calls)]
        for operation in program.operations
    ]
    return list(map(of_operation.__getitem__, paced(body.operations)))


def _runs(program: Program, body: Body, grouping: Grouping) -> Iterator[_Run]:
    backward = bytes(scope.backward for scope in program.scopes)
    last_backward = bytes(map(backward.__getitem__, paced(body.scopes))).rfind(1)
    runs = _by_scope(program, body) if grouping == "scope" else _by_call(program, body)
    start = 0
    which: Path = (_FORWARD,)
    for run in runs:
        scope = program.scopes[body.scopes[start]]
        if start > last_backward:
            which = ()
        elif scope.backward or scope.is_forward:
            which = (_BACKWARD if scope.backward else _FORWARD,)
        elif which == (_BACKWARD,) and body.stacks[start]:  # JAX's own zeros have no stack.
            which = ()  # Such as an optimiser's step, before the next forward pass.
        yield run._replace(path=which + run.path)
        start += run.length


def _by_scope(program: Program, body: Body) -> Iterator[_Run]:
    for scope, run in groupby(paced(body.scopes)):
        yield _Run(scope_steps(program.scopes[scope].names), (), countOf(run, scope))


def _by_call(program: Program, body: Body) -> Iterator[_Run]:
    paths = GroupPaths(program, set(paced(body.stacks)))
    chains = map(paths.chain_of.__getitem__, paced(body.stacks))
    stretches: list[_Stretch] = []
    for key, run in groupby(zip(chains, body.scopes, body.turns or repeat(0), strict=False)):
        chain, scope, turn = key
        turns = _turns_around(program, turn)
        if not paths.fits(chain, _shape(program, turns)):
            is_continued = stretches and stretches[-1].chain == chain
            turns = stretches[-1].turns if is_continued else ()
        stretches.append(_Stretch(chain, scope, turns, countOf(run, key)))
    outside = _scopes_outside(program, stretches)
    places = [
        Surroundings(it.chain, it.scope, _shape(program, it.turns), tuple(map(outside, it.turns)))
        for it in stretches
    ]
    found = paths.of(set(paced(places)))
    for place, stretch in zip(places, stretches, strict=True):
        yield _Run(found[place], stretch.turns, stretch.length)


def _shape(program: Program, turns: tuple[int, ...]) -> LoopLines:
    return tuple([program.turn_lines[turn] for turn in turns])


def _scopes_outside(program: Program, stretches: list[_Stretch]) -> Callable[[int], int]:
    """How many scopes lie around a turn: those that all of a call, or all of a loop, is in."""

    def whole(turn: int) -> tuple[int, int]:
        line = program.turn_lines[turn]
        return (program.turn_parents[turn], line) if line else (turn, 0)

    if not any(scope.names for scope in program.scopes):
        return lambda turn: 0
    shared: dict[tuple[int, int], tuple[str, ...]] = {}
    for stretch in stretches:
        names = program.scopes[stretch.scope].names
        for key in map(whole, stretch.turns):
            known = shared.setdefault(key, names)
            if known != names[: len(known)]:
                shared[key] = tuple(os.path.commonprefix([known, names]))
    return lambda turn: len(shared[whole(turn)])


def _turns_around(program: Program, turn: int) -> tuple[int, ...]:
    turns = []
    while turn:
        turns.append(turn)
        turn = program.turn_parents[turn]
    return tuple(reversed(turns))
