"""Writing to stdout and stderr."""

from __future__ import annotations

import io
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from jaxpr_tui.program.errors import describe, user_error
from jaxpr_tui.program.model import Failure
from jaxpr_tui.program.text import escape_controls, without_colours

_CLEAR_LINE = "\r\x1b[K"
_STATUS_DELAY = 0.5  # Seconds.
WAITING = "jaxpr-tui: Waiting for the script to clean up. Another ctrl+c kills it."


def has_terminal() -> bool:
    """Textual reads stdin and paints on stderr, and output that is piped asks for text."""
    streams = sys.stdin, sys.stdout, sys.stderr
    return all(stream is not None and not stream.closed and stream.isatty() for stream in streams)


def output_width() -> int | None:
    """For prose on stdout. None unless that is a terminal."""
    if sys.stdout is None or sys.stdout.closed or not sys.stdout.isatty():
        return None
    return max(40, min(os.get_terminal_size(sys.stdout.fileno()).columns or 80, 100))


def abandon(stream: object) -> None:
    """Python would otherwise try to flush it at exit, and fail with a code of its own."""
    if isinstance(stream, io.TextIOWrapper):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def write(pieces: Iterable[str]) -> None:
    stdout = sys.stdout
    if stdout is None:
        return
    encoding = getattr(stdout, "encoding", None) or "utf-8"
    try:
        for piece in pieces:
            stdout.write(
                piece if piece.isascii() else piece.encode(encoding, "replace").decode(encoding)
            )
        stdout.flush()
    except OSError as error:
        abandon(stdout)
        if not isinstance(error, BrokenPipeError):  # A reader that has had enough is no failure.
            raise user_error(f"Cannot write the output: {error.strerror}.") from None


def write_lines(lines: Iterable[str]) -> None:
    write(f"{line}\n" for line in lines)


def remark(text: str) -> None:
    _to_stderr(f"{escape_controls(text)}\n")


def _to_stderr(text: str) -> None:
    if sys.stderr is None:
        return
    try:
        sys.stderr.write(text)
        sys.stderr.flush()
    except BrokenPipeError:  # The work goes on, and the exit code still tells how it ended.
        abandon(sys.stderr)


def complain(failure: Failure) -> None:
    first, *rest = describe(failure)
    for line in (first if first.startswith("usage:") else f"jaxpr-tui: {first}", *rest):
        remark(line)


def relay(output: str) -> None:
    """Pass on what a target prints, without letting it act on the terminal."""
    lines = without_colours(output).replace("\r\n", "\n").replace("\r", "\n").split("\n")
    _to_stderr("\n".join("\t".join(map(escape_controls, line.split("\t"))) for line in lines))


@contextmanager
def status_line() -> Iterator[Callable[[str], None]]:
    """Gives a function that says what is under way, on one line of stderr if that is a terminal.

    An empty text clears the line, and so does the end.
    """
    is_terminal = sys.stderr is not None and not sys.stderr.closed and sys.stderr.isatty()
    began, is_shown = time.monotonic(), False

    def show(text: str) -> None:
        nonlocal is_shown
        is_due = is_terminal and time.monotonic() - began >= _STATUS_DELAY
        if is_due and (text or is_shown):
            room = (os.get_terminal_size(sys.stderr.fileno()).columns or 80) - 1
            _to_stderr(f"{_CLEAR_LINE}{escape_controls(text)[:room]}")
            is_shown = bool(text)

    try:
        yield show
    finally:
        show("")
