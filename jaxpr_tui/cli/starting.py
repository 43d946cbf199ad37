"""Starting the UI. Every way to it passes through `show`."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from contextlib import closing, suppress
from typing import TYPE_CHECKING

from jaxpr_tui.control.options import Options
from jaxpr_tui.loading.files import contents
from jaxpr_tui.output.streams import WAITING, abandon, complain, has_terminal, relay, remark
from jaxpr_tui.program.errors import usage_error
from jaxpr_tui.ui.tuning import share_one_heap

if TYPE_CHECKING:
    from jaxpr_tui.control.controller import SessionSource


def has_ui(options: Options) -> bool:
    if not options.is_without_ui:
        _take_keys_from_the_terminal(options)
        if has_terminal():
            return True
    if options.watch:
        raise usage_error("--watch needs a terminal.", "Leave it out to print once.")
    return False


def _take_keys_from_the_terminal(options: Options) -> None:
    """As a pager does, once it has read all of the pipe."""
    files = [job.file.path for job in (options.job, options.old_job) if job and job.file]
    if contents.STDIN in files and os.isatty(1) and os.isatty(2):
        contents.contents(contents.STDIN)
        with suppress(OSError), open(os.ctermid(), "rb") as terminal:
            os.dup2(terminal.fileno(), 0)


def explore(options: Options) -> int:
    from jaxpr_tui.control.controller import Controller

    with closing(Controller(options)) as controller:
        controller.use_last_trace()
        return show(controller, options, begin=controller.start)


def show(source: SessionSource, options: Options, begin: Callable[[], object]) -> int:
    """`begin` starts the tracing."""
    share_one_heap()
    begin()  # First, so that JAX and Textual are imported side by side.
    from jaxpr_tui.loading.spares import Spares
    from jaxpr_tui.ui import app, themes

    with closing(Spares()) as spares:
        source.use_spares(spares)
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
