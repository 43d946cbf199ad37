"""The words of a slide."""

from __future__ import annotations

from typing import Literal, NamedTuple


class Phrase(NamedTuple):
    """A run of words in one style."""

    text: str
    style: Literal["plain", "strong", "code", "block"]


class Caption(NamedTuple):
    title: str
    paragraphs: tuple[tuple[Phrase, ...], ...] = ()
