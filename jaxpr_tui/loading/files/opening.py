"""Telling by its content what a file or a folder holds, and reading its programs in turn."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from itertools import chain, islice

from jaxpr_tui.loading.files import folders, pasted
from jaxpr_tui.loading.files.contents import STDIN, contents, is_pipe, shown
from jaxpr_tui.loading.files.hlo import profiles, texts
from jaxpr_tui.loading.files.jaxprs import building, comments, finding
from jaxpr_tui.program import snapshot
from jaxpr_tui.program.errors import UserError, user_error
from jaxpr_tui.program.limits import MAX_PROGRAMS
from jaxpr_tui.program.model import Failure, Program, Recording
from jaxpr_tui.protocol.messages import (
    Caught,
    Covered,
    Event,
    Finished,
    Notice,
    Skipped,
    with_event,
)
from jaxpr_tui.xla.wire import Damaged

_SAVE_ONE = "Save one with: jaxpr-tui TARGET -o FILE"
_OTHERS = {
    r"\APK\x03\x04": ("is a zip or a snapshot in a pipe", "Save it as a file, and open that."),
    r"\A\x1f\ufffd": ("is compressed", "Unpack it. Of a profile, open the xplane.pb."),
    r"\b(?:stablehlo|mhlo)\.\w|\bmodule @": (
        "is StableHLO",
        "Open lowered.as_text('hlo', debug_info=True), or lowered.compile().as_text().",
    ),
    r"\Aallocation \d+:": ("is a buffer assignment", "Open the folder that it lies in."),
    r'"traceEvents"': ("is a viewer's copy of a profile", "Open the xplane.pb beside it."),
}
_TELLING = 1 << 16


def read(path: str) -> Recording:
    """It raises `UserError` if there is no program."""
    recording = Recording()
    for event in events(path):
        recording = with_event(recording, event)
    if recording.failure and not recording.programs:
        raise UserError(recording.failure)
    return recording


def events(path: str) -> Iterator[Event]:
    """The last is `Finished`. One damaged program does not keep the others from opening."""
    failure: Failure | None = None
    try:
        if not is_pipe(path) and snapshot.is_one(path):
            yield from _of_snapshot(snapshot.read(path))
            return
        found = _in_folder(path) if os.path.isdir(path) and path != STDIN else _in_file(path)
        for program in islice(found, MAX_PROGRAMS):
            if isinstance(program, Failure):
                failure = failure or program
            else:
                yield Caught(program)
        if next(found, None):
            yield Notice(f"Only the first {MAX_PROGRAMS} of its programs are listed.")
    except UserError as error:
        failure = error.failure
    yield Finished(failure)


def _of_snapshot(recording: Recording) -> Iterator[Event]:
    yield from map(Caught, recording.programs)
    yield Skipped(recording.hidden, recording.omitted)
    yield Covered(recording.coverage)
    yield from map(Notice, recording.notices)
    yield Finished(recording.failure)


def _in_folder(folder: str) -> Iterator[Program | Failure]:
    try:
        files, profile = folders.texts(folder), folders.latest_profile(folder)
    except OSError as error:
        raise user_error(f"Cannot read {folder}: {error.strerror}.", "Check the path.") from None
    if not (files or profile):
        raise user_error(
            f"{folder} holds no dump and no profile.",
            "Name the folder of --xla_dump_to, JAX_DUMP_IR_TO or jax.profiler.trace, or a"
            " function as in package.module:f. JAX_DUMP_IR_TO needs JAX_DUMP_IR_MODES=jaxpr.",
        )
    if profile:
        yield from _in_profile(list(map(contents, profile)), profile[0])
    for path in files:
        try:
            yield from _in_file(path)
        except UserError as error:
            yield error.failure


def _in_file(path: str) -> Iterator[Program | Failure]:
    data = contents(path)
    if profiles.is_one(data):
        yield from _in_profile([data], path)
        return
    text = pasted.plain_text(data)
    del data
    is_foreign = True
    for found in chain(_jaxprs(text, path), texts.programs_in(text, path)):
        is_foreign = False
        yield _about(path, found) if isinstance(found, Failure) else found
    if is_foreign:
        raise _foreign(path, text)


def _in_profile(spaces: list[bytes], path: str) -> Iterator[Program]:
    try:
        yield from profiles.programs_in(spaces, path)
    except Damaged as error:
        raise user_error(
            f"{shown(path)} is a damaged profile: {error}.", "Copy it again."
        ) from None


def _jaxprs(text: str, path: str) -> Iterator[Program | Failure]:
    text, notes = comments.separated(text)
    for printed in finding.jaxprs_in(text):
        if isinstance(printed, finding.Damage):
            line = pasted.line_at(text, printed.position)
            yield Failure(
                f"Line {line} {printed.cause}.", "Copy the jaxpr again, or mend that line."
            )
            continue
        try:
            yield building.program_of(printed, text, notes, _name(path), os.path.dirname(path))
        except UserError as error:
            yield error.failure


def _name(path: str) -> str:
    """`JAX_DUMP_IR_TO` numbers its files."""
    stem = "" if is_pipe(path) else os.path.splitext(os.path.basename(path))[0]
    return re.sub(r"^jax_\d+_(?=.)|\.jaxpr$", "", stem) or "jaxpr"


def _about(path: str, failure: Failure) -> Failure:
    return failure._replace(message=f"{shown(path)} cannot be opened. {failure.message}")


def _foreign(path: str, text: str) -> UserError:
    if not text.strip():
        step = "Print the jaxpr to stdout." if is_pipe(path) else "Copy it again."
        return user_error(f"{shown(path)} is empty.", step)
    for pattern, (what, step) in _OTHERS.items():
        if re.search(pattern, text[:_TELLING]):
            return user_error(f"{shown(path)} {what}, which cannot be opened.", step)
    return user_error(
        f"{shown(path)} is not a jaxpr-tui snapshot, a printed jaxpr, HLO or a profile.", _SAVE_ONE
    )
