"""Text as people save it: with colours, from Windows, quoted in a log or behind a rank's number."""

from __future__ import annotations

import json
import os
import re

from jaxpr_tui.program.text import without_colours

_START = re.compile(r"\{ lambda [^\n;]*+[;\n]|HloModule [\w.<$-]")
_ESCAPED = re.compile(r"\. let\\n|\\n(?:\\r|\\n)*(?:ENTRY |%|FileNames)")
_ESCAPE = re.compile(r"""\\([nr\\'"])""")
_SPELT_OUT = {"n": "\n", "r": ""}
_DEFINITION = re.compile(r"[\]}] = \S| = \S+ [\w-]+\(")
_LOOK_AHEAD = 1 << 20


def plain_text(data: bytes) -> str:
    """Each line keeps its number, unless the text is the `repr` of a string."""
    text = data.decode(json.detect_encoding(data), errors="replace")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    text = without_colours(text).replace("\xa0", " ").replace("\0", "\ufffd")
    if "\\n" in text:
        text = "\n".join(map(_unescaped, text.split("\n")))
    if " \n" in text or "\t\n" in text:
        text = "\n".join(line.rstrip(" \t") for line in text.split("\n"))
    return _without_prefixes(text)


def _unescaped(line: str) -> str:
    if not (_ESCAPED.search(line) and _START.search(line)):
        return line
    return _ESCAPE.sub(lambda found: _SPELT_OUT.get(found[1], found[1]), line)


def _without_prefixes(text: str) -> str:
    """A launcher or a logger begins every line alike, but for its numbers."""
    start = _START.search(text)
    end_of_line = text.find("\n", start.end() - 1) if start else -1
    inner = _DEFINITION.search(text, end_of_line, end_of_line + _LOOK_AHEAD)
    if start is None or end_of_line < 0 or inner is None:
        return text
    heads = [re.split(r"\blet ", _before(text, it.start()))[0] for it in (start, inner)]
    common = os.path.commonprefix([re.sub(r"\d+", "0", head) for head in heads])
    words = re.sub(r"(?<![^ \t])[a-z%]+$", "", common).rstrip()
    if not words:
        return text
    pattern = re.escape(words).replace("0", r"\d++")
    return re.sub(rf"(?m)^{pattern}[ \t]?", "", text)


def _before(text: str, position: int) -> str:
    return text[text.rfind("\n", 0, position) + 1 : position][:200]


def line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1
