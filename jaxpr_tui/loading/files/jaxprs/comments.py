"""The comments that `source_info=True` and `name_stack=True` add to a printed jaxpr."""

from __future__ import annotations

import re
from typing import NamedTuple

from jaxpr_tui.xla.stack_frames import Place

_PLACE = re.compile(r"(.+?):(\d{1,9})(?::(\d{1,9}))? \((.*)\)")
_LONGEST = 5000


class Comment(NamedTuple):
    place: Place | None = None
    scope: str = ""


def separated(text: str) -> tuple[str, dict[int, Comment]]:
    """The text without them, and each by the position at which its equation's line now starts."""
    if " #" not in text:
        return text, {}
    lines, comments = text.split("\n"), dict[int, Comment]()
    known: dict[str, Comment | None] = {}
    position = owner = 0
    for number, line in enumerate(lines):
        code, mark, words = line.partition(" #")
        if mark and words not in known:
            known[words] = _read(words.strip())
        comment = known[words] if mark else None
        if comment is not None:
            line = lines[number] = code.rstrip()
        if line:  # A second comment stands alone on the next line.
            owner = position
        if comment is not None:
            earlier = comments.get(owner)
            comments[owner] = _merged(earlier, comment) if earlier else comment
        position += len(line) + 1
    return "\n".join(lines), comments


def _read(words: str) -> Comment | None:
    """None for what is no comment of JAX's, such as a part of a format string."""
    if not words or (words.startswith("[") and words.endswith("]")):
        return Comment(scope=words[1:-1])
    if words.startswith("# ["):  # Some versions put both comments on one line.
        return _read(words[2:])
    words, _, scope = words.partition(" # [")
    found = _PLACE.fullmatch(words.rstrip()) if len(words) < _LONGEST else None
    if found is None or not int(found[2]):
        return None
    return Comment(Place(found[1], found[4], int(found[2]), int(found[3] or 0)), scope[:-1])


def _merged(first: Comment, second: Comment) -> Comment:
    return Comment(first.place or second.place, first.scope or second.scope)
