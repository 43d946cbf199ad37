"""The command that opens a file at a line in the user's editor."""

from __future__ import annotations

import os
import re
import shlex
import shutil

from jaxpr_tui.program.errors import user_error

_GOTO = {"code", "code-insiders", "codium", "cursor", "windsurf"}
_COLON = {"subl", "zed", "hx", "helix"}
HINT = "Set VISUAL or EDITOR to the command of your editor."
NOT_FOUND = (126, 127)  # What a shell exits with when it cannot run a command.


def setting() -> str:
    return os.environ.get("VISUAL", "").strip() or os.environ.get("EDITOR", "").strip()


def command(path: str, line: int) -> list[str]:
    """As for git, the setting is shell code. The path is an argument, which no shell reads."""
    written = setting()
    if not written:
        raise user_error("No editor is set.", HINT)
    if shutil.which(written):  # Even with a space in its path.
        return [written, *_arguments({os.path.basename(written)}, path, line)]
    if re.fullmatch(r"[\w./-]+", written):
        raise user_error(f"There is no editor {written}.", HINT)
    try:
        names = set(map(os.path.basename, shlex.split(written)))
    except ValueError as error:
        raise user_error(f"Cannot read the editor's command {written}: {error}.", HINT) from None
    return ["/bin/sh", "-c", f'{written} "$@"', "sh", *_arguments(names, path, line)]


def _arguments(names: set[str], path: str, line: int) -> list[str]:
    if names & _GOTO:
        return ["--goto", f"{path}:{line}"]
    return [f"{path}:{line}"] if names & _COLON else [f"+{line}", path]
