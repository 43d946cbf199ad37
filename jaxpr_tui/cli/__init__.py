"""The command: it reads the options, and starts the UI or writes to stdout."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Sequence
from contextlib import closing
from typing import TYPE_CHECKING

from jaxpr_tui.control.options import Answered, Options, parse
from jaxpr_tui.output.streams import (
    WAITING,
    abandon,
    complain,
    has_terminal,
    relay,
    remark,
    write_lines,
)
from jaxpr_tui.program.errors import UserError, crash_report, usage_error
from jaxpr_tui.program.model import Failure

if TYPE_CHECKING:
    from jaxpr_tui.control.controller import SessionSource

__all__ = ["main"]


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
    try:
        options = parse(words)
    except Answered as answer:
        write_lines(str(answer).splitlines())
        return 0
    if options.command in ("demo", "present"):
        return _talk(options)
    if options.is_without_ui or not has_terminal():
        if options.watch:
            raise usage_error("--watch needs a terminal.", "Leave it out to print once.")
        from jaxpr_tui.cli import batch

        return batch.run(options)
    from jaxpr_tui.control.controller import Controller
    from jaxpr_tui.ui.interpreter import share_one_heap

    share_one_heap()
    with closing(Controller(options)) as controller:
        controller.start()  # First, so that JAX and Textual are imported side by side.
        return _show(controller, options)


def _talk(options: Options) -> int:
    from jaxpr_tui.control import demos
    from jaxpr_tui.control.talk import Talk
    from jaxpr_tui.loading import deck

    if options.command == "present":
        path = options.name or ""
        talk = Talk(deck.read(path), os.path.dirname(os.path.abspath(path)))
    elif options.name is None and not has_terminal():
        write_lines(f"{name:<12} {text}" for name, text in demos.catalogue().items())
        return 0
    else:
        talk = demos.play(options.name)
    with closing(talk):
        if options.check or not has_terminal():
            from jaxpr_tui.cli.rehearsal import rehearse

            return rehearse(talk, options)
        talk.pump()
        return _show(talk, options)


def _show(source: SessionSource, options: Options) -> int:
    from jaxpr_tui.ui import app, themes

    code, failure = app.run(source, themes.palette(options.theme or "dark"), options.show_keys)
    if not has_terminal():  # It has been closed.
        abandon(sys.stderr)
    elif failure:
        complain(failure)
    for controller in source.interrupt():  # The UI has ended by a signal, or on another slide.
        remark(WAITING)
        controller.send_output_to(relay)
        controller.finish()
    return code


def _serve_caller(requests: str, events: str, name: str) -> int:
    """The UI of `explore`, whose tracing process is the one that called it."""
    from jaxpr_tui.control.controller import Controller
    from jaxpr_tui.loading.loader import Loader
    from jaxpr_tui.protocol.job import Job

    options = Options("", Job(name))
    with closing(Controller(options, caller=Loader((int(requests), int(events))))) as controller:
        controller.start()
        return _show(controller, options)
