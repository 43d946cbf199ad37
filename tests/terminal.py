"""The real program in a real pseudo-terminal. The benchmarks and the pictures use it too."""

import fcntl
import os
import re
import select
import signal
import struct
import subprocess
import sys
import termios
import time

import pyte

COMMAND = [sys.executable, "-m", "jaxpr_tui"]
_SEQUENCES = {
    "enter": "\r",
    "tab": "\t",
    "space": " ",
    "escape": "\x1b",
    "backspace": "\x7f",
    "down": "\x1b[B",
    "pageup": "\x1b[5~",
    "pagedown": "\x1b[6~",
}
# Queries about the keyboard and about modes, which pyte would draw as letters.
_QUERIES = re.compile(rb"\x1b\[[<>=][0-9;]*u|\x1b\[\?[0-9;]*\$p")
_TAKE_TERMINAL = (
    "import fcntl, os, sys, termios; fcntl.ioctl(0, termios.TIOCSCTTY, 0); "
    "os.execvp(sys.argv[1], sys.argv[1:])"
)


class Terminal:
    def __init__(self, command, columns=120, rows=36, cwd=None, env=None):
        self.screen = pyte.Screen(columns, rows)
        self.raw = b""
        self._stream = pyte.ByteStream(self.screen)
        self.fd, self.their_fd = os.openpty()
        self._set_size(columns, rows)
        self.modes = termios.tcgetattr(self.their_fd)
        inherited = {
            k: v for k, v in os.environ.items() if k not in ("NO_COLOR", "COLUMNS", "LINES")
        }
        self.started = time.perf_counter()
        self.process = subprocess.Popen(
            [sys.executable, "-ISc", _TAKE_TERMINAL, *map(str, command)],
            stdin=self.their_fd,
            stdout=self.their_fd,
            stderr=self.their_fd,
            cwd=cwd,
            env=inherited | {"TERM": "xterm-256color", "COLORTERM": "truecolor"} | (env or {}),
            start_new_session=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
        self.hang_up()

    def hang_up(self):
        if self.fd is not None:
            os.close(self.fd)
            os.close(self.their_fd)
            self.fd = None

    def _set_size(self, columns, rows):
        fcntl.ioctl(self.fd, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        self._set_size(columns, rows)

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.screen.display)

    @property
    def is_restored(self):
        has_left = self.raw.rfind(b"\x1b[?1049l") > self.raw.rfind(b"\x1b[?1049h") >= 0
        return has_left and termios.tcgetattr(self.their_fd) == self.modes

    def settle(self, quiet=0.2, limit=2.0, patience=0.0):
        """Read until the output pauses, and return when its last byte came."""
        chunks, last = [], time.perf_counter()
        deadline = last + limit + patience
        while (
            last < deadline
            and select.select([self.fd], [], [], quiet if chunks else quiet + patience)[0]
        ):
            chunks.append(os.read(self.fd, 1 << 20))
            last = time.perf_counter()
        self.raw += b"".join(chunks)
        self._stream.feed(_QUERIES.sub(b"", b"".join(chunks)))
        return last

    def send(self, key):
        """A named key, `ctrl+x`, or text as it stands."""
        is_control = key.startswith("ctrl+")
        os.write(
            self.fd,
            bytes([ord(key[-1]) & 0x1F]) if is_control else _SEQUENCES.get(key, key).encode(),
        )

    def press(self, *keys, quiet=0.2, patience=0.0):
        """The seconds until the repaint of the last key had ended."""
        for key in keys:
            start = time.perf_counter()
            self.send(key)
            end = self.settle(quiet, patience=patience)
        return end - start

    def wait_for(self, text, timeout=120):
        """The moment at which it appeared."""
        deadline, last = time.perf_counter() + timeout, time.perf_counter()
        while text not in self.text:
            has_ended = self.process.poll() is not None
            # Emulating the screen over and over would take a core from the program.
            select.select([self.fd], [], [], 0.5)
            last = self.settle(0.02, 0.1)
            if (has_ended or time.perf_counter() > deadline) and text not in self.text:
                raise AssertionError(f"{text!r} never appeared in:\n{self.text}")
        return last

    def exit_code(self, timeout=30):
        deadline = time.perf_counter() + timeout
        while self.process.poll() is None and time.perf_counter() < deadline:
            self.settle(0.05, 0.2) if self.fd is not None else time.sleep(0.05)
        if self.fd is not None:
            self.settle(0.05)
        return self.process.poll()
