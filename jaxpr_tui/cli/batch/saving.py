"""`-o`: saving a snapshot."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from jaxpr_tui.control.options import Options
from jaxpr_tui.output.streams import remark
from jaxpr_tui.program import snapshot
from jaxpr_tui.program.errors import usage_error, user_error
from jaxpr_tui.program.model import Program, Recording


def check_writable(options: Options) -> None:
    """Before anything is traced or run."""
    if options.output is None:
        return
    with _explaining(options.output):
        snapshot.check_writable(options.output)
    if os.path.isfile(options.output) and not snapshot.is_one(options.output):
        for path in (job.file.path for job in (options.job, options.old_job) if job and job.file):
            read, written = os.path.realpath(path), os.path.realpath(options.output)
            if os.path.commonpath([read, written]) == read:
                raise usage_error(
                    f"-o would write a snapshot over {options.output}.", "Name a FILE.jaxprz."
                )


def save(options: Options, recording: Recording, programs: Sequence[Program]) -> None:
    if options.output is None:
        return
    if len(programs) < len(recording.programs):
        programs = [program._replace(first_trace=None) for program in programs]
    recording = recording._replace(programs=tuple(programs))
    path = path_for(options.output, recording)
    with _explaining(path):
        snapshot.write(path, recording, has_source=not options.no_source)
    if path != options.output:
        remark(f"jaxpr-tui: Another rank writes {options.output}, so this one has saved {path}.")


def path_for(output: str, recording: Recording) -> str:
    stem, suffix = os.path.splitext(output)
    rank = recording.rank_for_file
    return output if rank is None else f"{stem}.rank{rank}{suffix}"


@contextmanager
def _explaining(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = f"Cannot write {path}: {error.strerror or error}."
        raise user_error(message, "Any file that was there is unchanged.") from None
