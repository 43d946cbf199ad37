"""Taking absolute paths and private strings out of a text."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping

from jaxpr_tui.program.errors import short_path
from jaxpr_tui.program.model import WITHHELD

_SHORT = 6  # A shorter string is taken out only where it is a word of its own.
_ABSOLUTE = re.compile(r"(?<![\w.)\]>›/~*…-])/(?:[\w.@+%=-]+/)+[\w.@+%=-]*")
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
        for form in dict.fromkeys([string, repr(string)[1:-1]]):
            if len(form) >= _SHORT:
                text = text.replace(form, WITHHELD)
            else:
                text = re.sub(rf"(?<![\w‹]){re.escape(form)}(?![\w›])", WITHHELD, text)
    return text


class Redaction:
    def __init__(self, private: Iterable[str], paths: Mapping[str, str]) -> None:
        self._private = tuple(private)
        # Only these are known to their ends, if they have spaces in them.
        self._paths = sorted(paths.items(), key=lambda pair: -len(pair[0]))

    def name(self, text: str) -> str:
        """For a name, in which a slash makes no path."""
        return without_strings(text, self._private) if self._private else text

    def text(self, text: str) -> str:
        if "/" in text:
            for path, name in self._paths:
                text = text.replace(path, name)
        text = self.name(text)
        return _ABSOLUTE.sub(lambda found: _relative(found[0]), text) if "/" in text else text


# JAX makes these itself, all over a program.
_PLAIN_NUMBER = re.compile(r"-?([01](\.0*)?(e\+00)?|inf|nan)|true|false|\[\.\.\.\]", re.IGNORECASE)


def is_plain_number(text: str) -> bool:
    return bool(_PLAIN_NUMBER.fullmatch(text))
