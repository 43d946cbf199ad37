"""`jaxpr-tui run`: all that a script traces."""

from __future__ import annotations

import argparse
import re
from collections.abc import Sequence

from jaxpr_tui.analysis.reports import REPORTS, nan_report
from jaxpr_tui.cli import starting
from jaxpr_tui.cli.reading import groups, tracing_options
from jaxpr_tui.cli.reading.parser import Parser
from jaxpr_tui.control.options import Options
from jaxpr_tui.extension.installed import QUESTIONS
from jaxpr_tui.program.errors import usage_error
from jaxpr_tui.protocol.job import Script
from jaxpr_tui.view.startup import StartupOptions


def _parser() -> Parser:
    parser = Parser("run", "jaxpr-tui run [OPTION ...] SCRIPT|-m MODULE [its args ...]")
    parser.flag("-m", "what follows is a module, as for python -m")
    parser.option("--stop-at", metavar="NAME", help="end the script once this function is traced")
    parser.option("--call", metavar="N", type=_call, help="with --stop-at: end it at its Nth call")
    parser.flag("--stop-at-nan", "end the script when a jitted call returns a NaN, and open it")
    groups.asking(parser)
    groups.running(parser)
    groups.choosing(parser)
    groups.formats(parser)
    groups.saving(parser)
    groups.sharing(parser)
    groups.watching(parser)
    groups.process(parser, binds_axes=False)
    groups.screen(parser)
    return parser


def _call(text: str) -> int:
    if not re.fullmatch(r"\s*0*[1-9][0-9]{0,17}\s*", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number, counting from 1")
    return int(text)


def read(words: Sequence[str], directory: str | None) -> Options:
    """The script's own arguments are passed on exactly as they were typed."""
    parser = _parser()
    end = _end_of_own(parser, words)
    own, theirs = words[:end], words[end:]
    given = parser.read([word for word in own if word != "--"])
    is_the_scripts = given.max is not None or "--" in own
    if not is_the_scripts and any(word.partition("=")[0] == "--max" for word in theirs):
        raise usage_error(
            "The --max after the script would go to the script, and guard nothing.",
            "Put it before the script. If it is the script's own, write: run -- SCRIPT --max ...",
        )
    parser.require(theirs, least=1)
    script = Script(theirs[0], tuple(theirs[1:]), given.m, given.stop_at, given.call)
    script = script._replace(stop_at_nan=given.stop_at_nan)
    job = tracing_options.job_of(script, given, directory)
    _check_stop(script)
    options = tracing_options.options_of(given, own, job)
    if options.watch and not script.stop_at:
        raise usage_error(
            "--watch would run the whole script on every save.", "Add --stop-at NAME."
        )
    kept = _keeping_arguments(script, options.startup, is_guard=options.bound is not None)
    options.job = job._replace(source=kept)
    return options


def _end_of_own(parser: Parser, words: Sequence[str]) -> int:
    end = 0
    while end < len(words) and words[end].startswith("-"):
        word, end = words[end], end + 1
        if word == "--" and list(words[end : end + 1]) == ["-m"]:
            continue
        if word in ("-m", "--"):
            break
        if parser.takes_value.get(word):
            end += 1
    return end


def _check_stop(script: Script) -> None:
    if not re.fullmatch(r"[^#]+(#[1-9][0-9]{0,5})?", script.stop_at or "none"):
        raise usage_error(f"Cannot read --stop-at {script.stop_at}.", "Write NAME, or NAME#2.")
    if script.call and script.stop_at_nan:
        raise usage_error("--call and --stop-at-nan exclude each other.", "Choose one.")
    if script.call and not script.stop_at:
        raise usage_error("--call counts the calls of one function.", "Add --stop-at NAME.")
    if script.stops_at_a_call and "#" in (script.stop_at or ""):
        raise usage_error(
            "Calls are counted over all the traces of a function.",
            f"Write --stop-at {(script.stop_at or '').partition('#')[0]}.",
        )


def _keeping_arguments(script: Script, startup: StartupOptions, is_guard: bool) -> Script:
    """A script's programs run on the arguments of a real call, which must be kept as it is made."""
    for_report = [REPORTS[startup.report].needs] if startup.report else []
    will_run = any(QUESTIONS[kind].runs for kind in (*startup.asked, *for_report) if kind)
    if script.stop_at or script.stop_at_nan:  # The call at which it stops is at hand.
        return script._replace(will_run=will_run and startup.program is not None)
    judged = [*for_report, *startup.asked] if is_guard else for_report
    report = nan_report()
    seeks_nan = report is not None and REPORTS[report].needs in judged
    return script._replace(will_run=will_run, seeks_nan=seeks_nan)


def main(options: Options) -> int:
    if starting.has_ui(options):
        return starting.explore(options)
    from jaxpr_tui.cli.batch import scripts

    return scripts.run(options)
