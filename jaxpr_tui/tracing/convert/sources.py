"""Each equation's call stack and name stack, as entries in a program's tables."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Iterable
from functools import cache
from types import CodeType
from typing import Any

from jaxpr_tui.program.limits import MAX_SOURCE_BYTES
from jaxpr_tui.program.model import Frame, Rounding, Scope, SourceFile, Stack
from jaxpr_tui.program.source_text import digest, lines_of, read_code
from jaxpr_tui.program.table import Table
from jaxpr_tui.tracing.jax_compat import jaxprs, tracebacks
from jaxpr_tui.tracing.libraries import ipython
from jaxpr_tui.tracing.python import code_owners
from jaxpr_tui.tracing.recording.roundings import Rounded
from jaxpr_tui.tracing.recording.rules import RuleLines

_DTYPE_KEYWORDS = ("dtype", "preferred_element_type")
_DTYPE_NAME = re.compile(r"(b?float|u?int|complex)\d+\w*|\w*dtype", re.IGNORECASE)


class Sources:
    """Builds a program's tables of files, frames, stacks and scopes."""

    def __init__(self, rules: RuleLines) -> None:
        self.paths: Table[str] = Table()
        self.frames: Table[Frame] = Table()
        self.stacks: Table[Stack] = Table({Stack(): 0})
        self.scopes: Table[Scope] = Table({Scope(): 0})
        self._frame_list: list[Frame] = []
        self._rules = rules
        self._positions = tracebacks.Positions()
        # By the code's `id` and an offset. Hashing code takes as long as the function is, and
        # code objects from different files can compare equal.
        self._frame_numbers: dict[tuple[int, int], tuple[CodeType, int | None]] = {}
        # Tracebacks and name stacks compare by value, and a loop repeats a few of them.
        self._known_stack = cache(self._stack)
        self.scope = cache(self._scope)
        self._absolute = cache(_absolute_path)
        self._text = cache(_text_of)
        self._names_dtype = cache(self._call_names_dtype)

    def stack(self, traceback: Any, nested: bool, is_conversion: bool) -> int:
        find = self._stack if self._rules.has(traceback) else self._known_stack
        return find(traceback, nested, is_conversion)

    def _stack(self, traceback: Any, nested: bool, is_conversion: bool) -> int:
        frames: list[int] = []
        api = ""
        for code, offset in self._rules.frames(traceback, nested):
            owner = code_owners.owner(code.co_filename)
            if owner in ("user", "library"):
                if (number := self._frame(code, offset)) is not None:
                    frames.append(number)
            elif owner == "jax" and not frames and not tracebacks.is_shim(code):
                api = _function_name(code)
        if not frames:
            return 0
        names_dtype = is_conversion and self._names_dtype(frames[0])
        return self.stacks[Stack(tuple(frames), api, names_dtype)]

    def _call_names_dtype(self, number: int) -> bool:
        """JAX records `sum(x, dtype=f32)` just as it does the upcast inside a plain `sum(x)`."""
        frame = self._frame_list[number]
        lines = lines_of(self._text(list(self.paths)[frame.file]))[frame.line - 1 : frame.end_line]
        code = [line.encode(errors="replace") for line in lines]
        try:
            code[-1] = code[-1][: frame.end_column]
            # A method on a line of its own begins at its name, which is still a call.
            call = ast.parse(b"(" + b"\n".join(code)[frame.column :] + b")", mode="eval").body
        except (IndexError, SyntaxError, ValueError):
            return False
        if not isinstance(call, ast.Call):
            return False
        by_keyword = [ast.unparse(k.value) for k in call.keywords if k.arg in _DTYPE_KEYWORDS]
        by_position = [getattr(part, "attr", getattr(part, "id", "")) for part in call.args[1:]]
        return by_keyword not in ([], ["None"]) or any(map(_DTYPE_NAME.fullmatch, by_position))

    def _frame(self, code: CodeType, offset: int) -> int | None:
        key = id(code), offset
        if key not in self._frame_numbers:
            self._frame_numbers[key] = code, self._new_frame(code, offset)
        return self._frame_numbers[key][1]

    def _new_frame(self, code: CodeType, offset: int) -> int | None:
        position = self._positions.of(code, offset)
        if position is None:
            return None
        file = self.paths[self._absolute(code.co_filename)]
        frame = Frame(file, _function_name(code), *position)
        if frame not in self.frames:
            self._frame_list.append(frame)
        return self.frames[frame]

    def roundings(self, found: Iterable[Rounded]) -> tuple[Rounding, ...]:
        """Those of the functions that have a part in this program."""
        codes, kept = {number for number, _ in self._frame_numbers}, []
        for code, offset, written, dtype, result in found:
            if id(code) in codes and (frame := self._frame(code, offset)) is not None:
                kept.append(Rounding(frame, repr(written), dtype, result))
        return tuple(kept)

    def _scope(self, name_stack: Any) -> int:
        return self.scopes[Scope(str(name_stack), *jaxprs.scope_parts(name_stack))]

    def files(self) -> tuple[SourceFile, ...]:
        return tuple(_source_file(path, self._text(path)) for path in self.paths)


def _absolute_path(path: str) -> str:
    return path if path.startswith("<") else os.path.abspath(path)


def _function_name(code: CodeType) -> str:
    return str(getattr(code, "co_qualname", code.co_name)).rpartition("<locals>.")[2]


def _text_of(path: str) -> str:
    text = code_owners.loaded_text.get(path) or read_code(path)
    return text if len(text) <= MAX_SOURCE_BYTES else ""


def _source_file(path: str, text: str) -> SourceFile:
    library = code_owners.owner(path) == "library"
    return SourceFile(
        ipython.cell_name(path) or path,
        library,
        text and digest(text),
        None if library else text or None,
    )


def line_of(equation: Any) -> str:
    """As in ` at model.py:12`: the user's innermost line, or else a library's. It may be empty."""
    frames = tracebacks.all_frames(equation.source_info.traceback)
    for wanted in ("user", "library"):
        for code, offset in frames:
            if code_owners.owner(code.co_filename) != wanted:
                continue
            if position := tracebacks.Positions().of(code, offset):
                name = ipython.cell_name(code.co_filename) or os.path.basename(code.co_filename)
                return f" at {name}:{position[0]}"
    return ""


def has_user_frame(jaxpr: Any) -> bool:
    """Whether the user's code made any equation, in this body or below it."""
    pending, seen = [jaxpr], set()
    while pending:
        body = pending.pop()
        for equation in jaxprs.opened(body).eqns:
            frames = tracebacks.raw_frames(equation.source_info.traceback, body is not jaxpr)
            if any(code_owners.owner(code.co_filename) == "user" for code, _ in frames):
                return True
            for _, inner in jaxprs.search(tuple(equation.params.values()), ""):
                if id(inner) not in seen:
                    seen.add(id(inner))
                    pending.append(inner)
    return False
