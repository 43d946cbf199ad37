"""The groups that a body's equations fall into, by call stack or by name scope.

A group is a run of neighbours, so that regrouping never changes the order of the equations.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache
from itertools import groupby
from operator import countOf
from typing import Literal, NamedTuple

from jaxpr_tui.analysis.chunks import paced
from jaxpr_tui.program.model import Body, Frame, Program
from jaxpr_tui.program.table import Table

Grouping = Literal["nesting", "call stack", "scope"]
GROUPINGS: tuple[Grouping, ...] = ("nesting", "call stack", "scope")


class Group(NamedTuple):
    label: str
    kind: Literal["pass", "function", "scope"]
    called_from: Frame | None = None  # Tells apart two calls of one function in a row.


Path = tuple[Group, ...]
_FORWARD, _BACKWARD = Group("forward", "pass"), Group("backward", "pass")


def runs(program: Program, body: Body, grouping: Grouping) -> Iterator[tuple[Path, int]]:
    """Runs of equations with one path, and their lengths. Neighbours may share a path."""
    if grouping == "nesting":
        yield (), len(body.operations)
        return
    chains, path_of = _paths(
        program, set(zip(paced(body.stacks), body.scopes, strict=True)), grouping
    )
    backward = bytes(scope.backward for scope in program.scopes)
    last_backward = bytes(map(backward.__getitem__, paced(body.scopes))).rfind(1)
    start = 0
    for (chain, scope), run in groupby(
        zip(map(chains.__getitem__, paced(body.stacks)), body.scopes, strict=True)
    ):
        length = countOf(run, (chain, scope))
        which = (_BACKWARD if backward[scope] else _FORWARD,) if start <= last_backward else ()
        yield which + path_of(chain, program.scopes[scope].names), length
        start += length


def _paths(
    program: Program, keys: set[tuple[int, int]], grouping: Grouping
) -> tuple[dict[int, int], Callable[[int, tuple[str, ...]], Path]]:
    """A number for each stack's chain of calls, and the path of such a chain within scopes."""
    if grouping == "scope":
        return {stack: 0 for stack, _ in keys}, cache(lambda _, names: _scopes(names))
    # Many stacks differ only in their innermost line, and so fall into the same groups.
    numbers: Table[tuple[Path, Path]] = Table()
    chains = {stack: numbers[_calls(program, stack)] for stack in {stack for stack, _ in keys}}
    distinct = list(numbers)
    places = {(chains[stack], program.scopes[scope].names) for stack, scope in keys}
    # JAX does not record how calls and scopes interleave. A scope lies outside a call if every
    # equation under that call is in it.
    outside: dict[Path, int] = {}
    for chain, depth in {(chain, len(names)) for chain, names in places}:
        calls = distinct[chain][0]
        for call in (calls[: level + 1] for level in range(len(calls))):
            outside[call] = min(outside.get(call, depth), depth)
    paths = {place: _interleave(*distinct[place[0]], place[1], outside) for place in places}
    outermost = {path[0] for path in paths.values() if path}
    is_shared = len(outermost) == 1 and outermost.pop().kind == "function"
    if is_shared:  # A function around everything would be a group that says nothing.
        paths = {place: path[1:] for place, path in paths.items()}
    return chains, lambda chain, names: paths[chain, names]


def _scopes(names: tuple[str, ...]) -> Path:
    return tuple(Group(name, "scope") for name in names)


def _calls(program: Program, stack: int) -> tuple[Path, Path]:
    """The user's functions, outermost first, and the library function that the last one called."""
    own: list[Group] = []
    library: Path = ()
    caller = None
    for frame in (program.frames[number] for number in reversed(program.stacks[stack].frames)):
        if program.files[frame.file].library:
            library = library or (Group(frame.function, "function", caller),)
        elif not frame.function.endswith(("<genexpr>", "<listcomp>", "<dictcomp>")):
            own.append(Group(frame.function, "function", caller))
            caller, library = frame, ()
    return tuple(own), library


def _interleave(
    calls: Path, library: Path, scopes: tuple[str, ...], outside: dict[Path, int]
) -> Path:
    path: list[Group] = []
    done = 0
    for level, call in enumerate(calls):
        entered = scopes[done : outside[calls[: level + 1]]]
        path += _scopes(entered)
        done += len(entered)
        # A module's scope already stands for its `__call__`.
        if not (entered and (call.label.endswith("__call__") or call.label == entered[-1])):
            path.append(call)
    return (*path, *(_scopes(scopes[done:]) or library))
