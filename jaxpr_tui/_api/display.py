"""Where the Python interface shows things: a notebook, a terminal, or a failed assertion."""

from __future__ import annotations

import importlib
import json
import os
import subprocess
import sys
from collections.abc import Sequence

from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.program.text import escape_controls
from jaxpr_tui.render.places import short_source

_PACKAGE_PARENT = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
_LONGEST_REPR = 236  # pytest cuts the middle out of a longer one.
_LONGEST_CODE = 70


def is_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def show_in_notebook(shown: object) -> None:
    importlib.import_module("IPython.display").display(shown)


def start_ui(code: str, words: Sequence[str], pipes: Sequence[int] = ()) -> subprocess.Popen[bytes]:
    """In a process of its own, since the caller may be in an event loop, a thread or a trace."""
    # The directory of the caller's script could hold a file named like a module that the UI needs.
    path = [*(entry for entry in sys.path[1:] if entry), _PACKAGE_PARENT]
    start = f"import json, sys; sys.path[:], words = json.loads(sys.argv[1]); {code}"
    arguments = json.dumps([list(map(os.fspath, path)), words])
    return subprocess.Popen([sys.executable, "-P", "-c", start, arguments], pass_fds=pipes)


def place(flat: Flat, source: str | None, code: str, figure: str = "") -> str:
    code = code if len(code) <= _LONGEST_CODE else f"{code[: _LONGEST_CODE - 1]}…"
    return " ".join(filter(None, [figure, short_source(flat, source), code and f"`{code}`"]))


def brief(title: str, places: Sequence[str]) -> str:
    """One line with as many of the places as an assertion's message has room for."""
    text = escape_controls(title)
    for position, each in enumerate(places):
        longer = f"{text}{';' if position else ':'} {escape_controls(each)}"
        if position and len(f"<{longer}; {len(places):,} more>") > _LONGEST_REPR:
            return f"<{text}; {len(places) - position:,} more>"
        text = longer
    return f"<{text}>"
