"""The command line. A slide's command is read the same way."""

from __future__ import annotations

import argparse
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NoReturn, get_args

from jaxpr_tui._version import VERSION
from jaxpr_tui.analysis import query
from jaxpr_tui.analysis.empty_matches import check_meaning
from jaxpr_tui.analysis.flat import CHARGES
from jaxpr_tui.analysis.guards import Bound, parse_bound
from jaxpr_tui.analysis.reports import REPORTS, check_kind
from jaxpr_tui.control.checkouts import with_checkouts
from jaxpr_tui.program import snapshot, transforms
from jaxpr_tui.program.arguments import rejoined
from jaxpr_tui.program.attachments import ATTACHMENTS
from jaxpr_tui.program.errors import suggestion, usage_error, user_error
from jaxpr_tui.program.values import KIND as VALUES
from jaxpr_tui.protocol.job import Job
from jaxpr_tui.view.input import keys
from jaxpr_tui.view.startup import StartupOptions

Form = Literal["print", "json", "markdown", "html", "stablehlo", "hlo"]
CODE_FORMS = ("stablehlo", "hlo")  # Each is also the kind of an attachment.
USAGE = """\
jaxpr-tui TARGET [ARG ...]      explore a function, or a saved .jaxprz file
       jaxpr-tui run SCRIPT|-m MODULE  catch the programs that a script traces
       jaxpr-tui diff OLD NEW [ARG ...]
       jaxpr-tui demo [NAME]
       jaxpr-tui present DECK.md"""
_ABOUT = """\
TARGET is package.module:expr or path/file.py:expr.
An ARG is a Python expression in which a type stands for an abstract array:

  jaxpr-tui model.py:loss 'f32[8,128]' '{"w": bf16[128,4]}' n=3 -t vmap,grad

New here? Try: jaxpr-tui demo"""
_USAGES = {
    "run": "jaxpr-tui run [OPTION ...] SCRIPT|-m MODULE [its args ...]",
    "diff": "jaxpr-tui diff OLD NEW [ARG ...]",
    "demo": "jaxpr-tui demo [NAME]",
    "present": "jaxpr-tui present DECK.md",
}


@dataclass
class Options:
    command: str  # Empty for a plain TARGET.
    job: Job | None = None
    old_job: Job | None = None
    name: str | None = None  # Of a demo or a deck.
    startup: StartupOptions = field(default_factory=StartupOptions)
    form: Form | None = None
    output: str | None = None
    no_source: bool = False
    watch: bool = False
    theme: str | None = None
    show_keys: bool = False
    exit_code: bool = False
    check: bool = False
    bound: Bound | None = None

    @property
    def is_without_ui(self) -> bool:
        compares_report = self.old_job and self.startup.report
        return bool(self.form or self.output is not None or self.is_guard or compares_report)

    @property
    def is_guard(self) -> bool:
        return self.exit_code or self.bound is not None

    def unguarded(self) -> Options:
        return replace(self, bound=None)


