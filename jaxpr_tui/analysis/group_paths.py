"""The calls, trips and scopes around an equation, merged into one path of groups."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from typing import NamedTuple

from jaxpr_tui.analysis.repeats import GroupKind
from jaxpr_tui.program.model import Frame, Program
from jaxpr_tui.program.source_text import lines_of
from jaxpr_tui.program.table import Table

_COMPREHENSIONS = ("<genexpr>", "<listcomp>", "<dictcomp>", "<setcomp>")
_PLUMBING = re.compile(r"_(?!_call__).*|<.*|.*(wrapper|wrapped).*|inner|fun|fn|f")
_CALLEE = re.compile(rb"([A-Za-z_][\w.]*)\(")


class GroupName(NamedTuple):
    label: str
    kind: GroupKind
    called_from: Frame | None = None  # Tells two calls in a row apart, where no turn is known.
    level: int = -1  # Which of the turns around the equation it stands for.


Path = tuple[GroupName, ...]
LoopLines = tuple[
    int, ...
]  # For each turn around an equation, the line of its loop, or 0 for a call.


class Surroundings(NamedTuple):
    """All that decides a path. Without turns, the last two are empty."""

    chain: int
    scope: int
    shape: LoopLines
    scopes_outside: tuple[int, ...]  # For each turn.


class _Chain(NamedTuple):
    calls: Path  # Of the user's functions, outermost first.
    files: tuple[str, ...]  # The name of each one's file.
    library: Path  # The function that the last one called, if it is a library's.


def scope_steps(names: Iterable[str]) -> Path:
    return tuple(GroupName(name, "scope") for name in names)


class GroupPaths:
    """Many stacks differ only in their innermost line, and so have one *chain* of calls."""

    def __init__(self, program: Program, stacks: Iterable[int]) -> None:
        self._scopes = program.scopes
        numbers: Table[_Chain] = Table()
        self.chain_of = {stack: numbers[_chain(program, stack)] for stack in stacks}
        self._chains = list(numbers)

    def fits(self, chain: int, shape: LoopLines) -> bool:
        """JAX can move an equation into another body, with a stack that is cut elsewhere."""
        return shape.count(0) == len(self._chains[chain].calls) and shape[:1] in ((), (0,))

    def of(self, places: set[Surroundings]) -> dict[Surroundings, Path]:
        """JAX does not record how calls and scopes interleave."""
        # Without turns, a scope lies outside a call if every equation under that call is in one.
        least: dict[Path, int] = {}
        for place in places:
            steps, depth = (
                _steps(self._chains[place.chain], ()),
                len(self._scopes[place.scope].names),
            )
            for end in range(1, len(steps) + 1):
                least[steps[:end]] = min(least.get(steps[:end], depth), depth)
        paths = {}
        for place in places:
            chain = self._chains[place.chain]
            steps = _steps(chain, place.shape)
            depths = [
                place.scopes_outside[step.level] if place.shape else least[steps[:end]]
                for end, step in enumerate(steps, 1)
            ]
            paths[place] = _interleave(
                steps, depths, chain.library, self._scopes[place.scope].names
            )
        outermost = {path[0][:3] for path in paths.values() if path}
        if len(outermost) == 1 and outermost.pop()[1] == "function":  # It would say nothing.
            return {place: path[1:] for place, path in paths.items()}
        return paths


def _chain(program: Program, stack: int) -> _Chain:
    calls, files = [], []
    called: list[Frame] = []
    caller = None
    for frame in (program.frames[number] for number in reversed(program.stacks[stack].frames)):
        if program.files[frame.file].library:
            called.append(frame)
            continue
        is_nameless = frame.function == "<lambda>"
        label = f"lambda, line {caller.line}" if caller and is_nameless else frame.function
        calls.append(GroupName(label, "function", caller))
        files.append(os.path.basename(program.files[frame.file].path))
        caller, called = frame, []
    library = (
        (GroupName(_library_name(program, caller, called), "function", caller),) if called else ()
    )
    return _Chain(tuple(calls), tuple(files), library)


def _library_name(program: Program, caller: Frame | None, called: list[Frame]) -> str:
    """As the user's line spells it, or else the first function that is not plumbing."""
    if caller and (text := program.files[caller.file].text):
        line = "".join(lines_of(text)[caller.line - 1 : caller.line]).encode(errors="replace")
        expression = line[
            caller.column : caller.end_column if caller.end_line == caller.line else None
        ]
        # In `f(a).g(b)`, the call that counts is not the first.
        if (callee := _CALLEE.match(expression)) and not re.search(rb"\)\.", expression):
            return callee[1].decode(errors="replace")
    names = (frame.function for frame in called)
    public = (name for name in names if not _PLUMBING.fullmatch(name.rpartition(".")[2]))
    return next(public, called[0].function)


def _steps(chain: _Chain, shape: LoopLines) -> Path:
    steps, calls = [], 0
    for level, line in enumerate(shape):
        if line:
            steps.append(GroupName(f"loop at {chain.files[calls - 1]}:{line}", "trip", None, level))
        else:
            steps.append(chain.calls[calls]._replace(level=level))
            calls += 1
    return tuple(step for step in steps or chain.calls if not step.label.endswith(_COMPREHENSIONS))


def _interleave(steps: Path, depths: list[int], library: Path, scopes: tuple[str, ...]) -> Path:
    path: list[GroupName] = []
    done = 0
    for step, depth in zip(steps, depths, strict=True):
        entered = scopes[done:depth]
        path += scope_steps(entered)
        done += len(entered)
        is_named = entered and (step.label.endswith("__call__") or step.label == entered[-1])
        if is_named:  # A module's scope already stands for its `__call__`.
            path[-1] = path[-1]._replace(level=step.level)
        else:
            path.append(step)
    return (*path, *(scope_steps(scopes[done:]) or library))
