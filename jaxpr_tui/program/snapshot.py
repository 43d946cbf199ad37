"""The .jaxprz file: a zip of a manifest, the records as JSON, their columns, and attachments."""

from __future__ import annotations

import contextlib
import io
import json
import os
import re
import secrets
import shutil
import zipfile
import zlib

from jaxpr_tui._version import VERSION
from jaxpr_tui.extension.installed import QUESTIONS
from jaxpr_tui.program import attachments, codec
from jaxpr_tui.program.errors import UserError, user_error
from jaxpr_tui.program.limits import MAX_SNAPSHOT_BYTES
from jaxpr_tui.program.model import Attachment, Program, Recording
from jaxpr_tui.program.sharing import shareable
from jaxpr_tui.program.upgrade import upgraded, with_coverage
from jaxpr_tui.program.validation import validate

FORMAT = 1
SUFFIX = ".jaxprz"
_ZIP = b"PK\x03\x04"
_KIND = "jaxpr-tui snapshot"
_MANIFEST, _RECORDS, _COLUMNS = "manifest.json", "recording.json", "columns.bin"
_ATTACHMENT = re.compile(r"attachments/([0-9]{1,9})/([\w-]+)\.json")
_SAVE_AGAIN = "Copy it again, or save a new one with -o."


def _destination_and_draft(path: str) -> tuple[str, str]:
    destination = os.path.realpath(path)
    if os.path.exists(destination) and not os.path.isfile(destination):
        raise OSError("it is not a regular file")
    draft = f".jaxpr-tui-{secrets.token_hex(4)}"
    return destination, os.path.join(os.path.dirname(destination), draft)


def check_writable(path: str) -> None:
    """Raise the `OSError` that `write` would, as far as that can be known beforehand."""
    destination, draft = _destination_and_draft(path)
    with contextlib.suppress(FileNotFoundError):
        os.stat(destination)  # The name may be too long.
    with open(draft, "xb"):
        os.unlink(draft)


def write(path: str, recording: Recording, has_source: bool = True) -> None:
    """Replace `path` in one step, so that a failure leaves an existing file whole."""
    recording, packed = shareable(recording, has_source), io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        manifest = {"kind": _KIND, "format": FORMAT, "version": VERSION}
        archive.writestr(_MANIFEST, json.dumps(manifest))
        bare = tuple(program._replace(attachments=()) for program in recording.programs)
        members: dict[tuple[str, str], object] = {
            (_RECORDS, _COLUMNS): recording._replace(programs=bare)
        }
        for index, program in enumerate(recording.programs):
            for attachment in program.attachments:
                stem = f"attachments/{index}/{attachment.kind}"
                members[f"{stem}.json", f"{stem}.bin"] = attachment
        for names, record in members.items():
            for name, data in zip(names, codec.encode(record), strict=True):
                archive.writestr(name, data)
    destination, draft = _destination_and_draft(path)
    try:
        with open(draft, "xb") as file:
            file.write(packed.getbuffer())
            file.flush()
            os.fsync(file.fileno())
        if os.path.exists(destination):
            shutil.copymode(destination, draft)
        os.replace(draft, destination)
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None  # It would name the draft.
    finally:
        with contextlib.suppress(OSError):
            os.unlink(draft)


def is_one(path: str) -> bool:
    """By its first bytes. With the usual suffix, a file that has hardly any is a damaged one."""
    try:
        with open(path, "rb") as file:
            start = file.read(len(_ZIP))
    except OSError:
        return False
    return start == _ZIP or (_ZIP.startswith(start) and path.lower().endswith(SUFFIX))


def read(path: str) -> Recording:
    try:
        with open(path, "rb") as file:
            start = file.read(4)
    except OSError as error:
        raise user_error(f"Cannot read {path}: {error.strerror}.", "Check the path.") from None
    if not _ZIP.startswith(start):
        raise _foreign(path)
    try:
        with zipfile.ZipFile(path) as archive:
            recording = _unpack(path, archive)
        for index, program in enumerate(recording.programs):
            validate(program)
            if program.first_trace is not None and not 0 <= program.first_trace < index:
                raise codec.Malformed("dangling or cyclic program reference")
            attachments.validate(program)
    except codec.Malformed as error:
        raise user_error(f"{path} is a damaged snapshot: {error}.", _SAVE_AGAIN) from None
    # zipfile has no one exception for damage: a flipped bit can look like encryption, an unknown
    # method, a bad name or a bad offset.
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, OSError, RuntimeError, ValueError):
        raise user_error(f"{path} is truncated or damaged.", _SAVE_AGAIN) from None
    programs = (upgraded(_with_lowering_attached(program)) for program in recording.programs)
    return recording._replace(programs=tuple(programs))


def _with_lowering_attached(program: Program) -> Program:
    """The earliest files kept one answer in a field of the program."""
    if program.lowering is None:
        return program
    for read_old in filter(None, (kind.from_old_program for kind in QUESTIONS.values())):
        program = attachments.attached(program, read_old(program))
    return program._replace(lowering=None)


def _foreign(path: str) -> UserError:
    return user_error(
        f"{path} is not a jaxpr-tui snapshot.", "Save one with: jaxpr-tui TARGET -o FILE"
    )


def _unpack(path: str, archive: zipfile.ZipFile) -> Recording:
    if _MANIFEST not in archive.namelist():
        raise _foreign(path)
    size = sum(member.file_size for member in archive.infolist())
    if size > MAX_SNAPSHOT_BYTES:
        raise user_error(
            f"{path} would unpack to {size:,} bytes, and the limit is {MAX_SNAPSHOT_BYTES:,}.",
            "Save one program at a time with --program.",
        )

    def member(name: str) -> bytes:
        # Only deflate honours a bound on what one read inflates, whatever the header claims.
        info = archive.getinfo(name)
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise codec.Malformed("unknown compression")
        with archive.open(info) as stream:
            return stream.read(info.file_size + 1)

    manifest = json.loads(member(_MANIFEST))
    if not isinstance(manifest, dict) or manifest.get("kind") != _KIND:
        raise _foreign(path)
    version = manifest.get("format")
    if type(version) is not int or version < 1:
        raise codec.Malformed("no format version")
    if version > FORMAT:
        raise user_error(
            f"{path} was saved by a newer jaxpr-tui, in format {version}; this one reads {FORMAT}.",
            "Upgrade jaxpr-tui to open it.",
        )
    recording = codec.decode(Recording, member(_RECORDS), member(_COLUMNS))
    if "version" not in manifest:
        recording = with_coverage(recording)
    programs = list(recording.programs)
    for found in filter(None, map(_ATTACHMENT.fullmatch, archive.namelist())):
        index, kind = int(found[1]), found[2]
        if kind in QUESTIONS:  # A later release may lay its own kinds out otherwise.
            if index >= len(programs):
                raise codec.Malformed("dangling program reference")
            parts = member(found[0]), member(found[0].removesuffix(".json") + ".bin")
            attachment = codec.decode(Attachment, *parts)._replace(kind=kind)
            programs[index] = attachments.attached(programs[index], attachment)
    return recording._replace(programs=tuple(programs))