class Answered(Exception):
    """`--help` or `--version` was asked for."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        unknown = re.match(r"unrecognized arguments: (--[\w-]+)", message)
        near = suggestion(unknown[1], self._option_string_actions) if unknown else ""
        raise usage_error(f"{message[:1].upper()}{message[1:]}.{near}", f"See: {self.prog} --help")

    def takes_value(self, option: str) -> bool:
        action = self._option_string_actions.get(option)
        return action is not None and action.nargs != 0

    def _print_message(self, message: str, file: Any = None) -> NoReturn:
        raise Answered(message)


def _parser(command: str) -> _Parser:
    parser = _Parser(
        prog=f"jaxpr-tui {command}".strip(),
        usage=_USAGES.get(command, USAGE),
        description=None if command else _ABOUT,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )

    def add(commands: str, *names: str, **details: Any) -> None:
        if (command or "target") in commands.split():
            parser.add_argument(*names, **details)

    def flag(commands: str, name: str, help: str) -> None:
        add(commands, name, action="store_true", help=help)

    every, tracing = "target run diff demo present", "target run diff"
    add(
        every,
        "words",
        nargs="*",
        help=argparse.SUPPRESS,
    )
    flag("run", "-m", "what follows is a module, as for python -m")
    add("run", "--stop-at", metavar="NAME", help="end the script once this function is traced")
    add("run", "--call", metavar="N", type=_call, help="with --stop-at: end it at its Nth call")
    flag("run", "--stop-at-nan", "end the script when a jitted call returns a NaN, and open it")
    flag("target run", "--values", "run the program, and show its values")
    add(tracing, "--seed", metavar="N", type=_seed, help="accept made-up inputs, from this seed")
    flag(tracing, "--allow-effects", "let a run call the callbacks whose results it needs")
    add(
        "target diff",
        "-t",
        action="append",
        metavar="TRANSFORMS",
        help=f"outermost first: {' '.join(transforms.NAMES)}",
    )
    flag(tracing, "--dce", "start with dead code removed")
    add(
        tracing,
        "--filter",
        metavar="QUERY",
        help=f"keep matching equations: {query.TERMS}  {query.MORE_TERMS}",
    )
    add(
        tracing,
        "--report",
        metavar="KIND",
        type=str.lower,
        help=f"one of: {' '.join(REPORTS)}",
    )
    add(tracing, "--by", choices=CHARGES, type=str.lower, help="what the rows of a report are")
    add(
        tracing,
        "--max",
        metavar="N",
        help="exit 3 if the report's total or the matches are above N",
    )
    add(tracing, "--program", metavar="NAME[#N]", help="choose one program of a run or a snapshot")
    add(tracing, "--keys", help="press these keys once loaded, as in 'j w D / text:tanh enter'")
    flag(tracing, "--print", "write text to stdout; the default when that is not a terminal")
    flag(tracing, "--json", "write JSON to stdout")
    flag(
        tracing,
        "--markdown",
        "write the report, the diff or the overview, short enough for a comment",
    )
    flag(tracing, "--html", "write one page with the tree, which needs no server")
    flag("target run", "--stablehlo", "write StableHLO to stdout, or with -o into the snapshot")
    flag("target run", "--hlo", "write XLA's optimized HLO to stdout, or with -o into the snapshot")
    add("target run", "-o", metavar="FILE.jaxprz", help="save a snapshot")
    flag(tracing, "--no-source", "leave source and numbers out of a snapshot, a page or Markdown")
    flag("target run", "--watch", "trace again whenever a file that was used is saved")
    add(tracing, "--python", metavar="PATH", help="trace with another Python, which needs only JAX")
    add(tracing, "--devices", metavar="N", type=_positive, help="fake N CPU devices")
    add(
        "target diff",
        "--axis",
        metavar="NAME=SIZE",
        action="append",
        type=_axis,
        help="bind an axis name",
    )
    flag(tracing, "--x64", "trace in 64-bit mode")
    flag("diff", "--exit-code", "exit 3 if there is a difference")
    flag("present", "--check", "trace every slide and press its keys, without a UI")
    add(
        every,
        "--theme",
        metavar="NAME",
        type=str.lower,
        help="dark, light, contrast, or one of Textual's",
    )
    add(
        every,
        "--show-keys",
        action=argparse.BooleanOptionalAction,
        default=command == "present",
        help="echo each key and what it did",
    )
    add(every, "--version", action="version", version=f"jaxpr-tui {VERSION}")
    return parser


def _positive(text: str) -> int:
    if not re.fullmatch(r"\s*[1-9][0-9]{0,5}\s*", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to 999999")
    return int(text)


def _call(text: str) -> int:
    if not re.fullmatch(r"\s*0*[1-9][0-9]{0,17}\s*", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number, counting from 1")
    return int(text)


def _seed(text: str) -> int:
    if not re.fullmatch(r"\s*[0-9]{1,20}\s*", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 0 or more")
    return int(text)


def _axis(text: str) -> tuple[str, int]:
    name, _, size = text.rpartition("=")
    if not name.strip():
        raise argparse.ArgumentTypeError(f"write it as in i=8, not {text!r}")
    return name.strip(), _positive(size)


def _attached(words: Sequence[str]) -> list[str]:
    """argparse would take the `-dead` of `--filter -dead` for an option."""
    attached: list[str] = []
    for word in words:
        if attached and attached[-1] == "--filter" and re.match(r"-[^-]", word):
            attached[-1] += f"={word}"
        else:
            attached.append(word)
    return attached


def _parse_run(parser: _Parser, words: Sequence[str]) -> dict[str, Any]:
    """The script's own arguments are passed on exactly as they were typed."""
    end = 0
    while end < len(words) and words[end].startswith("-"):
        word, end = words[end], end + 1
        if word == "--" and list(words[end : end + 1]) == ["-m"]:
            continue
        if word in ("-m", "--"):
            break
        if parser.takes_value(word):
            end += 1
    own = [word for word in words[:end] if word != "--"]
    given = vars(parser.parse_args(_attached(own)))
    is_scripts = given["max"] is not None or "--" in words[:end]
    if not is_scripts and any(word.partition("=")[0] == "--max" for word in words[end:]):
        raise usage_error(
            "The --max after the script would go to the script, and guard nothing.",
            "Put it before the script. If it is the script's own, write: run -- SCRIPT --max ...",
        )
    return given | {"words": list(words[end:])}


