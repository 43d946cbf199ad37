"""Definitions and uses of the `%values` in StableHLO text."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

_VALUE = re.compile(r'"(?:\\.|[^"\\])*"|(%[\w$.]+)(#\d+)?')
_RESULTS = re.compile(r"\s*%[\w$.]+(:\d+)?(, %[\w$.]+(:\d+)?)* = ")
_ARGUMENT = re.compile(r": | = %")


class Mention(NamedTuple):
    line: int
    start: int
    end: int
    name: str
    part: str  # The `#1` of a use of one result among several.
    role: Literal["result", "block argument", "use"]


def mentions(lines: Sequence[str], number: int) -> list[Mention]:
    line = lines[number]
    results = _RESULTS.match(line)
    found = []
    for match in _VALUE.finditer(line):
        if not match[1]:
            continue
        role: Literal["result", "block argument", "use"] = "use"
        if results and match.start() < results.end():
            role = "result"
        elif _ARGUMENT.match(line, match.end()):
            role = "block argument"
        found.append(Mention(number, *match.span(), match[1], match[2] or "", role))
    return found


def definition_and_uses(
    lines: Sequence[str], chosen: Mention
) -> tuple[Mention | None, list[Mention]]:
    """MLIR reuses a name only in a sibling region or function, so a definition reaches the next."""

    def named(number: int) -> list[Mention]:
        candidates = mentions(lines, number) if chosen.name in lines[number] else []
        return [mention for mention in candidates if mention.name == chosen.name]

    def is_function(number: int) -> bool:
        return lines[number].lstrip().startswith("func.func")

    definition = None
    for number in range(chosen.line, -1, -1):
        definition = next((mention for mention in named(number) if mention.role != "use"), None)
        if definition or is_function(number):
            break
    if definition is None:
        return None, [chosen]
    uses = []
    for number in range(definition.line, len(lines)):
        here = [mention for mention in named(number) if mention != definition]
        if number > definition.line and (is_function(number) or any(m.role != "use" for m in here)):
            break
        uses += [mention for mention in here if chosen.part in ("", mention.part)]
    return definition, uses
