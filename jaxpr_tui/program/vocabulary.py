"""Telling the words that some code spells out from those that only came about in a run.

A secret that a program has encoded, hashed or cut cannot be recognised as that secret. But it is
in no source file, while the name of a layer or the wording of an error is.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path

from jaxpr_tui.program.model import Modules
from jaxpr_tui.program.source_text import FUNCTIONS, parsed, read_code
from jaxpr_tui.program.text import WORD

_NUMBERS = re.compile(r"^(?:\d+[xe])*\d*")  # Also 1e5, and the 4x8x of 4x8xf32.
_PART = re.compile(r"[A-Z]{2,}(?![a-z])|[A-Z]?[a-z]+")
_COUNTER = re.compile(r"\d{0,4}$")
_SHORTEST = 3  # Nearly every pair of letters is a word somewhere, so that it proves nothing.
_FILES_AT_ONCE = 25
# For `bytes.translate`, which splits megabytes several times faster than a regular expression.
_ONLY_WORDS = bytes(it if it > 127 or chr(it).isalnum() else 32 for it in range(256)).lower()

_read_libraries: set[str] = set()
_library_words: set[bytes] = set()


class Vocabulary:
    """It reads only as many files as it takes to find the words that it is asked about."""

    def __init__(self, modules: Modules, traced: Iterable[str] = ()) -> None:
        """`traced` is code as it ran, which may be in no file."""
        self._modules, self._traced = modules, tuple(traced)
        self._own_words: set[bytes] = set()

    def unknown(self, words: Iterable[str]) -> frozenset[str]:
        missing = [it for it in words if not self._knows(it)]
        for own in self._own_texts if missing else ():
            folded = _folded(own)
            if any(part in folded for it in missing for parts in _readings(it) for part in parts):
                self._own_words.update(_words_of_own(own))
                missing = [it for it in missing if not self._knows(it)]
        # Most of what is left is JAX's.
        unread = [it for it in self._modules.libraries if it not in _read_libraries]
        unread.sort(key=lambda path: "/jax/" not in path)
        while missing and unread:
            for path in unread[:_FILES_AT_ONCE]:
                _read_library(path)
            del unread[:_FILES_AT_ONCE]
            missing = [it for it in missing if not self._knows(it)]
        return frozenset(missing)

    def has_quoted(self, string: str) -> bool:
        """Whether the user's code has just this string anywhere, even outside a function."""
        return any(f"{mark}{string}{mark}" in text for text in self._own_texts for mark in "'\"")

    @cached_property
    def _own_texts(self) -> list[str]:
        return [*self._traced, *map(read_code, self._modules.own)]

    def _knows(self, word: str) -> bool:
        return any(
            all(part in self._own_words or part in _library_words for part in parts)
            for parts in _readings(word)
        )


@lru_cache(maxsize=1 << 14)
def _readings(word: str) -> list[tuple[bytes, ...]]:
    """The ways to make it of other words, as code does with `Vmap` + `Dense` or `layer` + 12."""
    bare = _NUMBERS.sub("", word, count=1)
    if word.isdigit():
        return [(_folded(word),)]
    if not bare or len(word) < _SHORTEST:
        return [()]
    readings = [[word]]
    if len(bare) == 1 or bare.isalpha() or "x" in word[: -len(bare)]:
        readings.append([bare])  # A unit, or a dtype.
    stem = _COUNTER.sub("", word, count=1)
    parts = _PART.findall(stem)
    if "".join(parts) == stem and (len(parts) == 1 or min(map(len, parts)) >= _SHORTEST):
        readings.append(parts)
    return [tuple(map(_folded, parts)) for parts in readings]


def _folded(text: str) -> bytes:
    return text.encode(errors="replace").lower()


def _read_library(path: str) -> None:
    with suppress(OSError):
        _library_words.update(Path(path).read_bytes().translate(_ONLY_WORDS).split())
    _read_libraries.add(path)


@lru_cache(maxsize=256)
def _words_of_own(text: str) -> frozenset[bytes]:
    if tree := parsed(text):
        spelt = " ".join(_spelt(tree))
    else:  # All but the strings of the top level.
        spelt = re.sub(r"""(?m)^\S.*['"].*""", "", text)
    return frozenset(map(_folded, [*WORD.findall(spelt), *_PART.findall(spelt)]))


def _spelt(tree: ast.AST) -> Iterator[str]:
    """Names, keys, and the strings in functions. Any other string is a setting, maybe a secret."""
    pending = [(tree, False)]
    while pending:
        node, has_strings = pending.pop()
        if has_strings or not isinstance(node, ast.Constant):
            yield from (value for _, value in ast.iter_fields(node) if isinstance(value, str))
        has_strings = has_strings or isinstance(node, (*FUNCTIONS, ast.Raise, ast.Assert))
        keys = node.keys if isinstance(node, ast.Dict) else ()
        pending += ((key, True) for key in keys if key)
        pending += ((child, has_strings) for child in ast.iter_child_nodes(node))