def parse(words: Sequence[str], directory: str | None = None) -> Options:
    """Paths are relative to `directory`, or else to the working directory."""
    if not words:
        raise usage_error(
            f"usage: {USAGE}", "\nNew here? Try: jaxpr-tui demo\nEvery option: jaxpr-tui --help"
        )
    if any("\0" in word for word in words):
        raise usage_error("The command holds a NUL character.", "Remove it.")
    command = words[0] if words[0] in _USAGES else ""
    near = "" if command else suggestion(words[0], _USAGES)
    if near and words[0].isalpha() and not os.path.exists(f"{words[0]}.py") and len(words[0]) < 9:
        raise usage_error(f"There is no command {words[0]}.{near}", "A TARGET is written mymod:f.")
    parser, words = _parser(command), words[1:] if command else words
    if command == "run":
        given = _parse_run(parser, words)
    else:
        # A leading space keeps argparse from taking an ARG such as -1e-3 for an option.
        spaced = [f" {word}" if re.match(r"-\.?\d", word) else word for word in _attached(words)]
        given = vars(parser.parse_intermixed_args(spaced))
        given["words"] = [word.removeprefix(" ") for word in given["words"]]
    positional, given["directory"] = given["words"], directory
    least, most = {"diff": (2, None), "demo": (0, 1), "present": (1, 1)}.get(command, (1, None))
    if len(positional) < least or (most and len(positional) > most):
        raise usage_error(f"usage: {_USAGES.get(command, USAGE)}", f"See: {parser.prog} --help")
    forms = [form for form in get_args(Form) if given.get(form)]
    switches = ("no_source", "watch", "show_keys", "exit_code", "check")
    options = Options(
        command, theme=given["theme"], **{k: given[k] for k in switches if k in given}
    )
    if command in ("demo", "present"):
        options.name = next(iter(positional), None)
        return options
    targets, arguments = positional[:least], positional[least:]
    options.job = _job(given, targets[-1], arguments, command)
    if command == "diff":
        options.old_job = _job(given, targets[0], arguments, command)
    options.startup, options.output = _startup(given), given.get("o")
    options.form = next(iter(forms), None)
    options.bound = None if given["max"] is None else parse_bound(given["max"])
    if options.is_guard:
        _check_one_guard(words[: len(words) - len(positional)] if command == "run" else words)
    _check(options, forms)
    if options.old_job:
        options.old_job, options.job = with_checkouts(options.old_job, options.job)
    elif options.job.is_script:
        options.job = _keeping_arguments(options.job, options)
    return options


def _keeping_arguments(job: Job, options: Options) -> Job:
    """A script's programs run on the arguments of a real call, which must be kept as it is made."""
    startup = options.startup
    needs = REPORTS[startup.report].needs if startup.report else ""
    will_run = startup.values or bool(needs and ATTACHMENTS[needs].runs)
    if job.stop_at or job.stop_at_nan:  # The call at which it stops is at hand.
        return job._replace(will_run=will_run and startup.program is not None)
    seeks_nan = needs == VALUES or (startup.values and options.bound is not None)
    return job._replace(will_run=will_run, seeks_nan=seeks_nan)


