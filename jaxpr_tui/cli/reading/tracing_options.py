"""From the words of a command that traces to its jobs and options, refusing what contradicts."""

from __future__ import annotations

import os
import re
from argparse import Namespace
from collections.abc import Sequence

from jaxpr_tui.analysis import query
from jaxpr_tui.analysis.empty_matches import check_meaning
from jaxpr_tui.analysis.guards import Bound, parse_bound
from jaxpr_tui.analysis.reports import REPORTS, check_kind, nan_report
from jaxpr_tui.cli.reading.groups import FORMATS
from jaxpr_tui.control.options import Options
from jaxpr_tui.extension import installed
from jaxpr_tui.extension.declarations import Option
from jaxpr_tui.loading.files import contents
from jaxpr_tui.program import gpus, transforms
from jaxpr_tui.program.arguments import rejoined
from jaxpr_tui.program.errors import usage_error, user_error
from jaxpr_tui.protocol.job import File, Job, Script, Target
from jaxpr_tui.protocol.messages import RunOptions
from jaxpr_tui.view.input import keys
from jaxpr_tui.view.startup import StartupOptions

_FORMAT_OF_SUFFIX = {".html": "html", ".htm": "html", ".md": "markdown"}


def job_of(source: Target | Script, given: Namespace, directory: str | None) -> Job:
    if notebook := re.fullmatch(r"(.*\.ipynb)(:.*)?", source[0], re.DOTALL | re.IGNORECASE):
        raise user_error(
            f"{notebook[1]} is a notebook, which Python cannot import or run.",
            "Call jaxpr_tui.explore(f, x) in a cell, or export it: jupyter nbconvert --to script",
        )
    gpu = None if given.gpu is None else gpus.checked_name(given.gpu)
    return Job(source, given.x64, given.devices, given.python, directory, gpu)


def target_job(word: str, arguments: Sequence[str], given: Namespace, directory: str | None) -> Job:
    target = Target(word, rejoined(arguments), ",".join(given.t or ()), tuple(given.axis or ()))
    job = job_of(target, given, directory)
    transforms.parse(target.transforms)
    return job


def file_job(word: str, directory: str | None) -> Job | None:
    """None unless the word names a file to read, or a folder of them."""
    path = word if word == contents.STDIN else os.path.join(directory or "", word)
    return Job(File(path)) if word and contents.names_a_file(path) else None


def target_or_file(
    word: str, arguments: Sequence[str], given: Namespace, directory: str | None
) -> Job:
    job, saved = target_job(word, arguments, given, directory), file_job(word, directory)
    if saved and job != Job(Target(word), directory=directory):
        hint = "Leave out -t, --axis, --x64, --devices, --gpu and --python, which need the code."
        if arguments:
            hint = f"It takes no ARGs, such as {arguments[0]}. To write a file, use > FILE."
        raise usage_error(f"{word} is a file, whose program is traced already.", hint)
    return saved or job


def options_of(
    given: Namespace, own_words: Sequence[str], job: Job, old_job: Job | None = None
) -> Options:
    """`own_words` are the command's, without those that go to a script."""
    added = [it for it in installed.options() if _is_given(given, it.flag) and not old_job]
    formats = [name for name in FORMATS if _is_given(given, name)]
    printing = [option for option in added if option.prints]
    options = Options(
        job,
        old_job,
        startup=_startup(given, tuple(option.asks for option in added if not option.prints)),
        format=next(iter(formats), None),
        printed_answer=printing[0].asks if printing else None,
        output=getattr(given, "output", None),
        no_source=given.no_source,
        watch=_is_given(given, "watch"),
        theme=given.theme,
        show_keys=given.show_keys,
        exit_code=_is_given(given, "exit-code"),
        bound=None if given.max is None else parse_bound(given.max),
    )
    if options.is_guard:
        _check_one_guard(own_words)
    outputs = [*(f"--{name}" for name in formats), *(option.flag for option in printing)]
    if len(outputs) > 1:
        raise usage_error(f"{outputs[0]} and {outputs[1]} exclude each other.", "Choose one.")
    if printing:
        _check_printed_answer(options, printing[0])
    if options.is_guard:
        check_meaning(options.startup.filter)
    if options.bound:
        _check_bound(options, options.bound)
    _check_filter(options.startup, job)
    check_output(options)
    return options


