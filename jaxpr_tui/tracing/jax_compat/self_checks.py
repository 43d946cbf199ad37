"""On a JAX that we have not tested, each ability proves itself on a tiny program first.

That happens in a process of its own, since it would start the user's backend too early, and its
outcome is cached for that JAX. `serving/probes.py` has the programs.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path

from jaxpr_tui._version import VERSION
from jaxpr_tui.extension import installed

ADVICE = "Use a JAX that docs/limits.md lists as tested, or a newer jaxpr-tui."
RECORDING = "recording"  # The subject that stands for all of these:
ABILITIES = (
    *("lines", "scopes", "names", "tracers", "gradients", "dead code", "failed traces"),
    *("roundings", "effects", "the programs of a script", "the calls of a script"),
)
# A version alone would not tell a JAX that has been patched. `python -m scripts.jax_fingerprint`
# prints the entry for the JAX that is installed.
TESTED = {
    "0.6.2 d505f01f",
    "0.10.2 3a3f892d",
    "0.12.1 f468010d",
    "0.12.2 dc609d8f",
}
BOOT = str(Path(__file__).parent.parent / "serving" / "boot.py")
_SOURCES = ("_src", "_src/interpreters", "_src/lax/control_flow", "_src/state")
_PATIENCE = 120  # Seconds.
is_probing = False  # True in the process that runs the probes.


def _jax_directory() -> Path:
    return Path(sys.modules["jax"].__path__[0])


@cache
def fingerprint() -> str:
    """The version of the JAX that has been imported, and a checksum of the code that we rely on."""
    checksum = 0
    for directory in _SOURCES:
        for path in sorted((_jax_directory() / directory).glob("*.py")):
            checksum = zlib.crc32(path.read_bytes(), checksum)
    return f"{sys.modules['jax'].__version__} {checksum:08x}"


def of_recording() -> dict[str, str]:
    """Why each ability that has failed did so."""
    return _failures(RECORDING) if "jax" in sys.modules else {}


def of_question(kind: str) -> str:
    """Why its answers cannot be trusted. Empty if they can."""
    if installed.QUESTIONS[kind].runs and "effects" in of_recording():
        return "its effects would not be recognised"
    return _failures(kind).get(kind, "")


def notices() -> list[str]:
    if not (failed := of_recording()):
        return []
    return [f"This JAX has changed, and recording does not work for: {', '.join(failed)}."]


@cache
def _failures(subject: str) -> dict[str, str]:
    if is_probing or fingerprint() in TESTED:
        return {}
    python = "{}.{}".format(*sys.version_info)
    name = f"{VERSION} {python} {fingerprint()} {subject}.json".replace(" ", "-")
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    path = Path(home, "jaxpr-tui", name)
    with suppress(OSError, ValueError):
        if json.loads(path.read_text(encoding="utf-8")) == {}:
            return {}
    failures = _probed(subject)
    if not failures:  # A failure may have been the machine's, and is tried again the next time.
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("{}", encoding="utf-8")
    return failures


def _probed(subject: str) -> dict[str, str]:
    words = [sys.executable, BOOT, "self-check", subject, str(_jax_directory().parent)]
    own = {name: it for name, it in os.environ.items() if not name.startswith(("JAX_", "XLA_"))}
    try:
        done = subprocess.run(
            [*words, *installed.FEATURES],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env={**own, "JAX_PLATFORMS": "cpu"},
            timeout=_PATIENCE,
        )
        failures: dict[str, str] = json.loads(done.stdout.splitlines()[-1])
    except (OSError, subprocess.SubprocessError, IndexError, ValueError):
        names = ABILITIES if subject == RECORDING else (subject,)
        return dict.fromkeys(names, "its self-check could not be run")
    return failures
