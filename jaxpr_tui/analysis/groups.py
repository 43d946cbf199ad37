"""The groups that a body's equations fall into, by call stack or by name scope.

A group is a run of neighbours, so that regrouping never changes the order of the equations.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby
from typing import Literal, NamedTuple

from jaxpr_tui.program.model import Body, Frame, Program, Scope

Grouping = Literal["nesting", "call stack", "scope"]
GROUPINGS: tuple[Grouping, ...] = ("nesting", "call stack", "scope")


class Group(NamedTuple):
    label: str
    kind: Literal["pass", "function", "scope"]
    called_from: Frame | None = None  # Tells apart two calls of one function in a row.


Path = tuple[Group, ...]
_FORWARD, _BACKWARD = Group("forward", "pass"), Group("backward", "pass")


def runs(program: Program, body: Body, grouping: Grouping) -> Iterator[tuple[Path, int]]:
    """Each run of equations with one path, and its length."""
    if grouping == "nesting":
        yield (), len(body.operations)
        return
    keys = list(zip(body.stacks, body.scopes, strict=True))
    paths = _paths(program, set(keys), grouping)
    backward = bytes(scope.backward for scope in program.scopes)
    last_backward = bytes(map(backward.__getitem__, body.scopes)).rfind(1)
    numbers = {path: number for number, path in enumerate(set(paths.values()))}
    classes = {key: 2 * numbers[path] + backward[key[1]] for key, path in paths.items()}
    start = 0
    for kind, run in groupby(map(classes.__getitem__, keys)):
        length = len(list(run))
        which = (_BACKWARD if kind % 2 else _FORWARD,) if start <= last_backward else ()
        yield which + paths[keys[start]], length
        start += length


def _paths(
    program: Program, keys: set[tuple[int, int]], grouping: Grouping
) -> dict[tuple[int, int], Path]:
    if grouping == "scope":
        return {key: _scopes(program.scopes[key[1]].names) for key in keys}
    chains = {stack: _calls(program, stack) for stack, _ in keys}
    # JAX does not record how calls and scopes interleave. A scope lies outside a call if every
    # equation under that call is in it.
    outside: dict[Path, int] = {}
    for stack, scope in keys:
        depth = len(program.scopes[scope].names)
        for level in range(len(chains[stack][0])):
            call = chains[stack][0][: level + 1]
            outside[call] = min(outside.get(call, depth), depth)
    paths = {
        (stack, scope): _interleave(*chains[stack], program.scopes[scope], outside)
        for stack, scope in keys
    }
    outermost = {path[0] for path in paths.values() if path}
    if len(outermost) == 1 and outermost.pop().kind == "function":
        return {key: path[1:] for key, path in paths.items()}
    return paths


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


def _interleave(calls: Path, library: Path, scope: Scope, outside: dict[Path, int]) -> Path:
    path: list[Group] = []
    done = 0
    for level, call in enumerate(calls):
        entered = scope.names[done : outside[calls[: level + 1]]]
        path += _scopes(entered)
        done += len(entered)
        # A module's scope already stands for its `__call__`.
        if not (entered and (call.label.endswith("__call__") or call.label == entered[-1])):
            path.append(call)
    return (*path, *(_scopes(scope.names[done:]) or library))
