"""How long keys wait while the UI works on a whole program, in the real command."""

import os
import select
import time
from itertools import cycle
from pathlib import Path

from benchmarks.measures import LONG, ROOT, SIZE, memory
from jaxpr_tui.analysis.reports import REPORTS, comparing_report
from tests.terminal import COMMAND, Terminal

# What --show-keys echoes, or what else shows that the key has been taken.
_PROBES = [("j", " j  down "), ("k", " k  up ")]
_WORKING = b" cancel "  # In the footer.
_PENDULUM = """
import jax, jax.numpy as jnp

def simulate(angle, speed):
    speed = {first_line}
    for _ in range({steps}):
        force = jnp.cos(speed) - 9.8 * jnp.sin(angle) - 0.1 * speed
        speed = speed + 0.01 * force
        angle = angle + 0.01 * speed
    return angle, speed
"""


class Typist:
    """It reads raw bytes, since emulating the screen would leave gaps for a stall to hide in."""

    def __init__(self, terminal):
        self._terminal, self._probes = terminal, cycle(_PROBES)
        self._longest, self._seen = 0.0, b""

    def _read(self, timeout):
        if not select.select([self._terminal.fd], [], [], timeout)[0]:
            return b""
        return os.read(self._terminal.fd, 1 << 20)

    def press(self, key, echo):
        """The repaint that answered it."""
        while stale := self._read(0.002):
            self._seen += stale
        start, painted = time.perf_counter(), b""
        self._terminal.send(key)
        while echo.encode() not in painted:
            chunk = self._read(15)
            assert chunk, f"{key} was never answered with {echo!r}: {painted[-2000:]!r}"
            painted += chunk
        self._longest = max(self._longest, time.perf_counter() - start)
        self._seen += painted
        return painted

    def prompt(self, key, label, text):
        self.press(key, label)
        for length, letter in enumerate(text, 1):
            self.press(letter, text[:length])
        self.press("enter", " quit ")

    def until(self, sign=""):
        """Keep pressing until `sign` has shown and all work is done. Returns the longest wait."""
        deadline, has_shown = time.monotonic() + LONG, False
        while True:
            is_working = _WORKING in self.press(*next(self._probes))
            has_shown, self._seen = has_shown or sign.encode() in self._seen, b""
            if has_shown and not is_working:
                longest, self._longest = self._longest, 0.0
                return longest
            assert time.monotonic() < deadline, f"{sign!r} never showed"


def _write_pendulum(directory, equations, first_line="speed"):
    path = Path(directory, "pendulum.py")
    path.write_text(_PENDULUM.format(steps=equations // 10, first_line=first_line))
    return f"{path}:simulate"


def during_work(directory, equations):
    """The longest wait of any key, by the work that was under way."""
    command = [*COMMAND, _write_pendulum(directory, equations), "--show-keys"]
    with Terminal(command, *SIZE, ROOT) as terminal:
        terminal.wait_for("q quit")
        typist = Typist(terminal)
        waits = {"trace and indexes": typist.until("JAX 0.")}
        typist.prompt("/", "/", "prim:sin")
        waits["search"] = typist.until("prim:sin")
        typist.press("G", " G  last ")
        typist.press("s", " s  slice ")
        waits["slice"] = typist.until("depends on")
        typist.press("escape", " Esc  cancel ")
        typist.until()
        typist.prompt("f", "filter", "x")  # It follows the search's query.
        waits["filter"] = typist.until()
        for key, echo in [("escape", " Esc  cancel "), ("D", " D  DCE "), ("D", " D  DCE ")]:
            typist.press(key, echo)
            waits["filter"] = max(waits["filter"], typist.until())
        waits["regrouping"] = 0.0
        for _ in range(3):
            typist.press("m", " m  view ")
            waits["regrouping"] = max(waits["regrouping"], typist.until())
        menu = [it for name, it in REPORTS.items() if it.is_in_menu and name != comparing_report()]
        rows = (row for row, kind in enumerate(menu, 1) if not kind.needs)
        waits["reports"] = max(_report(typist, row) for row in rows)
        _write_pendulum(directory, equations, first_line="2 * speed")
        typist.press("r", " r  retrace ")
        waits["retrace"] = typist.until(" diff ")
        typist.press("=", " =  diff ")
        waits["diff"] = typist.until("added")
        return waits


def _report(typist, row):
    typist.press("R", " R  reports ")
    for length, digit in enumerate(str(row), 1):
        typist.press(digit, f" {str(row)[:length]} ")
    typist.press("G", f" {row}G  last ")
    typist.press("enter", " Enter  go ")
    longest = typist.until()
    typist.press("escape", " Esc  cancel ")
    return max(longest, typist.until())


def in_long_detail(directory):
    """The longest wait in the detail pane of 50,000 uses and of 20,000 inputs, and of 99999w."""
    path = Path(directory, "wide.py")
    path.write_text(
        "import jax, jax.numpy as jnp\n"
        "def uses(x): return [jax.lax.neg(x) for _ in range(50_000)][-1]\n"
        "def inputs(x): return jax.jit(lambda *many: many[0])(*[x] * 20_000)\n"
    )
    waits = {}
    for name, label in [("uses", "50,000 uses"), ("inputs", "20,000 inputs")]:
        with Terminal([*COMMAND, f"{path}:{name}", "--show-keys"], *SIZE, ROOT) as terminal:
            terminal.wait_for(" · JAX ", LONG)
            terminal.press("0", "G", quiet=0.5)
            typist = Typist(terminal)
            if name == "uses":
                typist.press("b", " b  variable before ")
            typist.press("tab", " Tab  next pane ")
            for key, echo in [("G", " G  last "), ("ctrl+u", "half page up"), *_PROBES * 20]:
                typist.press(key, echo)
            waits[f"detail pane of {label}"] = typist.until()
            terminal.press("tab", *"99999")
            typist.press("w", " 99999w  variable ")
            waits["`99999w`"] = max(typist.until(), waits.pop("`99999w`", 0))
    return waits


def memory_after_retraces(directory, equations, retraces):
    """Of the UI, after the first retrace and after the last."""
    command = [*COMMAND, _write_pendulum(directory, equations), "--show-keys"]
    with Terminal(command, *SIZE, ROOT) as terminal:
        terminal.wait_for(" · JAX ", LONG)
        typist, sizes = Typist(terminal), []
        for number in range(1, retraces + 1):
            _write_pendulum(directory, equations, first_line="speed" + " * 2" * number)
            typist.press("r", " r  retrace ")
            typist.until(f"{equations + number:,} equations\x1b")
            sizes.append(memory(terminal, "VmRSS"))
        return sizes[0], sizes[-1]
