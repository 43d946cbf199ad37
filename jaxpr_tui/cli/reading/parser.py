"""argparse, with our own errors, and without its printing and exiting."""

from __future__ import annotations

import argparse
import re
from collections.abc import Sequence
from typing import Any, NoReturn

from jaxpr_tui._version import VERSION
from jaxpr_tui.program.errors import suggestion, usage_error


class HelpOrVersion(Exception):
    """Its message is what to print."""


class _Tell(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any) -> NoReturn:
        raise HelpOrVersion(self.const or parser.format_help())


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str, usage: str, about: str | None = None) -> None:
        super().__init__(
            prog=f"jaxpr-tui {command}".strip(),
            usage=usage,
            description=about,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
            add_help=False,
        )
        self.takes_value: dict[str, bool] = {}  # For each of its options.
        self.add_argument("words", nargs="*", type=_unspaced, help=argparse.SUPPRESS)
        self.option("-h", "--help", action=_Tell, nargs=0, help="show this help message and exit")

    def option(self, *names: str, **details: Any) -> None:
        action = self.add_argument(*names, **details)
        self.takes_value.update(dict.fromkeys(action.option_strings, action.nargs != 0))

    def flag(self, name: str, help: str) -> None:
        self.option(name, action="store_true", help=help)

    def version(self) -> None:
        help = "show program's version number and exit"
        self.option("--version", action=_Tell, nargs=0, const=f"jaxpr-tui {VERSION}", help=help)

    def error(self, message: str) -> NoReturn:
        unknown = re.match(r"unrecognized arguments: (--[\w-]+)", message)
        near = suggestion(unknown[1], self.takes_value) if unknown else ""
        raise usage_error(f"{message[:1].upper()}{message[1:]}.{near}", f"See: {self.prog} --help")

    def read(self, words: Sequence[str]) -> argparse.Namespace:
        """Options and other words may come in any order."""
        # A leading space keeps argparse from taking an ARG such as -1e-3 for an option.
        spaced = [f" {word}" if re.match(r"-\.?\d", word) else word for word in _attached(words)]
        return self.parse_intermixed_args(spaced)

    def require(self, words: Sequence[str], least: int, most: int | None = None) -> None:
        if len(words) < least or (most is not None and len(words) > most):
            raise usage_error(f"usage: {self.usage}", f"See: {self.prog} --help")


def _unspaced(word: str) -> str:
    return word.removeprefix(" ")


def _attached(words: Sequence[str]) -> list[str]:
    """argparse would take the `-dead` of `--filter -dead` for an option."""
    attached: list[str] = []
    for word in words:
        if attached and attached[-1] == "--filter" and re.match(r"-[^-]", word):
            attached[-1] += f"={word}"
        else:
            attached.append(word)
    return attached
