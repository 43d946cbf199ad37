"""`jaxpr-tui diff`: what has changed between two targets or snapshots."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Sequence

from jaxpr_tui.analysis.reports import comparing_report
from jaxpr_tui.cli import starting
from jaxpr_tui.cli.reading import groups, tracing_options
from jaxpr_tui.cli.reading.parser import Parser
from jaxpr_tui.control.checkouts import with_checkouts
from jaxpr_tui.control.options import Options
from jaxpr_tui.extension import installed
from jaxpr_tui.program.errors import usage_error
from jaxpr_tui.protocol.job import Job


def _parser() -> Parser:
    parser = Parser("diff", "jaxpr-tui diff OLD NEW [ARG ...]")
    groups.comparing(parser)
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
        return tracing_options.file_job(word, directory) or traced

    old, new = with_checkouts(*map(job_of, given.words[:2]))
    report, asks = _read_comparing(given, old, new)
    given = Namespace(**{**vars(given), "report": report})
    options = tracing_options.options_of(given, words, new, old)
    options.startup = options.startup._replace(asks=asks)
    return options


def _read_comparing(
    given: Namespace, old: Job, new: Job
) -> tuple[str | None, tuple[tuple[str, float], ...]]:
    """The report, which any option for running both sides stands for, and the fields they set."""
    kind, values = comparing_report(), vars(given)
    found = {
        it: values[it.flag.removeprefix("--")] for it in installed.options(of_two_programs=True)
    }
    used = [it for it, value in found.items() if value is not None and value is not False]
    if used and given.report not in (None, kind):
        raise usage_error(f"{used[0].flag} and --report exclude each other.", "Choose one.")
    report = kind if used else given.report
    runs_both = kind is not None and report == kind
    if given.output is not None and not runs_both:
        raise usage_error("Under diff, -o saves a comparison of numbers.", "Add --values.")
    if runs_both and (saved := old.file or new.file):
        raise usage_error(
            f"{saved.path} is a file, which has neither the code nor the inputs to run.",
            "Name two targets. git worktree gives the old code a directory of its own.",
        )
    return report, tuple((it.sets, found[it]) for it in used if it.sets)


def main(options: Options) -> int:
    if starting.has_ui(options):
        return starting.explore(options)
    from jaxpr_tui.cli.batch import comparing, two_runs

    if (kind := options.startup.report) and kind == comparing_report():
        return two_runs.run(options, kind)

    return comparing.run(options)
