"""Taking absolute paths and private strings out of a text."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping

from jaxpr_tui.program.errors import short_path
from jaxpr_tui.program.model import WITHHELD
from jaxpr_tui.program.text import WORD

_SHORT = 6  # A shorter string is taken out only where it is a word of its own.
_ABSOLUTE = re.compile(r"(?<![\w.)\]>›/~*…-])/(?:[\w.@+%=-]+/)+[\w.@+%=-]*")
_TOKEN = re.compile(r"[\w+-]+")  # One unknown word in it tells on the others.
_INSTALLED = re.compile(r".*/(?:site|dist)-packages/")


def relative_paths(paths: Iterable[str]) -> dict[str, str]:
    """For each absolute one, a name that says nothing of the machine, and no other one has."""
    names = {path: _relative(path) for path in paths if os.path.isabs(path)}
    for depth in range(2, 5):
        taken = Counter(names.values())
        clashing = [path for path, name in names.items() if taken[name] > 1]
        names.update({path: "/".join(path.strip("/").split("/")[-depth:]) for path in clashing})
    return names


def below_installed(path: str) -> str:
    """For a library's file: from its package on."""
    return _relative(path) if os.path.isabs(path) else path


def _relative(path: str) -> str:
    """From its package for a library's, from the working directory, or else its bare name."""
    if installed := _INSTALLED.match(path):
        return path[installed.end() :]
    below = short_path(path)
    is_telling = below != path and below != path.removeprefix("/")
    return below if is_telling and below else os.path.basename(path.rstrip("/"))


def without_strings(text: str, strings: Iterable[str]) -> str:
    for string in sorted(filter(None, strings), key=len, reverse=True):
        # The last is what JAX makes of the name of a function.
        for form in dict.fromkeys([string, repr(string)[1:-1], _as_identifier(string)]):
            if len(form) >= _SHORT:
                text = text.replace(form, WITHHELD)
            else:
                text = re.sub(_as_a_word(form), WITHHELD, text)
    return text


def _as_identifier(string: str) -> str:
    return re.sub(r"\W", "_", string) if len(string) >= _SHORT and WORD.search(string) else string


def spells(code: str, string: str) -> bool:
    return string in code if len(string) >= _SHORT else bool(re.search(_as_a_word(string), code))


def _as_a_word(string: str) -> str:
    letter = r"[^\W_]" if len(string) > 2 else r"\w"  # The x of `x_dim` is not the string "x".
    return rf"(?<!{letter})(?<!‹){re.escape(string)}(?!{letter})(?!›)"


class Redaction:
    def __init__(
        self, private: Iterable[str], paths: Mapping[str, str], unknown: Iterable[str] = ()
    ) -> None:
        """`unknown` are words that no code spells out."""
        self.private, self.unknown = tuple(private), frozenset(unknown)
        self._private_words = {it for it in WORD.findall(" ".join(self.private)) if len(it) > 2}
        # Only these are known to their ends, if they have spaces in them.
        self._paths = sorted(paths.items(), key=lambda pair: -len(pair[0]))

    def name(self, text: str) -> str:
        """For a name, in which a slash makes no path."""
        return self._only_known(without_strings(text, self.private) if self.private else text)

    def text(self, text: str) -> str:
        if "/" in text:
            for path, name in self._paths:
                text = text.replace(path, name)
        if self.private:
            text = without_strings(text, self.private)
        if "/" in text:
            text = _ABSOLUTE.sub(lambda found: _relative(found[0]), text)
        return self._only_known(text)

    def shares_a_word(self, text: str) -> bool:
        """With anything that is withheld."""
        return self._has_unknown(text) or not self._private_words.isdisjoint(WORD.findall(text))

    def _only_known(self, text: str) -> str:
        if not (self.unknown and self._has_unknown(text)):
            return text
        return _TOKEN.sub(lambda it: WITHHELD if self._has_unknown(it[0]) else it[0], text)

    def _has_unknown(self, text: str) -> bool:
        return not self.unknown.isdisjoint(WORD.findall(text))


# JAX makes these itself, all over a program.
_PLAIN_NUMBER = re.compile(r"-?([01](\.0*)?(e\+00)?|inf|nan)|true|false|\[\.\.\.\]", re.IGNORECASE)


def is_plain_number(text: str) -> bool:
    return bool(_PLAIN_NUMBER.fullmatch(text))
