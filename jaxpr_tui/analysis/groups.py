"""The groups that a body's equations fall into, by call stack or by name scope.

A group is a run of neighbours, so that regrouping never changes the order of the equations.
"""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, repeat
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
from jaxpr_tui.analysis.line_groups import Lines, add_lines
from jaxpr_tui.analysis.repeats import Group, join_only_children, tidied
from jaxpr_tui.program import read_files
from jaxpr_tui.program.limits import SMALL_PROGRAM
from jaxpr_tui.program.model import Body, Program, column
from jaxpr_tui.program.table import Table

Grouping = Literal["tree", "outline", "scopes"]  # By the bodies alone, by call, by name scope.
GROUPINGS: tuple[Grouping, ...] = ("tree", "outline", "scopes")

_SMALL_BODY = 12  # Unless it has lines of the user's, groups would outnumber its equations.
_FORWARD, _BACKWARD = GroupName("forward", "pass"), GroupName("backward", "pass")


def first_grouping(program: Program, equation_count: int) -> Grouping:
    """Unless the user has chosen one. XLA's schedule scatters the lines of a function."""
    is_hlo = read_files.JAXPR in program.failed_abilities
    return "outline" if equation_count > SMALL_PROGRAM and not is_hlo else "tree"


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

    def goes_on(self, step: GroupName, turn: int) -> bool:
        """A scope may be named after the function that it calls, and hold more than that call."""
        is_wider = step.kind == "scope" and not (self.step.is_call and step.is_call)
        return self[:2] == (step, turn) or (is_wider and self.step[:2] == step[:2])


class Grouper:
    """`followed` are the files of a library whose functions and lines are groups too."""

    def __init__(self, program: Program, grouping: Grouping, followed: frozenset[int]) -> None:
        self._program, self._grouping, self._followed = program, grouping, followed
        structures: Table[tuple[str, ...]] = Table()
        self._structures = [  # Of each operation.
            structures[operation.primitive, *(call.label for call in operation.calls)]
            for operation in program.operations
        ]
        self._iterations = _iteration_numbers(program)

    def groups_of(self, body: Body, is_nested: bool) -> list[Group]:
        """The outermost ones, in order."""
        program = self._program
        own = Lines(program, body, lambda file: not program.files[file].library)
        if is_nested and not own.exist and len(body.operations) <= _SMALL_BODY:
            return []
        root = Group("", "pass", 0)
        opened, position = [_Open(_FORWARD, 0, root)], 0
        primitives = list(map(self._structures.__getitem__, paced(body.operations)))

        def close(depth: int) -> None:
            while len(opened) > depth:
                step, _, group = opened.pop()
                group.end, group.children = position, tidied(group.children, primitives)
                group.is_within_a_line = (
                    self._grouping == "outline"  # Only it knows of the calls in between.
                    and group.kind in ("scope", "library")
                    and not step.is_call
                    and all(child.is_within_a_line for child in group.children)
                    and own.is_one(group.start, group.end)
                )

        for path, turns, length in _runs(program, body, self._grouping, self._followed):
            steps = [(step, turns[step.level] if step.level >= 0 else 0) for step in path]
            kept = 0
            while kept < min(len(steps), len(opened) - 1) and opened[kept + 1].goes_on(
                *steps[kept]
            ):
                kept += 1
            close(kept + 1)
            for step, turn in steps[kept:]:
                group = Group(step.label, step.kind, position, iteration=self._iterations[turn])
                opened[-1].group.children.append(group)
                opened.append(_Open(step, turn, group))
            position += length
        close(0)
        library = Lines(program, body, self._followed.__contains__) if self._followed else None
        add_lines(root, own, library)
        join_only_children(root.children)
        return root.children


def _iteration_numbers(program: Program) -> Sequence[int]:
    """For each turn, how many of its loop have come before it."""
    counts: Counter[tuple[int, int]] = Counter()
    numbers = column()
    for loop in zip(paced(program.turn_parents), program.turn_lines, strict=True):
        numbers.append(counts[loop])
        counts[loop] += 1
    return numbers or [0]


def _runs(
    program: Program, body: Body, grouping: Grouping, followed: frozenset[int]
) -> Iterator[_Run]:
    backward = bytes(scope.backward for scope in program.scopes)
    last_backward = bytes(map(backward.__getitem__, paced(body.scopes))).rfind(1)
    runs = _by_scope(program, body) if grouping == "scopes" else _by_call(program, body, followed)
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


def _by_call(program: Program, body: Body, followed: frozenset[int]) -> Iterator[_Run]:
    paths = GroupPaths(program, set(paced(body.stacks)), followed)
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
