"""Short names of files, each of which can be taken for no other."""

from __future__ import annotations

import os
from collections import Counter

from jaxpr_tui.program.errors import short_path
from jaxpr_tui.program.model import Program, SourceFile
from jaxpr_tui.program.redaction import below_installed


def package_of(file: SourceFile) -> str:
    """Empty for a file of the user's."""
    return below_installed(file.path).partition("/")[0].removesuffix(".py") if file.library else ""


def _library_name(file: SourceFile) -> str:
    parts = below_installed(file.path).split("/")
    return "/".join(parts if len(parts) <= 2 else [parts[0], "…", parts[-1]])


class FileNames:
    """A library's file has its package, and one of the user's its directory if that tells."""

    def __init__(self, program: Program) -> None:
        own = [file.path for file in program.files if not file.library]
        namesakes = Counter(map(os.path.basename, own))

        def name(file: SourceFile) -> str:
            depth = 2 if namesakes[os.path.basename(file.path)] > 1 else 1
            return _library_name(file) if file.library else "/".join(file.path.split("/")[-depth:])

        self.names = list(map(name, program.files))
        self._by_path = {short_path(it.path): name(it) for it in program.files}
        lines = Counter(it.file for it in program.frames if not program.files[it.file].library)
        # A bare line number is always of this one.
        self.main = next((self.names[file] for file, _ in lines.most_common(1)), "")

    def short(self, source: str | None) -> str:
        """For a `source` as the JSON has it."""
        path, colon, line = (source or "").rpartition(":")
        known = self._by_path.get(path)
        return f"{known}{colon}{line}" if known else os.path.basename(source or "")
