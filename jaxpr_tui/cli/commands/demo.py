"""`jaxpr-tui demo`: the tour, or one of its slides."""

from __future__ import annotations

from collections.abc import Sequence

from jaxpr_tui.cli.reading import groups
from jaxpr_tui.cli.reading.parser import Parser
from jaxpr_tui.control.options import Options
from jaxpr_tui.output.streams import has_terminal, write_lines


def read(words: Sequence[str], _directory: str | None) -> Options:
    parser = Parser("demo", "jaxpr-tui demo [NAME]")
    groups.screen(parser)
    given = parser.read(words)
    parser.require(given.words, least=0, most=1)
    return Options(name=next(iter(given.words), None), theme=given.theme, show_keys=given.show_keys)


def main(options: Options) -> int:
    from jaxpr_tui.cli import talks
    from jaxpr_tui.control import demos

    if options.name is None and not has_terminal():
        write_lines(f"{name:<12} {text}" for name, text in demos.catalogue().items())
        return 0
    return talks.give(demos.play(options.name, talks.read_slide), options)
