"""Where an instruction comes from, by its metadata and the tables at the head of its module."""

from __future__ import annotations

import re
from typing import NamedTuple

from jaxpr_tui.program.limits import MAX_JOINED_FRAMES
from jaxpr_tui.xla.hlo_text import Module

_NUMBERS = re.compile(r"(\w+)=(\d{1,9})\b")
_FRAME_ID = re.compile(r"stack_frame_id=(\d{1,9})")
_INLINE = re.compile(r'source_file="((?:[^"\\]|\\.)*)"(.*)')
_ESCAPE = re.compile(rb"\\([0-3][0-7]{2}|.)")


class Place(NamedTuple):
    path: str
    function: str
    line: int
    column: int = 0
    end_line: int = 0
    end_column: int = 0


def unescaped(text: str) -> str:
    """XLA writes each byte beyond ASCII in octal."""
    if "\\" not in text:
        return text

    def plain(found: re.Match[bytes]) -> bytes:
        return bytes([int(found[1], 8)]) if found[1][1:] else found[1]

    return _ESCAPE.sub(plain, text.encode(errors="replace")).decode(errors="replace")


class StackFrames:
    def __init__(self, module: Module) -> None:
        self._tables = {
            title: dict(line.partition(" ")[::2] for line in lines)
            for title, lines in module.tables.items()
        }
        self._places: dict[int, Place | None] = {}

    def key_of(self, metadata: str) -> str:
        """The same for all instructions that have one stack."""
        start = metadata.find("source_file=")
        return metadata[start if start >= 0 else metadata.rfind("stack_frame_id=") :]

    def stack_of(self, metadata: str) -> list[Place]:
        """The innermost first. An older module has only that one."""
        places: list[Place] = []
        number, seen = int(found[1]) if (found := _FRAME_ID.search(metadata)) else 0, {0}
        while number not in seen and len(places) < MAX_JOINED_FRAMES:
            seen.add(number)
            frame = _numbers(self._entry("StackFrames", number))
            places += filter(None, [self._place(frame.get("file_location_id", 0))])
            number = max(frame.get("parent_frame_id", 1) - 1, 0)  # The text has it plus one.
        if not places and (inline := _INLINE.search(metadata)):
            numbers = _numbers(inline[2].replace("source_", ""))
            places += filter(None, [_place(unescaped(inline[1]), "", numbers)])
        return places

    def _entry(self, table: str, number: int) -> str:
        return self._tables.get(table, {}).get(str(number), "")

    def _place(self, number: int) -> Place | None:
        if number not in self._places:
            numbers = _numbers(self._entry("FileLocations", number))
            path = self._entry("FileNames", numbers.get("file_name_id", 0))
            function = self._entry("FunctionNames", numbers.get("function_name_id", 0))
            self._places[number] = _place(unescaped(path[1:-1]), unescaped(function[1:-1]), numbers)
        return self._places[number]


def _numbers(text: str) -> dict[str, int]:
    return {key: int(number) for key, number in _NUMBERS.findall(text)}


def _place(path: str, function: str, numbers: dict[str, int]) -> Place | None:
    position = [numbers.get(key, 0) for key in Place._fields[2:]]
    return Place(path, function, *position) if path and position[0] else None
