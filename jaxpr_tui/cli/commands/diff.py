"""`jaxpr-tui diff`: what has changed between two targets or snapshots."""

from __future__ import annotations

from collections.abc import Sequence

from jaxpr_tui.cli import starting
from jaxpr_tui.cli.reading import groups, tracing_options
from jaxpr_tui.cli.reading.parser import Parser
from jaxpr_tui.control.checkouts import with_checkouts
from jaxpr_tui.control.options import Options
from jaxpr_tui.protocol.job import Job


def _parser() -> Parser:
    parser = Parser("diff", "jaxpr-tui diff OLD NEW [ARG ...]")
    groups.running(parser)
    groups.transforming(parser)
    groups.choosing(parser)
    groups.formats(parser)
    groups.sharing(parser)
    groups.process(parser, binds_axes=True)
    parser.flag("--exit-code", "exit 3 if there is a difference")
    groups.screen(parser)
    return parser


def read(words: Sequence[str], directory: str | None) -> Options:
    parser = _parser()
    given = parser.read(words)
    parser.require(given.words, least=2)

    def job_of(word: str) -> Job:
        traced = tracing_options.target_job(word, given.words[2:], given, directory)
        return tracing_options.snapshot_job(word, directory) or traced

    old, new = with_checkouts(*map(job_of, given.words[:2]))
    return tracing_options.options_of(given, words, new, old)


def main(options: Options) -> int:
    if starting.has_ui(options):
        return starting.explore(options)
    from jaxpr_tui.cli.batch import comparing

    return comparing.run(options)
