"""The calls, iterations and scopes around an equation, merged into one path of groups."""

from __future__ import annotations

import os
import re
from collections.abc import Container, Iterable
from typing import NamedTuple

from jaxpr_tui.analysis.repeats import GroupKind
from jaxpr_tui.program.model import Frame, Program
from jaxpr_tui.program.table import Table

_COMPREHENSIONS = ("<genexpr>", "<listcomp>", "<dictcomp>", "<setcomp>")
_PLUMBING = re.compile(
    r"_(?!_call__).*|<.*|.*(wrapper|wrapped).*|inner|fun|fn|f|error_handler|stateless_call"
)
_INLINE = "<lambda on its caller's line>"


class GroupName(NamedTuple):
    label: str
    kind: GroupKind
    called_from: Frame | None = None  # Tells two calls in a row apart, where no turn is known.
    level: int = -1  # Which of the turns around the equation it stands for.
    is_call: bool = False  # For a scope: whether it also stands for a call of the user's function.


Path = tuple[GroupName, ...]
# For each turn around an equation, the line of its loop, or 0 for a call.
LoopLines = tuple[int, ...]


class Surroundings(NamedTuple):
    """All that decides a path. Without turns, the last two are empty."""

    chain: int
    scope: int
    shape: LoopLines
    scopes_outside: tuple[int, ...]  # For each turn.


class _Chain(NamedTuple):
    calls: Path  # Of the user's functions, outermost first.
    files: tuple[str, ...]  # The name of each one's file.
    library: Path  # The functions that the last one has called, in a library that is followed.


def scope_steps(names: Iterable[str]) -> Path:
    """JAX puts each `einsum` in a scope named after its subscripts, which its line already has."""
    return tuple(GroupName(name, "scope") for name in names if "->" not in name)


class GroupPaths:
    """Many stacks differ only in their innermost line, and so have one *chain* of calls."""

    def __init__(self, program: Program, stacks: Iterable[int], followed: Container[int]) -> None:
        self._scopes = program.scopes
        numbers: Table[_Chain] = Table()
        self.chain_of = {stack: numbers[_chain(program, stack, followed)] for stack in stacks}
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


def _chain(program: Program, stack: int, followed: Container[int]) -> _Chain:
    calls, files = [], []
    called: list[Frame] = []
    caller = None
    for frame in (program.frames[number] for number in reversed(program.stacks[stack].frames)):
        if program.files[frame.file].library:
            called += [frame] if frame.file in followed else []
            continue
        calls.append(GroupName(_function_label(frame, caller), "function", caller))
        files.append(os.path.basename(program.files[frame.file].path))
        caller, called = frame, []
    names = (it.function for it in called if not _PLUMBING.fullmatch(it.function.split(".")[-1]))
    library = tuple(GroupName(name, "library") for name in dict.fromkeys(names))
    return _Chain(tuple(calls), tuple(files), library)


def _function_label(frame: Frame, caller: Frame | None) -> str:
    if frame.function != "<lambda>" or caller is None:
        return frame.function
    is_inline = frame.file == caller.file and caller.line <= frame.line <= caller.end_line
    return _INLINE if is_inline else f"lambda, line {caller.line}"


def _steps(chain: _Chain, shape: LoopLines) -> Path:
    steps, calls = [], 0
    for level, line in enumerate(shape):
        if line:
            label = f"loop at {chain.files[calls - 1]}:{line}"
            steps.append(GroupName(label, "iteration", None, level))
        else:
            steps.append(chain.calls[calls]._replace(level=level))
            calls += 1
    parts_of_a_line = (*_COMPREHENSIONS, _INLINE)
    return tuple(step for step in steps or chain.calls if not step.label.endswith(parts_of_a_line))


def _interleave(steps: Path, depths: list[int], library: Path, scopes: tuple[str, ...]) -> Path:
    path: list[GroupName] = []
    done = 0
    for step, depth in zip(steps, depths, strict=True):
        entered = [it.label for it in scope_steps(scopes[done:depth])]
        path += scope_steps(entered)
        done = max(done, depth)
        is_named = entered and (step.label.endswith("__call__") or step.label == entered[-1])
        if is_named:  # A module's scope already stands for its `__call__`.
            path[-1] = path[-1]._replace(level=step.level, is_call=True)
        else:
            path.append(step)
    return (*path, *(scope_steps(scopes[done:]) or library))
