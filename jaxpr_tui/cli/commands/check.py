"""`jaxpr-tui check`: what is wrong with a function, or with all that a script traces."""

from __future__ import annotations

import shlex
from argparse import Namespace
from collections.abc import Sequence

from jaxpr_tui.analysis.checks import checking
from jaxpr_tui.cli.reading import groups, script_options, tracing_options
from jaxpr_tui.cli.reading.parser import Parser
from jaxpr_tui.control.options import Options
from jaxpr_tui.program.errors import usage_error
from jaxpr_tui.protocol.job import Job, Script
from jaxpr_tui.protocol.messages import RunOptions
from jaxpr_tui.view.startup import StartupOptions

_USAGE = """\
jaxpr-tui check TARGET [ARG ...]
       jaxpr-tui check [OPTION ...] SCRIPT|-m MODULE [its args ...]
       jaxpr-tui check --explain NAME"""
_ABOUT = "Exits 3 if a finding is of the kind wrong, and 1 if nothing could be checked."
_FORMATS = {
    "json": "write JSON to stdout",
    "markdown": "write the findings, short enough for a comment",
    "html": "write one page with the findings and the tree",
}


def _parser() -> Parser:
    parser = Parser("check", _USAGE, _ABOUT)
    parser.option("--explain", metavar="NAME", type=_name, help="explain one check, with examples")
    parser.option("--ignore", metavar="NAME", type=_name, action="append", help="leave a check out")
    script_options.add(parser)
    groups.running(parser)
    groups.transforming(parser)
    for name, help in _FORMATS.items():
        parser.flag(f"--{name}", help)
    parser.option("-o", dest="output", metavar="FILE.jaxprz", help="also save a snapshot")
    groups.sharing(parser)
    groups.process(parser, binds_axes=True)
    return parser


def _name(text: str) -> str:
    return text.strip().lower().replace("_", "-")


def read(words: Sequence[str], directory: str | None) -> Options:
    parser = _parser()
    own, theirs = script_options.split(parser, words)
    is_script = "-m" in own or any(word.endswith(".py") and ":" not in word for word in theirs[:1])
    given = parser.read([word for word in (own if is_script else words) if word != "--"])
    ignored = [name.strip() for names in given.ignore or () for name in names.split(",")]
    for name in filter(None, [given.explain, *ignored]):
        checking.check_name(name)
    if given.explain:
        return Options(name=given.explain)
    parser.require(theirs, least=1)
    if is_script:
        job = _script_job(given, theirs, ignored, directory)
    else:
        job = _target_job(given, directory)
    formats = [name for name in _FORMATS if getattr(given, name)]
    if formats[1:]:
        raise usage_error(f"--{formats[0]} and --{formats[1]} exclude each other.", "Choose one.")
    options = Options(
        job,
        startup=StartupOptions(
            run=RunOptions(given.seed, given.allow_effects), is_for_a_page=given.html
        ),
        format=next(iter(formats), None),
        output=given.output,
        no_source=given.no_source,
        ignored=tuple(filter(None, ignored)),
    )
    tracing_options.check_output(options)
    return options


def _script_job(
    given: Namespace, theirs: Sequence[str], ignored: Sequence[str], directory: str | None
) -> Job:
    if given.t or given.axis:
        raise usage_error("-t and --axis apply to a function.", "Name one, as in model.py:loss.")
    script: Script = script_options.script_of(given, theirs)
    script = script_options.checked(script, ignored, given.allow_effects)
    return tracing_options.job_of(script._replace(output=given.output or ""), given, directory)


def _target_job(given: Namespace, directory: str | None) -> Job:
    word, *arguments = given.words
    if given.stop_at or given.call:
        raise usage_error(
            f"--stop-at and --call apply to a script, and {shlex.quote(word)} is none.",
            "A script is a path that ends in .py, or -m MODULE.",
        )
    return tracing_options.target_or_file(word, arguments, given, directory)


def main(options: Options) -> int:
    from jaxpr_tui.cli.batch import checking as command

    return command.run(options) if options.job else command.explain(options.name or "")
