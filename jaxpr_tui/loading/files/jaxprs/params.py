"""The params of a printed equation, each with its text and the bodies that it holds."""

from __future__ import annotations

import re
from collections.abc import Iterator

from jaxpr_tui.loading.files.jaxprs import words
from jaxpr_tui.loading.files.jaxprs.syntax import BODY, Lets, PrintedBody, PrintedOperation
from jaxpr_tui.program.limits import MAX_PARAM_TEXT
from jaxpr_tui.program.model import Param
from jaxpr_tui.program.source_text import digest

_KEY = re.compile(r"([ \t]*+)([A-Za-z_]\w*+)=")
_FLAT_MARK = re.compile(r"[][(){}]|(?:^| )([A-Za-z_]\w*+)=")
_OF_BODIES = re.compile(r"\w*jaxprs?|branches|callee|call|transpose")
_FIELD_OR_BODY = re.compile(rf"(?:(\w++)=)?{BODY}")
_ADDRESS = re.compile(r" (?:object )?at 0x\w+")
_NUMPY_INTEGER = re.compile(r"\bnp\.u?int\d+\((-?\d+)\)")
_STRING = re.compile(r"""'((?:\\.|[^'\\])*+)'|"((?:\\.|[^"\\])*+)"|(?<![\w.])(/[\w./-]++)""")
_OF_NAMES = re.compile(r"ax[ie]s|platforms|^name$|mesh|spec|sharding|np_printoptions|^at$")


class PrintedParams:
    def __init__(self, printed: PrintedOperation) -> None:
        self.texts = dict(_split(printed.params))
        self.held: list[tuple[str, PrintedBody]] = []  # Each under its param, or a field of that.
        self.lacks_a_body = False
        written_out = iter(printed.held)
        for key, text in self.texts.items():
            if BODY in text or _OF_BODIES.fullmatch(key):
                self.texts[key] = self._take_bodies(key, text, written_out, printed)
        self.held += [("body", body) for body in written_out]

    def _take_bodies(
        self, key: str, text: str, written_out: Iterator[PrintedBody], printed: PrintedOperation
    ) -> str:
        lets, count = printed.lets or Lets(), len(self.held)
        parts = [text]
        if text not in lets and text.startswith("(") and "," not in text:
            parts = text[1:].removesuffix(")").split()
        for part in parts:
            if part in lets:
                self.held.append((key, lets[part]))
            elif BODY in part:
                fields = (field or key for field in _FIELD_OR_BODY.findall(part))
                self.held += zip(fields, written_out, strict=False)
            elif key.endswith(("jaxpr", "branches")) and part != "None" and part.isidentifier():
                self.lacks_a_body = True
        bodies = len(self.held) - count
        return text if not bodies else "‹body›" if bodies == 1 else f"‹{bodies} bodies›"

    def prepend(self, key: str, text: str) -> None:
        self.texts = {key: text, **self.texts}

    def described(self) -> dict[str, Param]:
        return {key: _described(key, text) for key, text in self.texts.items()}


def _split(params: str) -> Iterator[tuple[str, str]]:
    for key, text in _by_line(params) if params.startswith("\n") else _flat(params):
        yield key, _NUMPY_INTEGER.sub(r"\1", _ADDRESS.sub("", text))


def _flat(params: str) -> Iterator[tuple[str, str]]:
    key, start, depth = "", 0, 0
    for mark in _FLAT_MARK.finditer(params):
        if mark[1] is None:
            depth += 1 if mark[0] in "([{" else -1
        elif depth <= 0:
            if key:
                yield key, params[start : mark.start()]
            key, start = mark[1], mark.end()
    if key:
        yield key, params[start:]


def _by_line(params: str) -> Iterator[tuple[str, str]]:
    """A line that is not indented goes on with a string, or else is some other output."""
    found: list[tuple[str, list[str]]] = []
    indent = None
    for line in filter(str.strip, params.split("\n")):
        key = _KEY.match(line)
        if key and indent in (None, key[1]):
            indent = key[1]
            found.append((key[2], [line[key.end() :]]))
        elif found and (line[0].isspace() or line[0] in ")]}" or not indent or BODY in line):
            found[-1][1].append(line.strip())
        elif found and found[-1][0] == "fmt":
            found[-1][1].append(line)
    for name, lines in found:
        yield name, ("\n" if name == "fmt" else " ").join(lines)


def _described(key: str, text: str) -> Param:
    if key == "dimension_numbers" and text.startswith("(("):  # JAX prints these tuples as lists.
        text = str(words.value_of(text))
    if key in ("axes", "axis_name"):  # A trace has a name without its quotes.
        text = re.sub(r"'(\w+)'", r"\1", text)
    strings = [text] if key == "fmt" else [_first(found) for found in _STRING.findall(text)]
    free = () if _OF_NAMES.search(key) else tuple(dict.fromkeys(filter(None, strings)))
    whole = digest(text) if len(text) > MAX_PARAM_TEXT else ""
    return Param(key, text[:MAX_PARAM_TEXT], digest=whole, strings=free)


def _first(groups: tuple[str, ...]) -> str:
    return next(filter(None, groups), "")
