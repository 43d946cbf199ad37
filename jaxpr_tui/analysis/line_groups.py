"""Gathering the equations between an outline's groups into the source lines that made them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

from jaxpr_tui.analysis.chunks import paced
from jaxpr_tui.analysis.repeats import Group
from jaxpr_tui.program.model import Body, Program

_NONE, _SEVERAL = -1, -2


def up_to_users(program: Program, frames: Iterable[int]) -> Iterator[int]:
    """From the innermost frame to the innermost of the user's."""
    for number in frames:
        yield number
        if not program.files[program.frames[number].file].library:
            break


class Lines:
    """For each equation of a body, its innermost line in one of the chosen files."""

    def __init__(self, program: Program, body: Body, is_chosen: Callable[[int], bool]) -> None:
        self._frames = program.frames
        first_frames: dict[tuple[int, int], int] = {}  # Each stands for all the frames of its line.
        of_stack = {}
        for stack in sorted(set(paced(body.stacks))):
            numbers = up_to_users(program, program.stacks[stack].frames)
            number = next((it for it in numbers if is_chosen(program.frames[it].file)), _NONE)
            if number != _NONE:
                frame = program.frames[number]
                number = first_frames.setdefault((frame.file, frame.line), number)
            of_stack[stack] = number
        self.exist = bool(first_frames)
        self._lines: list[int] = list(map(of_stack.__getitem__, paced(body.stacks)))

    def _line_of(self, start: int, end: int) -> int:
        lines = self._lines[start:end]
        return lines[0] if lines.count(lines[0]) == len(lines) else _SEVERAL

    def is_one(self, start: int, end: int) -> bool:
        return self._line_of(start, end) >= 0

    def gathered(self, parent: Group, may_hold: Callable[[Group], bool]) -> list[Group]:
        """Its children, with a line around each run of its equations and of groups that fit."""
        children = []
        for line, run in groupby(self._pieces(parent, may_hold), lambda piece: piece[0]):
            pieces = list(run)
            held = [group for _, _, _, group in pieces if group]
            if line < 0:
                children += held
            else:
                start, end = pieces[0][1], pieces[-1][2]
                children.append(Group("", "line", start, end, held, self._frames[line]))
        return children

    def _pieces(
        self, parent: Group, may_hold: Callable[[Group], bool]
    ) -> Iterator[tuple[int, int, int, Group | None]]:
        """The line, the start and the end of each child, and of each run of equations between."""
        done = parent.start
        for child in (*parent.children, None):
            for line, run in groupby(self._lines[done : child.start if child else parent.end]):
                start, done = done, done + len(list(run))
                yield line, start, done, None
            if child:
                line = self._line_of(child.start, child.end) if may_hold(child) else _SEVERAL
                yield line, child.start, child.end, child
                done = child.end


def add_lines(root: Group, own: Lines, library: Lines | None) -> None:
    """The scopes that a library enters during one line of the user's lie inside that line."""
    pending = [(root, False)]  # With whether a line of the user's lies around it.
    while pending:
        group, is_in_line = pending.pop()
        if group.kind == "repeat":
            pending += [(member, is_in_line) for member in group.children]
            continue
        pending += [
            (it, is_in_line or (it.is_within_a_line and own.is_one(it.start, it.end)))
            for it in group.children
        ]
        if library and (
            group is root or group.children or not library.is_one(group.start, group.end)
        ):
            group.children = library.gathered(group, lambda _: False)
        if not is_in_line:
            group.children = own.gathered(group, lambda it: it.is_within_a_line or bool(it.frame))
