"""Each equation's call stack and name stack, as entries in a program's tables."""

from __future__ import annotations

import linecache
import os
from functools import cache
from types import CodeType
from typing import Any

from jaxpr_tui.program.model import Frame, Scope, SourceFile, Stack
from jaxpr_tui.program.source_text import digest, read_source
from jaxpr_tui.program.table import Table
from jaxpr_tui.tracing import places
from jaxpr_tui.tracing.internals import jaxprs, tracebacks


class Sources:
    def __init__(self) -> None:
        self.paths: Table[str] = Table()
        self.frames: Table[Frame] = Table()
        self.stacks: Table[Stack] = Table({Stack(): 0})
        self.scopes: Table[Scope] = Table({Scope(): 0})
        # Tracebacks and name stacks compare by value, and a loop repeats a few of them.
        self.stack = cache(self._stack)
        self.scope = cache(self._scope)
        self._frame = cache(self._new_frame)

    def _stack(self, traceback: Any, nested: bool) -> int:
        frames: list[int] = []
        api = ""
        for code, offset in tracebacks.raw_frames(traceback, nested):
            owner = places.owner(code.co_filename)
            if owner in ("user", "library"):
                # Code objects from different files can compare equal.
                frames += self._frame(code.co_filename, code, offset)
            elif owner == "jax" and not frames and code.co_name not in tracebacks.SHIMS:
                api = _function_name(code)
        return self.stacks[Stack(tuple(frames), api if frames else "")]

    def _new_frame(self, path: str, code: CodeType, offset: int) -> tuple[int, ...]:
        position = tracebacks.position(code, offset)
        if position is None:
            return ()
        path = path if path.startswith("<") else os.path.abspath(path)
        return (self.frames[Frame(self.paths[path], _function_name(code), *position)],)

    def _scope(self, name_stack: Any) -> int:
        return self.scopes[Scope(str(name_stack), *jaxprs.scope_parts(name_stack))]

    def files(self) -> tuple[SourceFile, ...]:
        return tuple(map(_source_file, self.paths))


def _function_name(code: CodeType) -> str:
    return str(getattr(code, "co_qualname", code.co_name)).rpartition("<locals>.")[2]


def _source_file(path: str) -> SourceFile:
    # linecache holds the cells of a notebook.
    text = places.loaded_text.get(path) or read_source(path) or "".join(linecache.getlines(path))
    library = places.owner(path) == "library"
    return SourceFile(path, library, text and digest(text), None if library else text or None)


def has_user_frame(jaxpr: Any) -> bool:
    """Whether the user's code made any equation, in this body or below it."""
    pending, seen = [jaxpr], set()
    while pending:
        body = pending.pop()
        for equation in jaxprs.opened(body).eqns:
            frames = tracebacks.raw_frames(equation.source_info.traceback, body is not jaxpr)
            if any(places.owner(code.co_filename) == "user" for code, _ in frames):
                return True
            for _, inner in jaxprs.search(tuple(equation.params.values()), ""):
                if id(inner) not in seen:
                    seen.add(id(inner))
                    pending.append(inner)
    return False
