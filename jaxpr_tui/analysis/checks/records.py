"""A check, and what it finds."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Equation, Item
from jaxpr_tui.program.errors import short_path
from jaxpr_tui.program.model import Frame, Program
from jaxpr_tui.program.source_text import traced_line

Kind = Literal["wrong", "slow"]
_IGNORE = re.compile(r"#.*?\bjaxpr-tui\s*:\s*ignore\s*\[([^\]]*)\]", re.IGNORECASE)


class Related(NamedTuple):
    """Another line that has a part in a finding."""

    frame: Frame
    words: str  # Of our own, with no name or number of the user's.


@dataclass(frozen=True)
class Finding:
    frame: Frame | None  # None for the line at which a script calls the program.
    message: str  # What happened, in this program's own numbers.
    items: Sequence[Item] = ()  # Where it leads in the tree.
    related: Sequence[Related] = ()
    remedy: str = ""  # In place of the check's usual one. Of our own words alone.
    count: int = 1  # Of the places on its line.
    # A check leaves these two to whoever makes it.
    check: str = ""
    kind: Kind = "wrong"


class Skipped(NamedTuple):
    check: str
    why: str


class Check(NamedTuple):
    """All that the manual, `--explain` and the command know of one check."""

    kind: Kind
    finds: str  # One sentence.
    explanation: str  # Why it matters, and what it lets pass.
    remedy: str
    # Two examples. Each defines `f` and `f_args`, or else is a script.
    wrong: str
    right: str
    find: Callable[[Lens], Iterable[Finding]]
    needs: str = ""  # The kind of question whose answer `find` reads.
    also_without_answer: bool = False  # Whether `find` sees a part of it in the structure.
    wants_answer: Callable[[Lens], object] = lambda lens: True  # Whether that could add to it.
    applies: Callable[[Lens], object] = lambda lens: True  # Whether it could find anything.
    # Why `find` may have missed something, in a sentence. Empty if it cannot have.
    unsure: Callable[[Lens], str] = lambda lens: ""
    relies_on: tuple[str, ...] = ()  # The abilities of the recording that it reads.
    is_for_text: bool = False  # Whether a printed jaxpr can say enough for it.
    yields_to: tuple[str, ...] = ()  # The checks whose finding on the same line says it better.
    title: str = ""  # For the overview's JSON, where that is not its name with spaces.
    rule: Any = None  # What the feature's own tracing process needs, to make it during a run.


def frame_of(flat: Flat, equation: Equation) -> Frame | None:
    """The user's innermost line, or else a library's."""
    return flat.provenance.frame(flat.stacks[equation])


def users_frame(flat: Flat, equation: Equation) -> Frame | None:
    """Or else the line that calls the program, if that is known."""
    frame = frame_of(flat, equation)
    return frame if frame and flat.provenance.is_users(frame) else calling_frame(flat.program)


def related_to(flat: Flat, equation: Equation | None, words: str) -> list[Related]:
    frame = None if equation is None else frame_of(flat, equation)
    return [Related(frame, words)] if frame else []


def source_of(program: Program, frame: Frame | None) -> str | None:
    if frame is None:
        return program.call_site or None
    return f"{short_path(program.files[frame.file].path)}:{frame.line}"


def is_ignored(program: Program, check: str, frame: Frame | None) -> bool:
    """An expression may span several lines, and a formatter puts the comment on the last."""
    if frame is None:
        return False
    numbers = {frame.line, frame.end_line}
    lines = (traced_line(program.files[frame.file], number) or "" for number in numbers)
    names = " ".join(found for line in lines for found in _IGNORE.findall(line))
    return check in re.findall(r"[\w-]+", names.lower().replace("_", "-"))


def calling_frame(program: Program) -> Frame | None:
    """Where a script first called the program, if that file has a part in the program."""
    path, _, line = program.call_site.rpartition(":")
    for number, file in enumerate(program.files):
        if line.isdigit() and short_path(file.path) == path:
            return Frame(number, "", int(line), 0, int(line), 0)
    return None
