"""What the UI and the tracing process say to each other, and how it crosses a pipe."""

from __future__ import annotations

import struct
from typing import IO, Any, NamedTuple, get_args

from jaxpr_tui.program import attachments, codec
from jaxpr_tui.program.model import Attachment, Coverage, Failure, Program, Recording, Usage
from jaxpr_tui.protocol.job import Job

# Requests. A `Job` or a `Prepare` ends in one `Finished`, and a `Question` in one `Answer`.


class Prepare(NamedTuple):
    """Trace without replying, so that later requests find the child warm."""

    job: Job


class LibraryImport(NamedTuple):
    """The import of a library, with what it could read of its process."""

    module: str
    variables: tuple[tuple[str, str | None], ...]  # Those that have been set or unset by then.
    path: tuple[str, ...]  # `sys.path`, without the user's own directories.
    directory: str


class Preload(NamedTuple):
    """For a spare process: import these now, and hold each back until the target asks for it."""

    imports: tuple[LibraryImport, ...]


class RunOptions(NamedTuple):
    """What the user allows any question that runs the program."""

    seed: int | None = None  # Of made-up inputs, if the user has asked for those.
    allows_effects: bool = False


class Question(NamedTuple):
    """About one of a job's programs. `kind` is that of the attachment which answers it."""

    id: int
    kind: str
    job: Job
    program: int
    request: str = ""  # The encoded particulars, if its kind has any.
    options: RunOptions = RunOptions()
    earlier: Job | None = None  # The other side, for a question about two programs.


class Cancel(NamedTuple):
    id: int


# Events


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


class Pinned(NamedTuple):
    """The job that gives the target that was just caught again, whatever is edited meanwhile."""

    job: Job


class StoppedAt(NamedTuple):
    """The script has been ended at a call of one of the programs that were caught."""

    program: int
    call: int
    returned_nan: bool


class Ranked(NamedTuple):
    """The script is one process of a job."""

    rank: int
    is_output_shared: bool  # Whether an earlier rank may write the file of its -o too.


class Used(NamedTuple):
    program: int
    usage: Usage


class Skipped(NamedTuple):
    hidden: int
    omitted: int


class Notice(NamedTuple):
    """Something about a run that belongs to none of its programs."""

    text: str


class Covered(NamedTuple):
    coverage: Coverage


class Uses(NamedTuple):
    """Files of the user's that were read, or looked for in vain. --watch follows them."""

    paths: tuple[str, ...]


class Imported(NamedTuple):
    """All libraries that the target has needed, in order."""

    imports: tuple[LibraryImport, ...]


class Unfit(NamedTuple):
    """A spare process cannot give what a new one would, from this import on. It then exits."""

    position: int
    is_lasting: bool  # Whether the cause is the library itself, and not an edit.


class Remembered(NamedTuple):
    """What the same command gave the last time, to look at until the trace is there."""

    program: Program


class Finished(NamedTuple):
    failure: Failure | None = None


class AnswerProgress(NamedTuple):
    id: int
    text: str


class Answer(NamedTuple):
    id: int
    attachment: Attachment


class Answered(NamedTuple):
    """Unasked, at one of a script's calls. It takes the place of an earlier answer of its kind."""

    program: int
    attachment: Attachment


Request = Job | Prepare | Preload | Question | Cancel
Event = (
    Ranked
    | Stage
    | TraceProgress
    | Output
    | Caught
    | StoppedAt
    | Skipped
    | Notice
    | Uses
    | Finished
) | (Used | Covered | AnswerProgress | Answer | Answered | Pinned | Imported | Unfit | Remembered)

_KINDS = (*get_args(Request), *get_args(Event))
_HEADER = struct.Struct("<BQQ")


def with_event(recording: Recording, event: Event) -> Recording:
    """What a job has yielded, once this event has arrived."""
    if isinstance(event, Caught):
        return recording._replace(programs=(*recording.programs, event.program))
    if isinstance(event, StoppedAt):
        return _amended(recording, event.program, call=event.call, returned_nan=event.returned_nan)
    if isinstance(event, Used):
        return _amended(recording, event.program, usage=event.usage)
    if isinstance(event, Answered):
        program = attachments.attached(recording.programs[event.program], event.attachment)
        return _amended(recording, event.program, attachments=program.attachments)
    if isinstance(event, Ranked):
        return recording._replace(rank_for_file=event.rank if event.is_output_shared else None)
    if isinstance(event, Skipped):
        return recording._replace(hidden=event.hidden, omitted=event.omitted)
    if isinstance(event, Notice):
        return recording._replace(notices=(*recording.notices, event.text))
    if isinstance(event, Covered):
        return recording._replace(coverage=event.coverage)
    if isinstance(event, Finished):
        return recording._replace(failure=event.failure)
    return recording


def _amended(recording: Recording, index: int, **fields: Any) -> Recording:
    programs = list(recording.programs)
    programs[index] = programs[index]._replace(**fields)
    return recording._replace(programs=tuple(programs))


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
