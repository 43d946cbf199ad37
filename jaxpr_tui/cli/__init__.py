"""The command: it installs the features, chooses a command, and turns errors into exit codes."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Sequence
from contextlib import closing
from types import ModuleType

from jaxpr_tui import features
from jaxpr_tui.cli import starting
from jaxpr_tui.cli.commands import check, demo, diff, present, run, target
from jaxpr_tui.cli.reading.parser import HelpOrVersion
from jaxpr_tui.control.options import Options
from jaxpr_tui.output.streams import complain, write_lines
from jaxpr_tui.program.errors import UserError, crash_report, suggestion, usage_error
from jaxpr_tui.program.model import Failure

__all__ = ["main"]
_COMMANDS: dict[str, ModuleType] = {
    "run": run,
    "check": check,
    "diff": diff,
    "demo": demo,
    "present": present,
}


def main(argv: Sequence[str] | None = None) -> int:
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:  # As under nohup.
            signal.signal(number, lambda caught, _: sys.exit(128 + caught))
    try:
        return _run(sys.argv[1:] if argv is None else argv)
    except UserError as error:
        complain(error.failure)
        return error.failure.exit_code
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        complain(Failure(crash_report(error)))
        return 1


def _run(words: Sequence[str]) -> int:
    features.install()
    try:
        options = parse(words)
    except HelpOrVersion as text:
        write_lines(str(text).splitlines())
        return 0
    code: int = _COMMANDS.get(words[0], target).main(options)
    return code


def parse(words: Sequence[str], directory: str | None = None) -> Options:
    """Paths are relative to `directory`, or else to the working directory."""
    if not words:
        raise usage_error(
            f"usage: {target.USAGE}",
            "\nNew here? Try: jaxpr-tui demo\nEvery option: jaxpr-tui --help",
        )
    if any("\0" in word for word in words):
        raise usage_error("The command holds a NUL character.", "Remove it.")
    first = words[0]
    if first in _COMMANDS:
        options: Options = _COMMANDS[first].read(words[1:], directory)
        return options
    near = suggestion(first, _COMMANDS)
    if near and first.isalpha() and not os.path.exists(f"{first}.py") and len(first) < 9:
        raise usage_error(f"There is no command {first}.{near}", "A TARGET is written mymod:f.")
    return target.read(words, directory)


def _serve_caller(requests: str, events: str, name: str) -> int:
    """The UI of `explore`, whose tracing process is the one that called it."""
    from jaxpr_tui.control.controller import Controller
    from jaxpr_tui.loading.loader import Loader
    from jaxpr_tui.protocol.job import Job, Target

    features.install()
    options = Options(Job(Target(name)))
    with closing(Controller(options, caller=Loader((int(requests), int(events))))) as controller:
        return starting.show(controller, options, begin=controller.start)
