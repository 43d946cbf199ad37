"""The options of the commands that run a script, which stand before the script's own."""

from __future__ import annotations

import argparse
import re
from collections.abc import Collection, Sequence

from jaxpr_tui.analysis.checks import checking
from jaxpr_tui.cli.reading.parser import Parser
from jaxpr_tui.program.errors import usage_error
from jaxpr_tui.protocol.job import Script


def add(parser: Parser) -> None:
    parser.flag("-m", "what follows is a module, as for python -m")
    parser.option("--stop-at", metavar="NAME", help="end the script once this function is traced")
    parser.option("--call", metavar="N", type=_call, help="with --stop-at: end it at its Nth call")


def _call(text: str) -> int:
    if not re.fullmatch(r"\s*0*[1-9][0-9]{0,17}\s*", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number, counting from 1")
    return int(text)


def split(parser: Parser, words: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    """Our own words, and then the script with its arguments, exactly as they were typed."""
    end = 0
    while end < len(words) and words[end].startswith("-"):
        word, end = words[end], end + 1
        if word == "--" and list(words[end : end + 1]) == ["-m"]:
            continue
        if word in ("-m", "--"):
            break
        if parser.takes_value.get(word):
            end += 1
    return words[:end], words[end:]


def script_of(
    given: argparse.Namespace, theirs: Sequence[str], stop_at_nan: bool = False
) -> Script:
    script = Script(theirs[0], tuple(theirs[1:]), given.m, given.stop_at, given.call, stop_at_nan)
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
    return script


def checked(script: Script, ignored: Collection[str], allows_effects: bool) -> Script:
    """With all that the checks need from it while it runs."""
    asks = checking.kinds_for_a_script(ignored)
    return script._replace(asks=asks, seeks_nan=bool(asks), allows_effects=allows_effects)
