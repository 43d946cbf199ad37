"""The options that several commands have, in groups, each in the order of the help."""

from __future__ import annotations

import argparse
import re

from jaxpr_tui.analysis import query
from jaxpr_tui.analysis.flat import CHARGES
from jaxpr_tui.analysis.groups import GROUPINGS
from jaxpr_tui.analysis.reports import REPORTS
from jaxpr_tui.cli.reading.parser import Parser
from jaxpr_tui.extension import installed
from jaxpr_tui.program import transforms
from jaxpr_tui.program.gpus import GPUS

FORMATS = {
    "print": "write text to stdout; the default when that is not a terminal",
    "json": "write JSON to stdout",
    "markdown": "write the report, the diff or the overview, short enough for a comment",
    "html": "write one page with the tree, which needs no server",
}


def asking(parser: Parser) -> None:
    for option in installed.options():
        if not option.prints:
            parser.flag(option.flag, option.help)


def comparing(parser: Parser) -> None:
    for option in installed.options(of_two_programs=True):
        if option.sets:
            parser.option(option.flag, metavar="X", type=_fraction, help=option.help)
        else:
            parser.flag(option.flag, option.help)
    parser.option("-o", dest="output", metavar="FILE.jaxprz", help="save NEW with that comparison")


def running(parser: Parser) -> None:
    parser.option("--seed", metavar="N", type=_seed, help="accept made-up inputs, from this seed")
    parser.flag("--allow-effects", "let a run call the callbacks whose results it needs")


def transforming(parser: Parser) -> None:
    help = f"outermost first: {' '.join(transforms.NAMES)}"
    parser.option("-t", action="append", metavar="TRANSFORMS", help=help)


def choosing(parser: Parser) -> None:
    view = "how the equations are grouped; a large program opens on its outline"
    parser.option("--view", choices=GROUPINGS, type=str.lower, help=view)
    parser.flag("--dce", "start with dead code removed")
    terms = f"keep matching equations: {query.TERMS}  {query.MORE_TERMS}"
    parser.option("--filter", metavar="QUERY", help=terms)
    parser.option("--report", metavar="KIND", type=str.lower, help=f"one of: {' '.join(REPORTS)}")
    parser.option("--by", choices=CHARGES, type=str.lower, help="what the rows of a report are")
    guard = "exit 3 if the report's total or the matches are above N"
    parser.option("--max", metavar="N", help=guard)
    parser.option("--program", metavar="NAME[#N]", help="choose one program of a run or a snapshot")
    parser.option("--keys", help="press these keys once loaded, as in 'j w D / text:tanh enter'")


def formats(parser: Parser) -> None:
    for name, help in FORMATS.items():
        parser.flag(f"--{name}", help)


def saving(parser: Parser) -> None:
    for option in installed.options():
        if option.prints:
            parser.flag(option.flag, option.help)
    parser.option("-o", dest="output", metavar="FILE.jaxprz", help="save a snapshot")


def sharing(parser: Parser) -> None:
    parser.flag("--no-source", "leave source and numbers out of a snapshot, a page or Markdown")


def watching(parser: Parser) -> None:
    parser.flag("--watch", "trace again whenever a file that was used is saved")


def process(parser: Parser, binds_axes: bool) -> None:
    parser.option(
        "--python", metavar="PATH", help="trace with another Python, which needs only JAX"
    )
    gpu = f"compile for a GPU that need not be here: {' '.join(GPUS)}"
    parser.option("--gpu", metavar="NAME", help=gpu)
    parser.option("--devices", metavar="N", type=_positive, help="fake N CPU devices, or GPUs")
    if binds_axes:
        help = "bind an axis name"
        parser.option("--axis", metavar="NAME=SIZE", action="append", type=_axis, help=help)
    parser.flag("--x64", "trace in 64-bit mode")


def screen(parser: Parser, shows_keys: bool = False) -> None:
    themes = "dark, light, contrast, or one of Textual's"
    parser.option("--theme", metavar="NAME", type=str.lower, help=themes)
    parser.option(
        "--show-keys",
        action=argparse.BooleanOptionalAction,
        default=shows_keys,
        help="echo each key and what it did",
    )
    parser.version()


def _positive(text: str) -> int:
    if not re.fullmatch(r"\s*[1-9][0-9]{0,5}\s*", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to 999999")
    return int(text)


def _fraction(text: str) -> float:
    if not re.fullmatch(r"\s*([0-9]{1,9}\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2})?\s*", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of 0 or more, such as 1e-3")
    return float(text)


def _seed(text: str) -> int:
    if not re.fullmatch(r"\s*[0-9]{1,20}\s*", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 0 or more")
    return int(text)


def _axis(text: str) -> tuple[str, int]:
    name, _, size = text.rpartition("=")
    if not name.strip():
        raise argparse.ArgumentTypeError(f"write it as in i=8, not {text!r}")
    return name.strip(), _positive(size)
