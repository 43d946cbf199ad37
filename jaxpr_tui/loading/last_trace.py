"""The program that a command gave the last time, to show while it is being traced again.

Each entry is a snapshot, so it holds no more than one that the user would save. Beside it stand
the files that the trace used. Whatever goes wrong with the cache only costs the head start.
"""

from __future__ import annotations

import hashlib
import json
import os
import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import platformdirs

from jaxpr_tui._version import VERSION
from jaxpr_tui.program import snapshot
from jaxpr_tui.program.errors import UserError
from jaxpr_tui.program.limits import MAX_CACHE_BYTES, MAX_CACHE_ENTRIES, MAX_CACHED_EQUATIONS
from jaxpr_tui.program.model import Program, Recording
from jaxpr_tui.protocol.job import Job

SWITCH = "JAXPR_TUI_NO_CACHE"
_SETTINGS = ("JAX_", "XLA_", "KERAS_", "FLAX_", "EQX_", "PYTHONPATH")
_PATIENCE = 3.0  # Seconds at the end, for an entry that is being written.
Stamps = dict[str, list[int] | None]


def directory() -> Path:
    return platformdirs.user_cache_path("jaxpr-tui") / "traces"


class LastTrace:
    def __init__(self, job: Job) -> None:
        self._job, self._is_off = job, bool(os.environ.get(SWITCH))
        self._wake: Callable[[], object] = lambda: None
        self._found: Program | None = None
        self._gist = 0  # Of the program in the cache, if that is still valid.
        self._files: set[str] = set()
        self._kept_at = 0  # When the trace began that was last kept.
        self._writer: threading.Thread | None = None

    def set_waker(self, wake: Callable[[], object]) -> None:
        self._wake = wake

    def begin_reading(self) -> None:
        threading.Thread(target=self.read, daemon=True).start()

    def take(self) -> Program | None:
        """Once, when it has been read."""
        found = self._found
        if found:
            self._found = None
        return found

    def read(self) -> None:
        if self._is_off:
            return
        with suppress(OSError, ValueError, UserError):
            entry = _entry(self._job)
            stamps = json.loads(entry.with_suffix(".json").read_bytes())
            if _is_private(entry.parent) and isinstance(stamps, dict) and _stamps(stamps) == stamps:
                (program,) = snapshot.read(str(entry)).programs
                self._found, self._gist = program, _gist(program)
                entry.touch()
                self._wake()

    def note_files(self, paths: Iterable[str]) -> None:
        self._files.update(paths)

    def keep(self, job: Job, program: Program, began_ns: int) -> None:
        is_writing = self._writer is not None and self._writer.is_alive()
        if self._is_off or job != self._job or began_ns == self._kept_at or is_writing:
            return
        gist, self._gist, self._kept_at = self._gist, 0, began_ns
        if sum(len(body.operations) for body in program.bodies) > MAX_CACHED_EQUATIONS:
            return  # Writing it would hold up the keys.
        if gist == _gist(program):
            return
        files = {*self._files, *(it.path for it in program.files if os.path.isabs(it.path))}
        arguments = job, program._replace(attachments=()), files, began_ns
        self._writer = threading.Thread(target=_write, args=arguments, daemon=True)
        self._writer.start()

    def close(self) -> None:
        if self._writer:
            self._writer.join(_PATIENCE)


def _gist(program: Program) -> int:
    """It tells a program from the one that the same files gave on other data."""
    columns = (bytes(it) for body in program.bodies for it in (body.operations, body.avals))
    return hash(
        (*columns, *(aval.shape for aval in program.avals), *(it.digest for it in program.files))
    )


def _entry(job: Job) -> Path:
    settings = sorted(item for item in os.environ.items() if item[0].startswith(_SETTINGS))
    command = [VERSION, sys.executable, os.path.abspath(job.directory or ""), job.words(), settings]
    return directory() / f"{hashlib.sha256(json.dumps(command).encode()).hexdigest()[:32]}.jaxprz"


def _stamps(paths: Iterable[str]) -> Stamps:
    """None for a file that was looked for in vain."""
    stamps: Stamps = dict.fromkeys(paths)
    for path in stamps:
        with suppress(OSError):
            status = os.stat(path)
            stamps[path] = [status.st_ctime_ns, status.st_mtime_ns, status.st_size]
    return stamps


def _is_private(folder: Path) -> bool:
    status = folder.stat()
    return status.st_uid == os.getuid() and not status.st_mode & 0o077


def _write(job: Job, program: Program, files: set[str], began_ns: int) -> None:
    with suppress(OSError):
        entry, stamps = _entry(job), _stamps(files)
        entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        was_edited = any(stamp and stamp[0] >= began_ns for stamp in stamps.values())
        if was_edited or not _is_private(entry.parent):
            return
        entry.with_suffix(".json").unlink(missing_ok=True)
        snapshot.write(str(entry), Recording((program,)))
        entry.with_suffix(".json").write_text(json.dumps(stamps), encoding="ascii")
        _drop_the_oldest(entry.parent)


def _drop_the_oldest(folder: Path) -> None:
    """Also what a writer has left behind that was ended."""
    entries = [(it.stat(), it) for it in folder.iterdir() if it.suffix != ".json"]
    total = 0
    for count, (status, entry) in enumerate(sorted(entries, key=lambda it: -it[0].st_mtime_ns), 1):
        total += status.st_size
        if count > MAX_CACHE_ENTRIES or total > MAX_CACHE_BYTES:
            entry.unlink()
            entry.with_suffix(".json").unlink(missing_ok=True)
