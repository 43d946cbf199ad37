"""Where equations come from: call stacks and scopes joined across bodies, and the line to show."""

from __future__ import annotations

from jaxpr_tui.analysis.file_names import FileNames
from jaxpr_tui.program.errors import short_path
from jaxpr_tui.program.limits import MAX_JOINED_FRAMES
from jaxpr_tui.program.model import Frame, Program, Scope

_DEEPEST = 200  # Scopes kept, so that deep nesting does not cost its square.


class Provenance:
    """The program's stacks and scopes, and after them those joined with a holder's."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.stacks, self.scopes = list(program.stacks), list(program.scopes)
        self.frames_out = 0  # How many of the user's innermost frames are passed over.
        self.followed: frozenset[int] = frozenset()  # Files of a library that count like those.
        self.file_names = FileNames(program)

    def join_stacks(self, inner: int, outer: int) -> int:
        """Each call may add a stack, so the caller remembers the answers. Scopes likewise."""
        own = self.stacks[inner]
        if not own.frames:
            return outer
        if own.is_whole:
            return inner
        around = self.stacks[outer].frames[: max(0, MAX_JOINED_FRAMES - len(own.frames))]
        self.stacks.append(own._replace(frames=own.frames + around))
        return len(self.stacks) - 1

    def join_scopes(self, inner: int, outer: int) -> int:
        own, around = self.scopes[inner], self.scopes[outer]
        if own == Scope() or around == Scope() or own.is_whole:
            return outer if own == Scope() else inner
        text = "/".join(filter(None, [around.text, own.text]))[-20 * _DEEPEST :]
        names = (around.names + own.names)[-_DEEPEST:]
        self.scopes.append(
            Scope(text, names, own.backward or around.backward, own.jvp or around.jvp)
        )
        return len(self.scopes) - 1

    def frames(self, stack: int) -> list[Frame]:
        return [self.program.frames[frame] for frame in self.stacks[stack].frames]

    def is_users(self, frame: Frame) -> bool:
        return not self.program.files[frame.file].library

    def level(self, stack: int) -> int:
        """The position of the innermost frame of the user's own, or else of the innermost."""
        frames = enumerate(self.frames(stack))
        own = [level for level, it in frames if self.is_users(it) or it.file in self.followed]
        return own[min(self.frames_out, len(own) - 1)] if own else 0

    def frame(self, stack: int) -> Frame | None:
        frames = self.frames(stack)
        return frames[self.level(stack)] if frames else None

    def place(self, frame: Frame) -> str:
        return f"{short_path(self.program.files[frame.file].path)}:{frame.line}"

    def short_place(self, frame: Frame) -> str:
        return f"{self.file_names.names[frame.file]}:{frame.line}"

    def source(self, stack: int) -> str | None:
        frame = self.frame(stack)
        return self.place(frame) if frame else None
