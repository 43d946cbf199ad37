"""From the locations in StableHLO text to the equations, each at its own call site."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from graphlib import TopologicalSorter

from jaxpr_tui.features.compiler.record.stablehlo import StableHlo, assembled
from jaxpr_tui.program.model import Program
from jaxpr_tui.program.paths import TOP, PathTable
from jaxpr_tui.xla.tags import Tags, paths_of, tags_in

_ALIAS = re.compile(r"#loc\d*")
# A function may be called `loc`, or end in it.
_PIECE = re.compile(r'"(?:\\.|[^"\\])*"| ?(?<![\w@$.%#-])loc\(|[()]')
_SYMBOL = re.compile(r'@("(?:\\.|[^"\\])*"|[\w$.-]+)')


def read(text: str, program: Program) -> StableHlo:
    """`text` has a location on every operation, and the result has none."""
    lines, tags = _without_locations(text)
    functions = _functions(lines)
    callees = {
        number: [name for name in _SYMBOL.findall(lines[number]) if name in functions]
        for numbers in functions.values()
        for number in numbers[1:]
        if "@" in lines[number]
    }
    callers: dict[str, set[str]] = {name: set() for name in functions}
    for name, numbers in functions.items():
        for callee in (callee for number in numbers for callee in callees.get(number, ())):
            callers[callee].add(name)
    table = PathTable(program)
    owners: list[list[int]] = [[] for _ in lines]
    # For each function, the equations that call it.
    contexts: defaultdict[str, set[int]] = defaultdict(set, main={TOP})
    for name in TopologicalSorter(callers).static_order():
        around = sorted(contexts[name])
        for number in functions[name]:
            if tags[number]:
                owners[number] = paths_of(table, around, tags[number])
            for callee in callees.get(number, ()):
                contexts[callee].update(owners[number] or around)
    return assembled("\n".join(lines), table, owners)


def _functions(lines: Sequence[str]) -> dict[str, list[int]]:
    """The numbers of the lines of each function, beginning with its signature."""
    functions: dict[str, list[int]] = {}
    current: list[int] = []
    for number, line in enumerate(lines):
        if line.lstrip().startswith("func.func") and (name := _SYMBOL.search(line)):
            current = functions[name[1]] = []
        current.append(number)
    return functions


def _without_locations(text: str) -> tuple[list[str], list[Tags]]:
    aliases, lines = {}, []
    for line in text.rstrip().split("\n"):
        if line.startswith("#loc"):
            alias, _, location = line.partition(" = ")
            aliases[alias] = location
        elif line:
            lines.append(line)

    @cache
    def tags_at(location: str) -> Tags:
        if found := tags_in(location):
            return found
        inner = (tags_at(aliases.get(alias, "")) for alias in _ALIAS.findall(location))
        return next(filter(None, inner), ())

    tags: list[Tags] = [()] * len(lines)
    # An operation with regions has its location on its closing line, not on its first.
    waiting: list[tuple[int, int]] = []
    for number, line in enumerate(lines):
        lines[number], location = _split_location(line)
        indent = len(line) - len(line.lstrip())
        waiting.append((indent, number))
        while location and waiting and waiting[-1][0] >= indent:
            tags[waiting.pop()[1]] = tags_at(location)
    return lines, tags


def _split_location(line: str) -> tuple[str, str]:
    """The line without any `loc(...)`, and the one that ended it."""
    kept, start, depth, location = [], 0, 0, ""
    for piece in _PIECE.finditer(line):
        if not depth and piece[0].endswith("loc("):
            kept.append(line[start : piece.start()])
            start, depth = piece.start(), 1
        elif depth and not piece[0].startswith('"'):
            depth += -1 if piece[0] == ")" else 1
            if not depth:
                location, start = line[start : piece.end()], piece.end()
    return "".join([*kept, line[start:]]), location if start == len(line) else ""
