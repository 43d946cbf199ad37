"""The tables of files, frames, stacks and scopes, for the places that a file names."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from jaxpr_tui.program import read_files
from jaxpr_tui.program.model import (
    Aval,
    Body,
    Frame,
    Layer,
    Literal,
    Operation,
    Program,
    ReadFrom,
    Scope,
    SourceFile,
    Stack,
)
from jaxpr_tui.program.source_text import digest, lines_of, read_source
from jaxpr_tui.program.table import Table
from jaxpr_tui.xla.stack_frames import Place

_OF_A_LIBRARY = re.compile(r"[/\\](?:site|dist)-packages[/\\]|/lib/python3[\d.]*/|^<frozen ")
_TRANSFORM = re.compile(r"(?:jvp|transpose|vmap|remat|checkpoint)\(")
_OF_CONTROL = re.compile(r"while|body|cond|closed_call|checkpoint|shard_map|branch_\d+_fun")
_JIT = re.compile(r"\bp?jit\([^()]*\)")
_DEEPEST_FOLDER = 8


class Tables:
    """Of one program. `near` is the folder of the file that is read."""

    def __init__(self, near: str) -> None:
        self.operations: Table[Operation] = Table()
        self.avals: Table[Aval] = Table()
        self.literals: Table[Literal] = Table()
        self.bodies: list[Body] = []
        self._near = near
        self._paths: Table[str] = Table()
        self._frames: Table[Frame] = Table()
        self._stacks: Table[Stack] = Table({Stack(): 0})
        self._scopes: Table[Scope] = Table({Scope(): 0})

    def stack(self, places: Sequence[Place], is_whole: bool) -> int:
        frames = tuple(self._frames[self._frame(place)] for place in places)
        return self._stacks[Stack(frames, is_whole=is_whole)] if frames else 0

    def _frame(self, place: Place) -> Frame:
        end = (place.end_line, place.end_column) if place.end_line else (place.line, place.column)
        function = place.function.rpartition("<locals>.")[2] or "<unknown>"
        return Frame(self._paths[place.path], function, place.line, place.column, *end)

    def scope(self, text: str, is_whole: bool) -> int:
        """A whole one is of HLO, where each jit and each loop around it has a part too."""
        parts = _TRANSFORM.sub("", _JIT.sub("", text)).split("/")
        names = (part.rstrip(")") if "(" not in part else part for part in parts)
        own = tuple(it for it in names if it and not (is_whole and _OF_CONTROL.fullmatch(it)))
        scope = Scope(text, own, "transpose(" in text, "jvp(" in text, is_whole)
        return self._scopes[scope] if text else 0

    def backward_scope(self) -> int:
        return self._scopes[Scope(backward=True)]

    def program(self, name: str, read_from: ReadFrom, missing: Sequence[str]) -> Program:
        no_tracers: tuple[Layer, ...] = ()
        held = {"lines": self._frames, "scopes": any(it.text for it in self._scopes)}
        absent = (ability for ability, is_held in held.items() if not is_held)
        return Program(
            name=name,
            jax_version="",
            bodies=tuple(self.bodies),
            operations=tuple(self.operations),
            avals=tuple(self.avals),
            literals=tuple(self.literals),
            files=tuple(self._files()),
            frames=tuple(self._frames),
            stacks=tuple(self._stacks),
            scopes=tuple(self._scopes),
            tracer_stacks=(no_tracers,),
            prunings=(),
            pruning=None,
            failed_abilities=(*read_files.NEVER_HELD, *absent, *missing),
            has_bare_types=True,
            read_from=read_from,
        )

    def _files(self) -> Iterator[SourceFile]:
        frames = defaultdict(list)
        for frame in self._frames:
            frames[frame.file].append(frame)
        for number, path in enumerate(self._paths):
            yield self._file(path, frames[number])

    def _file(self, path: str, frames: list[Frame]) -> SourceFile:
        """Only Python is looked at, so that a stranger's file cannot pull in any other."""
        is_library = bool(_OF_A_LIBRARY.search(path))
        for candidate in self._candidates(path, is_library) if path.endswith(".py") else ():
            text = read_source(candidate)
            if text and _could_be(text, frames):
                found = os.path.abspath(candidate)
                return SourceFile(found, is_library, digest(text), None if is_library else text)
        return SourceFile(path, is_library, "")

    def _candidates(self, path: str, is_library: bool) -> Iterator[str]:
        """The program may have run in another checkout, or on another machine."""
        yield path
        parts = [] if is_library else re.split(r"[/\\]+", path.lstrip("/"))[-_DEEPEST_FOLDER:]
        for first in range(len(parts)):
            for folder in ("", self._near, os.path.dirname(self._near)):
                yield os.path.join(folder, *parts[first:])


def _could_be(text: str, frames: list[Frame]) -> bool:
    """Whether it has code on each of these lines, and defines each of these functions."""
    lines = lines_of(text)
    if not all(
        it.line <= len(lines) and lines[it.line - 1].strip()[:1] not in "#" for it in frames
    ):
        return False
    defined = set(re.findall(r"\b(?:def|class) +(\w+)", text))
    names = {frame.function.rpartition(".")[2] for frame in frames}
    return all(name in defined for name in names if name.isidentifier())
