"""`jaxpr-tui present`: a talk whose slides are live."""

from __future__ import annotations

import os
from collections.abc import Sequence

from jaxpr_tui.cli.reading import groups
from jaxpr_tui.cli.reading.parser import Parser
from jaxpr_tui.control.options import Options


def read(words: Sequence[str], _directory: str | None) -> Options:
    parser = Parser("present", "jaxpr-tui present DECK.md")
    parser.flag("--check", "trace every slide and press its keys, without a UI")
    groups.screen(parser, shows_keys=True)
    given = parser.read(words)
    parser.require(given.words, least=1, most=1)
    (name,) = given.words
    return Options(name=name, theme=given.theme, show_keys=given.show_keys, check=given.check)


def main(options: Options) -> int:
    from jaxpr_tui.cli import talks
    from jaxpr_tui.control.talk import Talk
    from jaxpr_tui.loading import deck

    path = options.name or ""
    directory = os.path.dirname(os.path.abspath(path))
    return talks.give(Talk(deck.read(path), directory, talks.read_slide), options)
