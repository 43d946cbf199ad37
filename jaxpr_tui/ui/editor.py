"""The command that opens a file at a line in the user's editor."""

from __future__ import annotations

import os
import shlex
import shutil

from jaxpr_tui.program.errors import failed

_GOTO = {"code", "code-insiders", "codium", "cursor", "windsurf"}
_COLON = {"subl", "zed", "hx", "helix"}
_HINT = "Set VISUAL or EDITOR to the command of your editor."


def command(path: str, line: int) -> list[str]:
    written = os.environ.get("VISUAL", "").strip() or os.environ.get("EDITOR", "").strip()
    try:
        words = [written] if shutil.which(written) else shlex.split(written)
    except ValueError as error:
        raise failed(f"Cannot read the editor's command {written}: {error}.", _HINT) from None
    if not words or not shutil.which(words[0]):
        raise failed(f"There is no editor {words[0]}." if words else "No editor is set.", _HINT)
    name = os.path.basename(words[0])
    if name in _GOTO | _COLON:
        return [*words, *["--goto"] * (name in _GOTO), f"{path}:{line}"]
    return [*words, f"+{line}", path]