def _job(given: dict[str, Any], target: str, arguments: Sequence[str], command: str) -> Job:
    job = Job(target, x64=given["x64"], devices=given["devices"], python=given["python"])
    job = job._replace(directory=given["directory"])
    if notebook := re.fullmatch(r"(.*\.ipynb)(:.*)?", target, re.DOTALL | re.IGNORECASE):
        raise user_error(
            f"{notebook[1]} is a notebook, which Python cannot import or run.",
            "Call jaxpr_tui.explore(f, x) in a cell, or export it: jupyter nbconvert --to script",
        )
    if command == "run":
        if not re.fullmatch(r"[^#]+(#[1-9][0-9]{0,5})?", given["stop_at"] or "none"):
            raise usage_error(
                f"Cannot read --stop-at {given['stop_at']}.", "Write NAME, or NAME#2."
            )
        return job._replace(
            arguments=tuple(arguments),
            is_script=True,
            is_module=given["m"],
            stop_at=given["stop_at"],
            call=given["call"],
            stop_at_nan=given["stop_at_nan"],
        )
    job = job._replace(
        arguments=rejoined(arguments),
        transforms=",".join(given["t"] or ()),
        axes=tuple(given["axis"] or ()),
    )
    transforms.parse(job.transforms)
    path = os.path.join(job.directory or "", target)
    if not snapshot.looks_like_one(path):
        return job
    if job != Job(target, directory=job.directory) and command != "diff":
        raise usage_error(
            f"{target} is a snapshot, which is traced already.",
            "Leave out the ARGs and the options for tracing.",
        )
    return Job(path, is_snapshot=True)


def _startup(given: dict[str, Any]) -> StartupOptions:
    query.parse(given["filter"] or "")
    if (report := given.get("report")) is not None:
        check_kind(report)
    pressed = keys.parse(given["keys"] or "")
    startup = StartupOptions(given["dce"], given["filter"] or "", report, given["program"], pressed)
    startup = startup._replace(by=given.get("by") or "line")
    return startup._replace(
        values=given.get("values", False), seed=given["seed"], allows_effects=given["allow_effects"]
    )


def _check_stop(job: Job) -> None:
    if job.call and job.stop_at_nan:
        raise usage_error("--call and --stop-at-nan exclude each other.", "Choose one.")
    if job.call and not job.stop_at:
        raise usage_error("--call counts the calls of one function.", "Add --stop-at NAME.")
    if job.stops_at_a_call and "#" in (job.stop_at or ""):
        raise usage_error(
            "Calls are counted over all the traces of a function.",
            f"Write --stop-at {(job.stop_at or '').partition('#')[0]}.",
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
    if options.form in CODE_FORMS:
        raise usage_error(f"--{options.form} and --max exclude each other.", "Choose one.")
    if bound.number < 0 and not options.old_job:
        raise usage_error(f"No total is below --max {bound.text}.", "Only a diff's growth can be.")
    is_about_dead = any(
        term.kind == "dead" and not term.negated for term in query.parse(startup.filter)
    )
    if startup.dce and (kind == "dead" or is_about_dead):
        raise usage_error("--dce removes the dead code that --max is to count.", "Leave it out.")


def _check(options: Options, forms: list[str]) -> None:
    job = options.job
    assert job is not None
    if len(forms) > 1:
        raise usage_error(f"--{forms[0]} and --{forms[1]} exclude each other.", "Choose one.")
    if options.form in CODE_FORMS and options.startup.report:
        raise usage_error(f"--{options.form} and --report exclude each other.", "Choose one.")
    if options.form in CODE_FORMS and options.startup.values and options.output is None:
        raise usage_error(
            f"--{options.form} prints no values.", "Choose one, or save both with -o."
        )
    _check_stop(job)
    if options.is_guard:
        check_meaning(options.startup.filter)
    if options.bound:
        _check_bound(options, options.bound)
    report = REPORTS.get(options.startup.report or "")
    may_run = options.startup.values or options.startup.keys or (report and report.needs == VALUES)
    if not (may_run or job.stop_at_nan or job.is_snapshot):
        query.check_without_values(query.parse(options.startup.filter))
    is_to_share = options.form in ("html", "markdown")
    if options.no_source and not (options.output or is_to_share):
        raise usage_error(
            "--no-source applies to a snapshot, a page or Markdown.", "Add -o FILE.jaxprz."
        )
    if is_to_share and (options.output or "").lower().endswith((".html", ".htm", ".md")):
        hint = f"Write: --{options.form} > {options.output}"
        raise usage_error(f"-o saves a snapshot, and --{options.form} writes to stdout.", hint)
    if options.output is not None and options.output.endswith(".py"):
        raise usage_error(
            f"-o would write a snapshot over {options.output}.", "Name a FILE.jaxprz."
        )
    if options.watch and (forms or options.output or options.bound):
        raise usage_error(
            "--watch needs the UI.", "Leave out -o, --max and the options that write."
        )
    if options.watch and job.is_script and not job.stop_at:
        raise usage_error(
            "--watch would run the whole script on every save.", "Add --stop-at NAME."
        )
