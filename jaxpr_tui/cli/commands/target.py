"""`jaxpr-tui TARGET`: a function, or a file that holds its program."""

from __future__ import annotations

from collections.abc import Sequence

from jaxpr_tui.cli import starting
from jaxpr_tui.cli.reading import groups, tracing_options
from jaxpr_tui.cli.reading.parser import Parser
from jaxpr_tui.control.options import Options

USAGE = """\
jaxpr-tui TARGET [ARG ...]      explore a function
       jaxpr-tui FILE|FOLDER|-         open a jaxpr, HLO, profile or snapshot
       jaxpr-tui run SCRIPT|-m MODULE  catch the programs that a script traces
       jaxpr-tui check TARGET|SCRIPT   find what is wrong, also with no error
       jaxpr-tui diff OLD NEW [ARG ...]
       jaxpr-tui demo [NAME]
       jaxpr-tui present DECK.md"""


_ABOUT = """\
TARGET is package.module:expr or path/file.py:expr.
An ARG is a Python expression in which a type stands for an abstract array:

  jaxpr-tui model.py:loss 'f32[8,128]' '{"w": bf16[128,4]}' n=3 -t vmap,grad

New here? Try: jaxpr-tui demo"""


def _parser() -> Parser:
    parser = Parser("", USAGE, _ABOUT)
    groups.asking(parser)
    groups.running(parser)
    groups.transforming(parser)
    groups.choosing(parser)
    groups.formats(parser)
    groups.saving(parser)
    groups.sharing(parser)
    groups.watching(parser)
    groups.process(parser, binds_axes=True)
    groups.screen(parser)
    return parser


def read(words: Sequence[str], directory: str | None) -> Options:
    parser = _parser()
    given = parser.read(words)
    parser.require(given.words, least=1)
    word, *arguments = given.words
    job = tracing_options.target_or_file(word, arguments, given, directory)
    return tracing_options.options_of(given, words, job)


def main(options: Options) -> int:
    if starting.has_ui(options):
        return starting.explore(options)
    from jaxpr_tui.cli.batch import one_job

    return one_job.of_target(options)
