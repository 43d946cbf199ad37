"""`jaxpr-tui run`: all that a script traces."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from jaxpr_tui.analysis.reports import REPORTS, nan_report
from jaxpr_tui.cli import starting
from jaxpr_tui.cli.reading import groups, script_options, tracing_options
from jaxpr_tui.cli.reading.parser import Parser
from jaxpr_tui.control.options import Options
from jaxpr_tui.extension.installed import QUESTIONS
from jaxpr_tui.program.errors import usage_error
from jaxpr_tui.protocol.answers import encoded
from jaxpr_tui.protocol.job import Script
from jaxpr_tui.view.startup import StartupOptions


def _parser() -> Parser:
    parser = Parser("run", "jaxpr-tui run [OPTION ...] SCRIPT|-m MODULE [its args ...]")
    script_options.add(parser)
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


def read(words: Sequence[str], directory: str | None) -> Options:
    """The script's own arguments are passed on exactly as they were typed."""
    parser = _parser()
    own, theirs = script_options.split(parser, words)
    given = parser.read([word for word in own if word != "--"])
    is_the_scripts = given.max is not None or "--" in own
    if not is_the_scripts and any(word.partition("=")[0] == "--max" for word in theirs):
        raise usage_error(
            "The --max after the script would go to the script, and guard nothing.",
            "Put it before the script. If it is the script's own, write: run -- SCRIPT --max ...",
        )
    parser.require(theirs, least=1)
    script = script_options.script_of(given, theirs, given.stop_at_nan)
    job = tracing_options.job_of(script, given, directory)
    options = tracing_options.options_of(given, own, job)
    if options.watch and not script.stop_at:
        raise usage_error(
            "--watch would run the whole script on every save.", "Add --stop-at NAME."
        )
    kept = _keeping_arguments(script, options.startup, is_guard=options.bound is not None)
    options.job = job._replace(source=_with_plan(kept, options))
    return options


def _with_plan(script: Script, options: Options) -> Script:
    """The ranks of a job must know what will be asked, while they are still together."""
    startup = options.startup
    names = [startup.report, nan_report() if script.stop_at_nan else None]
    fields: dict[str, Mapping[str, object]] = {kind: {} for kind in startup.asked}
    reports = [REPORTS[name] for name in names if name]
    fields |= {report.needs: report.asks for report in reports if report.needs}
    planned = []
    for kind, asks in fields.items():
        if (question := QUESTIONS[kind]).runs and not question.next_round:
            planned.append((kind, encoded(question.request(**asks) if question.request else None)))
    return script._replace(
        planned=tuple(planned),
        planned_for=startup.program or "",
        output=options.output or "",
        allows_effects=startup.run.allows_effects,
    )


def _keeping_arguments(script: Script, startup: StartupOptions, is_guard: bool) -> Script:
    """A script's programs run on the arguments of a real call, which must be kept as it is made."""
    if startup.report and REPORTS[startup.report].is_of_checks:
        return script_options.checked(script, (), startup.run.allows_effects)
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
