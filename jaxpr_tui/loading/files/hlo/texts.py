"""The modules in a text of HLO, with the buffer assignment that a dump has beside it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from itertools import pairwise

from jaxpr_tui.loading.files import pasted
from jaxpr_tui.loading.files.contents import contents
from jaxpr_tui.loading.files.hlo.building import program_of
from jaxpr_tui.program.errors import UserError, user_error
from jaxpr_tui.program.model import Failure, Program
from jaxpr_tui.xla import assignments, hlo_text
from jaxpr_tui.xla.assignments import Assignment
from jaxpr_tui.xla.hlo_text import Module
from jaxpr_tui.xla.read_modules import ReadModule

_START = re.compile(r"HloModule [\w.<>$-]++(?:, \w++=|,?[ \t]*+\n)")
_BACKENDS = {"cpu_after": "cpu", "gpu_after": "gpu"}


def programs_in(text: str, path: str) -> Iterator[Program | Failure]:
    starts = [found.start() for found in _START.finditer(text)]
    line, counted_to = 1, 0
    for start, end in pairwise([*starts, len(text)]):
        line, counted_to = line + text.count("\n", counted_to, start), start
        try:
            yield _program(text[start:end], line, path, is_alone=len(starts) == 1)
        except UserError as error:
            yield error.failure


def _program(text: str, first_line: int, path: str, is_alone: bool) -> Program:
    module, cut = hlo_text.read(text), ""
    if not module.is_whole:
        last = _end_of_instructions(text, module)
        module = hlo_text.read("\n".join(text.split("\n")[:last]))
        cut = f"The HLO is cut off at line {first_line + last - 1}."
    if module.unread:
        raise user_error(
            f"Line {first_line + module.unread[0] - 1} is no instruction of HLO.",
            "Copy the file again, or mend that line.",
        )
    if not module.computations:
        raise user_error(f"The HLO at line {first_line} has no computation.", "Copy all of it.")
    named = (backend for mark, backend in _BACKENDS.items() if mark in os.path.basename(path))
    backend = next(named, "") or hlo_text.backend_of(module)
    read = ReadModule(module, backend, _assignment(path, backend) if is_alone else None)
    return program_of([read], name_of(module), "hlo", os.path.dirname(path), cut)


def name_of(module: Module) -> str:
    """That of the function, as a script's programs have."""
    return re.sub(r"^p?jit_(?=.)", "", module.name)


def _end_of_instructions(text: str, module: Module) -> int:
    """The number of its last whole line. What follows a cut is other output, or half a line."""
    lines, unread = text.split("\n"), set(module.unread)
    last, is_followed = len(lines) - 1, False
    while last > 1 and (last in unread or not lines[last - 1].strip()):
        is_followed |= last in unread
        last -= 1
    return max(last - (is_followed and " = " in lines[last - 1]), 1)


def _assignment(path: str, backend: str) -> Assignment | None:
    stem = path.removesuffix(".txt")
    texts = [
        pasted.plain_text(contents(name)) if os.path.isfile(name) else ""
        for name in (f"{stem}-buffer-assignment.txt", f"{stem}-live-range.txt")
    ]
    return assignments.from_text(texts[0], texts[1], backend) if texts[0] else None
