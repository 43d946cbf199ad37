"""Giving a talk: on the screen, or as a rehearsal without a terminal."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import closing

from jaxpr_tui.cli import starting
from jaxpr_tui.cli.commands import diff, run, target
from jaxpr_tui.cli.reading.parser import HelpOrVersion
from jaxpr_tui.control.options import Options
from jaxpr_tui.control.talk import Talk
from jaxpr_tui.output.streams import complain, has_terminal, write_lines
from jaxpr_tui.program.errors import UserError, usage_error
from jaxpr_tui.program.model import Failure
from jaxpr_tui.program.text import counted
from jaxpr_tui.render.spans import plain
from jaxpr_tui.view.layout.screen import Screen

_PAGE = 100, 36


def read_slide(words: Sequence[str], directory: str) -> Options:
    """A slide holds any command that opens a program."""
    for name, command in (("run", run), ("diff", diff)):
        if words[:1] and words[0] == name:
            return _opening(command.read, words[1:], directory)
    if words[:1] and words[0] in ("demo", "present"):
        raise _no_program()
    return _opening(target.read, words, directory)


def _opening(read: Callable[..., Options], words: Sequence[str], directory: str) -> Options:
    try:
        options = read(words, directory)
    except HelpOrVersion:
        raise _no_program() from None
    if options.writes_to_stdout or options.output or options.bound:
        raise _no_program()
    return options


def _no_program() -> UserError:
    return usage_error("A slide must open a program.", "It can hold a TARGET, run or diff.")


def give(talk: Talk, options: Options) -> int:
    with closing(talk):
        if options.check or not has_terminal():
            return _rehearse(talk, options)
        return starting.show(talk, options, begin=talk.pump)


def _rehearse(talk: Talk, options: Options) -> int:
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