def _is_given(given: Namespace, flag: str) -> bool:
    return bool(getattr(given, flag.removeprefix("--").replace("-", "_"), False))


def _startup(given: Namespace, asked: tuple[str, ...]) -> StartupOptions:
    query.parse(given.filter or "")
    if given.report is not None:
        check_kind(given.report)
    return StartupOptions(
        dce=given.dce,
        filter=given.filter or "",
        report=given.report,
        program=given.program,
        keys=keys.parse(given.keys or ""),
        asked=asked,
        by=given.by or "line",
        view=given.view,
        is_for_a_page=given.html,
        run=RunOptions(given.seed, given.allow_effects),
    )


def _check_printed_answer(options: Options, printing: Option) -> None:
    if options.startup.report:
        raise usage_error(f"{printing.flag} and --report exclude each other.", "Choose one.")
    if options.startup.asked and options.output is None:
        title = installed.QUESTIONS[options.startup.asked[0]].title
        raise usage_error(
            f"{printing.flag} prints no {title}.", "Choose one, or save both with -o."
        )
    if options.bound:
        raise usage_error(f"{printing.flag} and --max exclude each other.", "Choose one.")


def _check_filter(startup: StartupOptions, job: Job) -> None:
    """Before anything is traced, unless keys or a file may bring the answer that it needs."""
    if startup.keys or job.file:
        return
    reports = [startup.report, nan_report() if job.script and job.script.stop_at_nan else None]
    answered = [*startup.asked, *(REPORTS[kind].needs for kind in reports if kind)]
    query.check_measures(query.parse(startup.filter), answered)


def check_output(options: Options) -> None:
    is_to_share = options.format in ("html", "markdown")
    if options.no_source and not (options.output or is_to_share):
        raise usage_error(
            "--no-source applies to a snapshot, a page or Markdown.", "Add -o FILE.jaxprz."
        )
    if meant := _FORMAT_OF_SUFFIX.get(os.path.splitext(options.output or "")[1].lower()):
        hint = f"Write: --{meant} > {options.output}"
        raise usage_error(f"-o saves a snapshot, and --{meant} writes to stdout.", hint)
    if options.output is not None and options.output.endswith(".py"):
        raise usage_error(
            f"-o would write a snapshot over {options.output}.", "Name a FILE.jaxprz."
        )
    if options.watch and (options.writes_to_stdout or options.output or options.bound):
        raise usage_error(
            "--watch needs the UI.", "Leave out -o, --max and the options that write."
        )


def _check_one_guard(words: Sequence[str]) -> None:
    """Of an option that is repeated, only the last counts."""
    names = [word.partition("=")[0] for word in words]
    for name in ("--max", "--report", "--filter", "--program"):
        if names.count(name) > 1:
            raise usage_error(f"{name} is given twice.", "Each guard is a command of its own.")


def _check_bound(options: Options, bound: Bound) -> None:
    kind, startup = options.startup.report, options.startup
    if options.exit_code:
        raise usage_error("--exit-code and --max exclude each other.", "Choose one.")
    measure = REPORTS[kind].measure if kind else "count"
    bound.check_measure(measure, f"the {kind} report" if kind else "a filter without --report")
    if bound.number < 0 and not options.old_job:
        raise usage_error(f"No total is below --max {bound.text}.", "Only a diff's growth can be.")
    is_about_dead = any(
        term.kind == "dead" and not term.negated for term in query.parse(startup.filter)
    )
    if startup.dce and (kind == "dead" or is_about_dead):
        raise usage_error("--dce removes the dead code that --max is to count.", "Leave it out.")
