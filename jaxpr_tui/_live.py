"""`explore` and `save`, which trace in the caller's process."""

from __future__ import annotations

import io
import os
import subprocess
import sys
from typing import Any

from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.output import as_text
from jaxpr_tui.output.streams import has_terminal, write_lines
from jaxpr_tui.program import snapshot
from jaxpr_tui.program.model import Recording
from jaxpr_tui.protocol.job import Job
from jaxpr_tui.render.listing import Listing
from jaxpr_tui.tracing.convert.converter import convert
from jaxpr_tui.tracing.internals.tracers import Recorder
from jaxpr_tui.tracing.server import Server
from jaxpr_tui.tracing.target import trace
from jaxpr_tui.tracing.traced_jaxpr import TracedJaxpr

# The UI gets a process of its own: the caller may be in an event loop, a thread or a trace.
_START_UI = (
    "import sys; sys.path[:] = sys.argv[4:]; "
    "from jaxpr_tui.cli import _serve_caller; sys.exit(_serve_caller(*sys.argv[1:4]))"
)


def _trace(
    target: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[TracedJaxpr, Recorder]:
    recorder = Recorder()
    if traced := trace.already_traced(target):
        if args or kwargs:
            raise TypeError("A jaxpr is traced already, so it takes no arguments.")
        return traced, recorder
    if not callable(target):
        raise TypeError(f"Expected a function, a jaxpr or a Traced, not {type(target).__name__}.")
    return trace.trace(target, args, kwargs, recorder), recorder


def save(path: str, target: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    traced, recorder = _trace(target, args, kwargs)
    program = convert(traced, recorder)[0]
    snapshot.write(path, Recording((program,), failure=program.failure))
    if traced.error is not None:
        raise traced.error


def explore(target: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    traced, recorder = _trace(target, args, kwargs)
    if has_terminal():
        _show(traced, recorder)
    else:
        program = convert(traced, recorder)[0]
        write_lines(as_text.program(Listing.of(Lens.of(program)), program.name))
    if traced.error is not None:
        raise traced.error


def _show(traced: TracedJaxpr, recorder: Recorder) -> None:
    (requests, their_requests), (their_events, events) = os.pipe(), os.pipe()
    theirs, name = (their_requests, their_events), traced.trace.name
    # The directory of the caller's script could hold a file named like a module that the UI needs.
    package = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    path = [*(entry for entry in sys.path[1:] if entry), package]
    with os.fdopen(requests, "rb") as reader, os.fdopen(events, "wb", buffering=0) as raw:
        writer = io.BufferedWriter(raw)
        try:
            server = Server(reader, writer)
            server.offer(Job(name), traced, recorder)
            sys.stdout.flush()
            command = [sys.executable, "-P", "-c", _START_UI, *map(str, theirs), name, *path]
            ui = subprocess.Popen(command, pass_fds=theirs)
        finally:
            for pipe in theirs:
                os.close(pipe)
        try:
            server.serve()
        except BaseException:
            ui.terminate()
            raise
        finally:
            ui.wait()
