"""A talk without a terminal."""

from __future__ import annotations

from jaxpr_tui.control.options import Options
from jaxpr_tui.control.talk import Talk
from jaxpr_tui.output.streams import complain, write_lines
from jaxpr_tui.program.model import Failure
from jaxpr_tui.program.text import counted
from jaxpr_tui.render.spans import plain
from jaxpr_tui.view.layout.screen import Screen

_PAGE = 100, 36


def rehearse(talk: Talk, options: Options) -> int:
    """`--check` names the slides that fail. Without it, each slide's screen is printed too."""
    failures = 0
    for slide, session, faults in talk.rehearse():
        if not options.check:
            screen = map(plain, Screen().show(session, *_PAGE).lines[:-1])
            write_lines(["\n".join(screen).rstrip(), ""])
        if faults:
            failures += 1
            where = f"{options.name}:{slide.line}: {slide.caption.title}"
            complain(Failure(where, "\n".join(f"  {fault}" for fault in faults)))
    if options.check:
        write_lines([f"{counted(len(talk.slides), 'slide')}, {failures} failing"])
    return 1 if failures else 0
