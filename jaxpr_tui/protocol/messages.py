"""What the UI and the tracing process say to each other, and how it crosses a pipe."""

from __future__ import annotations

import shlex
import struct
from typing import IO, NamedTuple, get_args

from jaxpr_tui.program import codec
from jaxpr_tui.program.model import Failure, Lowering, Program


class Job(NamedTuple):
    """A target to trace, a script to run or a snapshot to read."""

    target: str
    arguments: tuple[str, ...] = ()
    transforms: str = ""
    axes: tuple[tuple[str, int], ...] = ()
    x64: bool = False
    devices: int | None = None
    python: str | None = None
    directory: str | None = None
    is_snapshot: bool = False
    is_script: bool = False
    is_module: bool = False
    stop_at: str | None = None

    @property
    def title(self) -> str:
        return shlex.join(self.words())

    def words(self) -> list[str]:
        """The command line that asks for this job, without the program's name."""
        options = ["-t", self.transforms] if self.transforms else []
        for name, size in self.axes:
            options += ["--axis", f"{name}={size}"]
        options += ["--x64"] * self.x64
        valued = {"--devices": self.devices, "--python": self.python, "--stop-at": self.stop_at}
        for flag, value in valued.items():
            options += [flag, str(value)] if value else []
        if self.is_script:
            return ["run", *options, *["-m"] * self.is_module, self.target, *self.arguments]
        return [self.target, *self.arguments, *options]


class Prepare(NamedTuple):
    """Trace without replying, so that later requests find the child warm."""

    job: Job


class Lower(NamedTuple):
    job: Job
    program: int


class Stage(NamedTuple):
    text: str


class TraceProgress(NamedTuple):
    """How far a trace that is under way has come. Both are empty once it has ended."""

    equations: int | None = None
    place: str = ""  # The user's innermost line, as `file.py:12`.


class Output(NamedTuple):
    text: str


class Caught(NamedTuple):
    program: Program


class Skipped(NamedTuple):
    hidden: int
    omitted: int


class Notice(NamedTuple):
    """Something about a run that belongs to none of its programs."""

    text: str


class Uses(NamedTuple):
    """Files of the user's that were read, or looked for in vain. --watch follows them."""

    paths: tuple[str, ...]


class Finished(NamedTuple):
    failure: Failure | None = None


class Lowered(NamedTuple):
    program: int
    lowering: Lowering


Request = Job | Prepare | Lower
Event = Stage | TraceProgress | Output | Caught | Skipped | Notice | Uses | Finished | Lowered

_KINDS = (*get_args(Request), *get_args(Event))
_HEADER = struct.Struct("<BQQ")


def packed(message: Request | Event) -> bytes:
    document, columns = codec.encode(message)
    header = _HEADER.pack(_KINDS.index(type(message)), len(document), len(columns))
    return b"".join([header, document, columns])


def send(pipe: IO[bytes], message: Request | Event) -> None:
    pipe.write(packed(message))
    pipe.flush()


def receive(pipe: IO[bytes]) -> Request | Event | None:
    """The next message, or None once the other side has gone."""
    header = pipe.read(_HEADER.size)
    if len(header) < _HEADER.size:
        return None
    kind, *sizes = _HEADER.unpack(header)
    parts = [pipe.read(size) for size in sizes]
    if list(map(len, parts)) != sizes:
        return None
    message: Request | Event = codec.decode(_KINDS[kind], *parts)
    return message
