"""Finding the jaxprs in a text, and telling one that is cut off from one that is damaged."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from jaxpr_tui.loading.files.jaxprs import patterns
from jaxpr_tui.loading.files.jaxprs.parser import Parser, TooDeep, Unreadable
from jaxpr_tui.loading.files.jaxprs.syntax import Printed


class Damage(NamedTuple):
    position: int
    cause: str


def jaxprs_in(text: str) -> Iterator[Printed | Damage]:
    start = _next_start(text, 0)
    if (middle := _first_equation(text, len(text) if start is None else start)) is not None:
        found, end = _read(text, middle, is_from_the_middle=True)
        yield found
        start = _next_start(text, end)
    while start is not None:
        found, end = _read(text, start, is_from_the_middle=False)
        yield found
        start = _next_start(text, max(end, start + 1))


def _next_start(text: str, position: int) -> int | None:
    """Of a jaxpr that is no body of another, and no mere mention of one."""
    while (found := text.find("{ lambda ", position)) >= 0:
        line = text.rfind("\n", max(0, found - 5000), found) + 1 or max(0, found - 5000)
        before, position = text[line:found], found + 1
        if not patterns.LAMBDA.match(text, found) or _is_nested(text, line, before):
            continue
        shared = patterns.LET_BEFORE.search(before[-250:])
        return found - len(shared[0]) if shared else found
    return None


def _is_nested(text: str, line: int, before: str) -> bool:
    if patterns.IN_A_PARAM.match(before):
        return True
    is_branch = before.isspace() and len(before) > 4
    return is_branch and text[max(0, line - 500) : line].rstrip().endswith(("(", "}"))


def _first_equation(text: str, end: int) -> int | None:
    """Of a jaxpr that has lost its head. What is left of a body inside it is passed over."""
    lines = [(len(it[1]), it.end(1)) for it in patterns.EQUATION_LINE.finditer(text, 0, end)]
    return min(lines)[1] if lines[1:] else None


def _read(text: str, start: int, is_from_the_middle: bool) -> tuple[Printed | Damage, int]:
    """With the position from which to look for the next."""
    head = text[text.rfind("\n", 0, start) + 1 : start]
    margin = 0 if is_from_the_middle else len(head) - len(head.lstrip())
    parser = Parser(text, start, margin)
    try:
        parser.read_from_the_middle() if is_from_the_middle else parser.read_whole()
    except TooDeep as error:
        return Damage(error.position, error.cause), len(text)
    except Unreadable as error:
        place = max(error.position, start + 1)
        following = _next_start(text, place)
        end = len(text) if following is None else following
        next_line = text.find("\n", place, end)
        goes_on = next_line >= 0 and patterns.LATER_LINE.search(text, next_line, end)
        if goes_on and parser.gap is None:
            return Damage(_word_at(text, place), error.cause), end
        parser.cut_off(place)
        return parser.printed(), end
    return parser.printed(), parser.position


def _word_at(text: str, position: int) -> int:
    gap = patterns.GAP.match(text, position)
    return gap.end() if gap and text[position : position + 1] == "\n" else position
